import type { Limits } from '../protocol/limits.js';
import type { CacheableResultMethod, CacheHint } from '../protocol/revisions.js';
import type { ProtocolOptions } from '../protocol/rpc/protocol.js';
import type { ServerCapabilities } from '../protocol/types.js';
import type { jsonSchemaValidator } from '../schema/types.js';
import type { MaybePromise } from '../util/maybe-promise.js';
import type { ServerContext } from './context.js';

/** How requests are served, whatever they ask for. Options of a handler or `serveStdio` win over a server's own. */
export interface ServingOptions {
  /** Gets every unexpected exception, and every failure that has no caller to throw to. Unset, they go to stderr. */
  onerror?: (error: Error) => void;
  /** Whether callers see the text of unexpected exceptions. By default they do, except over a network. */
  exposeErrors?: boolean;
  limits?: Partial<Limits>;
  /** The most listening streams that may be open at once. */
  maxSubscriptions?: number;
}

export interface InputRequiredOptions {
  /** How long a question waits for its answer. Ten minutes by default. */
  roundTimeoutMs?: number;
  /** Whether an `inputRequired` result is sent to a legacy client as questions, and the handler run again. */
  legacyShim?: boolean;
  /** How often the handler runs again for a legacy client. By default, eight times in a row that ask the user nothing new. */
  maxRounds?: number;
}

export interface ServerOptions<Locals = unknown> extends ProtocolOptions, ServingOptions {
  /**
   * Makes `ctx.locals`, a plain object, before the guards and middleware of each request. It runs again when the answer
   * to a question arrives, and on the worker that runs a task. If it throws, the request is refused.
   */
  context?: (ctx: ServerContext) => MaybePromise<Locals>;
  /** The time limit of each tool that has no `timeoutMs` of its own and is no task. By default there is none. */
  timeoutMs?: number;
  /** Added to those that the handlers imply. */
  capabilities?: ServerCapabilities;
  instructions?: string;
  jsonSchemaValidator?: jsonSchemaValidator;
  cacheHints?: Partial<Record<CacheableResultMethod, CacheHint>>;
  /** Items in one page of a list. By default a list is one page, since many hosts read only the first. */
  pageSize?: number;
  inputRequired?: InputRequiredOptions;
  /** Checks the state that a client sends back. What it returns is `ctx.mcpReq.requestState()`. */
  requestState?: { verify?: (state: string, ctx: ServerContext) => unknown };
}

export interface CloseOptions {
  /** How long running calls and open questions may take to finish. What is left then is answered with an error. */
  drainMs?: number;
}
