export { DEFAULT_MAX_REQUEST_BODY_SIZE } from './body.js';
export { InMemoryEventStore } from './event-store.js';
export {
  type CreateMcpHandlerOptions,
  createMcpHandler,
  type McpHttpHandler,
  type ServerNotifier,
} from './handler.js';
export type { EventId, EventStore, StreamId } from './resumable-reply.js';
export { isLegacyRequest, type LegacyHttpHandler, legacyStatelessFallback, readRequestBody } from './routing.js';
export {
  type StreamableHTTPServerTransportOptions as WebStandardStreamableHTTPServerTransportOptions,
  WebStandardStreamableHTTPServerTransport,
} from './transport.js';
export {
  type HostHeaderValidationResult,
  hostHeaderValidationResponse,
  localhostAllowedHostnames,
  localhostAllowedOrigins,
  type OriginValidationResult,
  originValidationResponse,
  validateHostHeader,
  validateOriginHeader,
} from './validation.js';
export type { McpHandlerRequestOptions, McpHandlerRequestOptions as HandleRequestOptions } from './web.js';
