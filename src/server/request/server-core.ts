import { SERVER_INFO_META_KEY } from '../../protocol/constants.js';
import type { RoundLimit } from '../../protocol/conventions/parked.js';
import type { Revision } from '../../protocol/revisions.js';
import type { OutgoingRequest, RequestOptions } from '../../protocol/rpc/connection.js';
import type { Handler, HandlerHooks, Handlers } from '../../protocol/rpc/handlers.js';
import type * as Spec from '../../protocol/types.js';
import type { StandardSchemaV1, UserSchema } from '../../schema/types.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { Answer, ServerContext } from '../context.js';
import type { ServerOptions } from '../options.js';
import { checkTimeout } from '../runtime/deadline.js';

/** What the code that serves a request needs of its server. `ServerEngine` extends it. */
export abstract class ServerCore {
  readonly info: Spec.Implementation;
  readonly options: ServerOptions;
  readonly revisions: readonly Revision[];
  /** The `_meta` of every modern result. */
  readonly resultMeta: Spec.ResultMetaObject;
  /** The application's handlers and middleware. */
  readonly handlers: Handlers<ServerContext>;
  readonly hooks: ServerHooks;
  capabilities: Spec.ServerCapabilities;
  /** Set while requests must wait for an extension's set-up. */
  ready: Promise<unknown> | undefined;

  constructor(parts: Pick<ServerCore, 'info' | 'options' | 'revisions' | 'handlers' | 'hooks'>) {
    checkTimeout('the server', parts.options.timeoutMs);
    this.info = parts.info;
    this.options = parts.options;
    this.revisions = parts.revisions;
    this.handlers = parts.handlers;
    this.hooks = parts.hooks;
    this.resultMeta = Object.freeze({ [SERVER_INFO_META_KEY]: parts.info });
    this.capabilities = { ...parts.options.capabilities };
  }

  /** True if providers have been added to its own items and handlers. */
  abstract readonly hasProviders: boolean;
  /** Runs a request through middleware, and then through `handler` or else the method's own. */
  abstract run(
    request: Spec.JSONRPCRequest,
    ctx: ServerContext,
    handler?: Handler<ServerContext>,
  ): MaybePromise<Spec.Result>;
  /** `run` without the `'*'` middleware, for a request that one of this server's handlers makes. */
  abstract runNested(
    request: Spec.JSONRPCRequest,
    ctx: ServerContext,
    handler?: Handler<ServerContext>,
  ): MaybePromise<Spec.Result>;
  /** Shows the providers a client's frame and its text. */
  abstract showFrame(frame: unknown, text: string): void;
  /** Passes a client's notification to the providers and to its handler. */
  abstract notify(notification: Spec.JSONRPCNotification, ctx: ServerContext): MaybePromise<unknown>;
  /** Tells the server that a call begins. It may return a function, to be called when the handler has returned. */
  abstract beginCall(ctx: ServerContext): (() => void) | undefined;
  /** The scopes that items name in `scopes`. */
  abstract itemScopes(): string[];
  abstract loadInput(): MaybePromise<InputSupport>;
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
