// What `mcpwire/server` and `mcpwire/client` both export.
export type { AuthInfo } from './auth-info.js';
export { mergeCapabilities } from './capabilities.js';
export type { ProgressCallback, RequestOptions } from './connection.js';
export * from './constants.js';
export { getDisplayName } from './display-name.js';
export {
  MissingRequiredClientCapabilityError,
  type MissingRequiredClientCapabilityErrorData,
  ProtocolError,
  ProtocolErrorCode,
  ResourceNotFoundError,
  ToolError,
  UnsupportedProtocolVersionError,
  type UnsupportedProtocolVersionErrorData,
  UrlElicitationRequiredError,
} from './errors.js';
export { deserializeMessage } from './frames.js';
export * from './guards.js';
export type { RequestHandlerSchemas, RequestMiddleware } from './handler-types.js';
export { isJsonContentType } from './headers.js';
export { InMemoryTransport } from './in-memory.js';
export type { Limits } from './limits.js';
export { ReadBuffer } from './lines.js';
export type {
  HandlerResultTypeMap,
  NotificationMethod,
  NotificationTypeMap,
  RequestMethod,
  RequestTypeMap,
  ResultTypeMap,
} from './methods.js';
export { checkResourceAllowed, OAuthError, OAuthErrorCode, resourceUrlFromServerUrl } from './oauth.js';
export { type NotificationOptions, Protocol, type ProtocolOptions } from './protocol.js';
export {
  type CacheHint,
  type CacheScope,
  DEFAULT_NEGOTIATED_PROTOCOL_VERSION,
  LATEST_PROTOCOL_VERSION,
  type ProtocolEra,
  SUPPORTED_PROTOCOL_VERSIONS,
} from './revisions.js';
export { SdkError, SdkErrorCode, SdkHttpError, type SdkHttpErrorData } from './sdk-errors.js';
export { serializeMessage } from './serialize.js';
export * from './spec-types.js';
export type {
  FetchLike,
  MessageExtraInfo,
  SelfDrivenTransport,
  Transport,
  TransportSendOptions,
} from './transport.js';
export type * from './types.js';
export { UriTemplate, type Variables } from './uri-template.js';
