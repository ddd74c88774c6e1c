import type { RoundLimit } from '../../protocol/conventions/parked.js';
import type { Revision } from '../../protocol/revisions.js';
import type { OutgoingRequest, RequestOptions } from '../../protocol/rpc/connection.js';
import type { Handler, HandlerHooks, Handlers } from '../../protocol/rpc/handlers.js';
import type * as Spec from '../../protocol/types.js';
import type { StandardSchemaV1, UserSchema } from '../../schema/types.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { Answer, ServerContext } from '../context.js';
import type { ServerOptions } from '../options.js';

/** What the code that serves a request needs of its server. `ServerEngine` implements it. */
export interface ServerCore {
  readonly info: Spec.Implementation;
  readonly options: ServerOptions;
  readonly revisions: readonly Revision[];
  /** The `_meta` of every modern result. */
  readonly resultMeta: Spec.ResultMetaObject;
  readonly capabilities: Spec.ServerCapabilities;
  /** The application's handlers and middleware. */
  readonly handlers: Handlers<ServerContext>;
  readonly hooks: ServerHooks;
  /** Set while requests must wait for an extension's set-up. */
  readonly ready: Promise<unknown> | undefined;
  /** True if providers have been added to its own items and handlers. */
  readonly hasProviders: boolean;
  /** True if a subscriber's access to a resource can change. */
  readonly restrictsWatching: boolean;

  /** Runs a request through middleware, and then through `handler` or else the method's own. */
  run(request: Spec.JSONRPCRequest, ctx: ServerContext, handler?: Handler<ServerContext>): MaybePromise<Spec.Result>;
  /** `run` without the `'*'` middleware, for a request that one of this server's handlers makes. */
  runNested(request: Spec.JSONRPCRequest, ctx: ServerContext): MaybePromise<Spec.Result>;
  /** Shows the providers a client's frame and its text. */
  showFrame(frame: unknown, text: string): void;
  /** Passes a client's notification to the providers and to its handler. */
  notify(notification: Spec.JSONRPCNotification, ctx: ServerContext): MaybePromise<unknown>;
  /** Tells the server that a call begins. It may return a function, to be called when the handler has returned. */
  beginCall(ctx: ServerContext): (() => void) | undefined;
  /** Throws if a subscriber may no longer hear an update of this URI. */
  recheckWatch(uri: string, ctx: ServerContext, check: WatchCheck): Promise<unknown>;
  /** Whether a worker would find a task tool of this name without running a call. */
  knowsTaskTool(name: string): boolean;
  /** The scopes that items name in `scopes`. */
  itemScopes(): string[];
  loadInput(): MaybePromise<InputSupport>;
}

export interface WatchCheck {
  /** Whether to read a resource that has no `visible` guard, as a test of the caller's access to it. */
  tryRead: boolean;
  /** The `source` of the update's event. */
  source?: readonly string[] | undefined;
}

/** The callbacks that an application sets as properties of its server. */
export interface ServerHooks extends HandlerHooks<ServerContext, ServerContext> {
  onclose?: () => void;
  oninitialized?: () => void;
}

/** Questions to the caller, and `input_required` results. It is loaded when a call first needs it. */
export interface InputSupport {
  /** `ctx.ask` */
  ask(ctx: ServerContext, message: string, schema: UserSchema, options?: RequestOptions): Promise<Answer<never>>;
  /** `ctx.confirm` */
  confirm(ctx: ServerContext, message: string, options?: RequestOptions): Promise<boolean>;
  /** `ctx.mcpReq.send` */
  sendRequest(
    ctx: ServerContext,
    request: OutgoingRequest,
    schema: StandardSchemaV1 | undefined,
    options: RequestOptions,
  ): Promise<unknown>;
  /** Sends a question, and checks only the shape of its answer. */
  sendQuestion(ctx: ServerContext, question: OutgoingRequest, options: RequestOptions): Promise<Spec.Result>;
  /** Hands a retry to the parked call that waits for its answers. */
  resume(ctx: ServerContext): Promise<void>;
  /** Puts a request's answers, and its state as `server` verifies it, on the context. */
  readInput(server: ServerCore, ctx: ServerContext, request: Spec.JSONRPCRequest): Promise<void>;
  /** Returns an `input_required` result in the caller's revision, or collects the answers and runs the handler again. */
  requireInput(ctx: ServerContext, result: Spec.Result, limit: RoundLimit | undefined): MaybePromise<Spec.Result>;
}
