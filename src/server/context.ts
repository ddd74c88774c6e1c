// The types of `ctx`, the context that handlers, guards and middleware get. request/create-context.ts builds it.
import type { AuthInfo } from '../protocol/auth-info.js';
import type { ProtocolEra } from '../protocol/revisions.js';
import type { RequestOptions } from '../protocol/rpc/connection.js';
import type { SendRequest } from '../protocol/rpc/protocol.js';
import type * as Spec from '../protocol/types.js';
import type { InferOutput, UserSchema } from '../schema/index.js';

/** The caller, as it describes itself. Nothing here is verified: identity is in `ctx.http.authInfo`. */
export interface ClientDetails {
  readonly info: Spec.Implementation | undefined;
  readonly capabilities: Spec.ClientCapabilities;
  /** The protocol revision, such as `'2026-07-28'`. */
  readonly revision: string;
  readonly era: ProtocolEra;
}

export type Answer<T> = { action: 'accept'; content: T } | { action: 'decline' | 'cancel'; content?: undefined };

/** The tool that a request calls. For a name that no tool has, the annotations and scopes are empty. */
export interface ToolInfo {
  /** Its name on this server, with any prefix. */
  readonly name: string;
  readonly annotations: Readonly<Spec.ToolAnnotations>;
  /** The `scopes` of the tool and of its provider. */
  readonly scopes: readonly string[];
}

/** What a handler knows of its request, and can do about it. */
export interface ServerContext<Locals = unknown> {
  /** What the server's `context` option made for this request. Its fields are made again when an answer arrives. */
  locals: Locals;
  /** Set during `tools/call`. */
  tool?: ToolInfo;
  client: ClientDetails;
  sessionId?: string;
  /** Set while the call runs as a task. */
  taskId?: string;
  /** Absent on stdio. */
  http?: HttpContext;
  mcpReq: RequestContext;
  /** Asks the user to fill in a form, on any revision and transport. */
  ask<Schema extends UserSchema>(
    message: string,
    schema: Schema,
    options?: RequestOptions,
  ): Promise<Answer<InferOutput<Schema>>>;
  /**
   * Asks the user yes or no. Only an acceptance gives true. If the client cannot ask, it throws a `ToolError` that says so.
   *
   * @example
   * if (!(await ctx.confirm('Delete this project?'))) return 'Nothing was deleted.';
   */
  confirm(message: string, options?: RequestOptions): Promise<boolean>;
  /** Reports progress, if the caller asked for it. */
  progress(done: number, total?: number, message?: string): Promise<void>;
  /** Ends the request with this error and aborts its signal. What the handler returns afterwards is dropped. */
  sendError(error: Error | Spec.JSONRPCErrorResponse['error']): void;
}

export interface HttpContext {
  authInfo?: AuthInfo;
  readonly req?: Request;
  /** Closes a resumable stream, so that the client polls. */
  closeSSE?: () => void;
  closeStandaloneSSE?: () => void;
}

export interface RequestContext {
  id: Spec.RequestId;
  method: string;
  _meta?: Spec.RequestMeta;
  /** The `_meta` of a modern request, with its `io.modelcontextprotocol/*` keys. */
  envelope?: Record<string, unknown>;
  /** The answers to an `inputRequired` result, unchecked. Read them with `acceptedContent` or `inputResponse`. */
  inputResponses?: Record<string, unknown>;
  /** What `requestState.verify` made of the request's state, or else the state as it came. */
  requestState<T = unknown>(): T | undefined;
  /** Fires when the request is given up, never after it completes. */
  readonly signal: AbortSignal;
  notify(notification: Spec.Notification): Promise<void>;
  log(level: Spec.LoggingLevel, data: unknown, logger?: string): Promise<void>;
  send: SendRequest;
  elicitInput(params: Spec.ElicitRequestParams, options?: RequestOptions): Promise<Spec.ElicitResult>;
  requestSampling(
    params: Spec.CreateMessageRequestParams,
    options?: RequestOptions,
  ): Promise<Spec.CreateMessageResult | Spec.CreateMessageResultWithTools>;
  listRoots(options?: RequestOptions): Promise<Spec.ListRootsResult>;
}
