import type { Limits } from '../protocol/limits.js';
import type { RequestOptions } from '../protocol/rpc/connection.js';
import type { ProtocolOptions, SendRequest } from '../protocol/rpc/protocol.js';
import type * as Spec from '../protocol/types.js';
import type { jsonSchemaValidator } from '../schema/types.js';
import type { MaybePromise } from '../util/maybe-promise.js';
import type { ResponseCacheStore } from './cache/store.js';
import type { HttpOptions } from './transports/http/endpoint.js';

/** The second argument of a request handler: details of the server's request. */
export interface ClientContext {
  sessionId?: string;
  mcpReq: {
    id: Spec.RequestId;
    method: string;
    _meta?: Spec.RequestMeta;
    /** Fires when the answer is no longer wanted. */
    signal: AbortSignal;
    send: SendRequest;
    notify(notification: Spec.Notification): Promise<void>;
  };
}

export type VersionNegotiationMode = 'auto' | 'legacy' | { pin: string };

export interface VersionNegotiationProbeOptions {
  /** How long to wait for a reply to `server/discover` before also sending `initialize`. 2 seconds by default. */
  timeoutMs?: number;
  /** How many more times to wait `timeoutMs`. The probe stays open, so it is not sent again. */
  maxRetries?: number;
}

export interface VersionNegotiationOptions {
  /** `'auto'`, the default, finds the newest revision that both sides speak. */
  mode?: VersionNegotiationMode;
  probe?: VersionNegotiationProbeOptions;
}

export interface InputRequiredOptions {
  /** Answer `input_required` results with the request handlers. On by default. */
  autoFulfill?: boolean;
  /** The most rounds of one call. By default only rounds that ask the user nothing new are limited, to 10 in a row. */
  maxRounds?: number;
}

export type ListChangedCallback<Item> = (error: Error | null, items: Item[] | null) => unknown;

export interface ListChangedOptions<Item> {
  onChanged: ListChangedCallback<Item>;
  /** Fetch the list for `onChanged`. On by default; when off, `items` is null. */
  autoRefresh?: boolean;
  /** Changes within this time count as one. 300 by default. */
  debounceMs?: number;
}

export interface ListChangedHandlers {
  tools?: ListChangedOptions<Spec.Tool>;
  prompts?: ListChangedOptions<Spec.Prompt>;
  resources?: ListChangedOptions<Spec.Resource>;
}

export interface SdkLogger {
  debug?(...args: unknown[]): void;
  warn?(...args: unknown[]): void;
}

/** The options of a `Client` that apply to each of its sessions. */
export interface SessionOptions extends ProtocolOptions {
  /** Added to those that the request handlers imply. */
  capabilities?: Spec.ClientCapabilities;
  versionNegotiation?: VersionNegotiationOptions;
  inputRequired?: InputRequiredOptions;
  listChanged?: ListChangedHandlers;
  /** The most pages that one list may have. 64 by default; 0 for no limit. */
  listMaxPages?: number;
  responseCacheStore?: ResponseCacheStore;
  /** Identifies the user. Needed to share private results between clients, or to cache them with a custom `fetch`. */
  cachePartition?: string;
  /** How long a result with no `ttlMs` stays fresh. 0 by default. */
  defaultCacheTtlMs?: number;
  jsonSchemaValidator?: jsonSchemaValidator;
  /** Takes warnings, such as that of a listed tool that was left out. `console` by default. */
  logger?: SdkLogger;
  limits?: Partial<Pick<Limits, 'nesting' | 'values'>>;
}

/** The outcome of an earlier negotiation with the same server. */
export type PriorDiscovery = { kind: 'modern'; discover: Spec.DiscoverResult } | { kind: 'legacy' };

export interface ConnectOptions extends RequestOptions {
  /** Skips the probe. With a modern server, connecting then takes no round trip. */
  prior?: PriorDiscovery;
}

export interface ConnectUrlOptions extends ConnectOptions, HttpOptions {}

export interface ClientRequestOptions extends RequestOptions {
  /** Declared to a modern server in place of the client's own, by a proxy that speaks for its caller. */
  clientCapabilities?: Spec.ClientCapabilities;
  /** Resolve with a task's handle in place of following it, as `tasks.start` does. */
  allowTask?: boolean;
  /** The logs that a modern server should send for this request. `null` asks for none. */
  logLevel?: Spec.LoggingLevel | null;
  /** Takes the notifications on this request's own stream, other than progress, in place of the handlers. */
  onnotification?: (notification: Spec.JSONRPCNotification) => unknown;
  /** Answers this request's questions in place of the handlers. With a legacy server it works only over HTTP. */
  onquestion?: (request: Spec.JSONRPCRequest, ctx: ClientContext) => MaybePromise<Spec.Result>;
}

export type CacheMode = 'use' | 'refresh' | 'bypass';

export interface CacheableRequestOptions extends ClientRequestOptions {
  cacheMode?: CacheMode;
}

export interface CallToolRequestOptions extends ClientRequestOptions {
  /** The tool's schemas, where it has not been listed on this connection. */
  toolDefinition?: Spec.Tool;
}
