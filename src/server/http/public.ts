export { DEFAULT_MAX_REQUEST_BODY_SIZE } from './body.js';
export {
  type CreateMcpHandlerOptions,
  createMcpHandler,
  type McpHttpHandler,
  type ServerNotifier,
} from './handler.js';
export type { EventId, EventStore, StreamId } from './resumable-reply.js';
export type { McpHandlerRequestOptions } from './web.js';
