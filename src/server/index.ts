import * as translation from '../protocol/translate.js';
import { loadDescribing } from '../schema/prepared.js';
import * as describing from '../schema/publish/describing.js';
import * as transports from './connections/connect.js';
import * as factoryWatch from './http/factory-watch.js';
import { loadFactoryWatch } from './http/handler.js';
import { loadListing } from './providers/methods/item-methods.js';
import * as listing from './providers/methods/listing.js';
import { loadTranslation } from './request/result.js';
import { loadTransports } from './server.js';

export type { Backend } from '../backend/backend.js';
export { memoryBackend } from '../backend/memory.js';
export * from '../protocol/public.js';
export {
  type CompletableSchema,
  fromJsonSchema,
  isCompletable,
} from '../schema/index.js';
export type {
  JsonSchemaType,
  JsonSchemaValidator,
  JsonSchemaValidatorResult,
  jsonSchemaValidator,
  StandardSchemaV1,
  StandardSchemaWithJSON,
} from '../schema/types.js';
export * from './auth/index.js';
export type { Answer, ClientDetails, ServerContext, ServerContext as BaseContext, ToolInfo } from './context.js';
export * from './define/public.js';
export * from './http/public.js';
export {
  acceptedContent,
  type ElicitInputParams,
  type InputRequiredSpec,
  type InputResponseView,
  inputRequired,
  inputResponse,
} from './input/input-required.js';
export * from './input/request-state.js';
export { McpServer, type McpServerOptions, type ServerExtension, type ServerExtensionContext } from './mcp-server.js';
export type { CloseOptions, ServerOptions } from './options.js';
export * from './providers/public.js';
export * from './registry/public.js';
export { type Caller, callerOf } from './request/caller.js';
export { storeOf } from './runtime/backend.js';
export { eventOf, InMemoryServerEventBus, type ServerEvent, type ServerEventBus } from './runtime/events.js';
export { type InstanceHandle, instanceOf } from './runtime/instance-handle.js';
export type { PeerCallOptions, PeerOutcome, PeerRequest, Peers } from './runtime/peers.js';
export { type HandleMessageOptions, Server, type ServerConnectionHandle as ServerConnection } from './server.js';
export { serverProvider } from './server-provider.js';
export type { McpRequestContext, McpServerFactory, ServerSource } from './source.js';
export { createTaskWorker, type TaskWorkerHandle, type TaskWorkerOptions } from './tasks/create-worker.js';
export { startTask } from './tasks/entry.js';

// Without a bundler these are loaded anyway, so nothing waits for them. A bundler drops these lines, and loads on use.
loadDescribing.provide(describing);
loadTransports.provide(transports);
loadTranslation.provide(translation);
loadFactoryWatch.provide(factoryWatch);
loadListing.provide(listing);
