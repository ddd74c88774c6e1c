export type { ToolSignature, ToolTypes } from '../protocol/conventions/tool-data.js';
export * from '../protocol/public.js';
export { getSupportedElicitationModes } from '../protocol/questions.js';
export { fromJsonSchema } from '../schema/json/compile.js';
export type {
  JsonSchemaType,
  JsonSchemaValidator,
  JsonSchemaValidatorResult,
  jsonSchemaValidator,
  StandardSchemaV1,
  StandardSchemaWithJSON,
} from '../schema/types.js';
export type { ReconnectionOptions as StreamableHTTPReconnectionOptions } from '../util/backoff.js';
export * from './auth/index.js';
export { MAX_CACHE_TTL_MS } from './cache/cache.js';
export * from './cache/store.js';
export { withInputRequired } from './calls/results.js';
export type { WaitForTaskOptions } from './calls/task-poller.js';
export * from './client.js';
export type * from './options.js';
export type { ClientContext as BaseContext } from './options.js';
export type { McpSubscription } from './subscriptions/subscription.js';
export type { ClientTasks, StartedCall } from './tasks.js';
export { connectToUrl } from './transports/connect-url.js';
export * from './transports/http/sse.js';
export * from './transports/http/streamable.js';
export type { ClientTransport } from './transports/transport.js';
export * from './transports/websocket.js';
export type { ToolFunctions } from './typed-tools.js';
