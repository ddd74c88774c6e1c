export type { StreamableHTTPServerTransportOptions } from '../../server/compat/streamable-transport.js';
export type { NodeHandler as NodeMcpRequestHandler } from './handler.js';
export { type NodeHandler, type ToNodeHandlerOptions, toNodeHandler, toWebRequest } from './handler.js';
export * from './login/index.js';
export { type RunningServer, type ServeOptions, serve } from './serve.js';
export { NodeStreamableHTTPServerTransport, SSEServerTransport, type SSEServerTransportOptions } from './transports.js';
export {
  hostHeaderValidation,
  localhostHostValidation,
  localhostOriginValidation,
  originValidation,
} from './validation.js';
