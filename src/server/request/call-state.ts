import type { Allowance } from '../../protocol/cost/allowance.js';
import type { Digits } from '../../protocol/messages/json.js';
import type { Tool } from '../../protocol/types.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { ServerContext } from '../context.js';
import type { ServerOptions } from '../options.js';
import type { AccessOptions } from '../providers/access.js';
import { Deadlines } from '../runtime/deadline.js';

/** The locals that one server has made for a call. */
export interface MadeLocals {
  readonly options: ServerOptions;
  /** `ctx.locals`, and then each copy of it that middleware has passed on. */
  readonly copies: Set<Record<string, unknown>>;
  /** Makes them again, and updates each copy. `retry` is the request that brings an answer, if one does. */
  refresh(retry?: ServerContext): Promise<void>;
}

/** A guard that a call has passed. */
export interface PassedGuard {
  readonly access: AccessOptions;
  /** It guards a whole provider, not one item. */
  readonly isProvider: boolean;
  /** Checks it again after a question. `retry` is the request that brings the answer, if one does. */
  recheck(retry?: ServerContext): Promise<void>;
}

/** What the router, middleware and handlers record about one invocation as it runs. */
export class CallState {
  /** A middleware function is waiting for the outcome, so the call cannot move to a worker. */
  isInMiddleware = false;
  /** A tool is running, so an exception becomes an `isError` result. */
  isInTool = false;
  /** The error that the call was ended with while its handler was still running. */
  endedBy: Error | undefined;
  /** The result depends on who asks, so it is never cached as public. */
  isPersonal = false;
  /** The tool that is being called, by its name on the server that the client reached. */
  toolName: string | undefined;
  /** `ctx.mcpReq.requestState()` */
  requestState: unknown;
  /** The options of the mounted server that handles the call, which apply to its questions. */
  mountedOptions: ServerOptions | undefined;
  /** For a call made under an alias: the alias's `check`, and the router that resolved it. */
  aliasCheck: { router: object; check: (tool: Tool | undefined, ctx: ServerContext) => MaybePromise<void> } | undefined;
  /** The exact text of long numbers in a forwarded result, kept here since middleware may copy the result. */
  digits: Digits | undefined;
  /** What checks of the arguments have spent before the tool's own, as for middleware. The tool's check gets the rest. */
  allowance: Allowance | undefined;
  guards: PassedGuard[] | undefined;
  /** The locals that each server has made for this call, keyed by its options: the outer server first, then mounts. */
  locals: Map<ServerOptions, MaybePromise<MadeLocals>> | undefined;
  /** The default time limit of the innermost server that has one. */
  defaultTimeoutMs: number | undefined;
  #deadlines: Deadlines | undefined;
  #begun = 0;

  get deadlines(): Deadlines {
    this.#deadlines ??= new Deadlines();
    return this.#deadlines;
  }

  /** The application's work has begun, so no response may invite the client to send the request again. */
  get hasBegun(): boolean {
    return this.#begun > 0;
  }

  /** Makes the locals again and checks the guards against them. Throws if the caller may no longer go on. */
  async readmit(retry?: ServerContext): Promise<void> {
    for (const made of this.locals?.values() ?? []) {
      // A mounted server whose `context` has refused the caller takes no part in the call.
      await (await Promise.resolve(made).catch(() => undefined))?.refresh(retry);
    }
    for (const guard of this.guards ?? []) await guard.recheck(retry);
  }

  markBegun(): void {
    this.#begun++;
  }

  /** Takes back the latest `markBegun`, for a step that has done no work of its own. */
  unmarkBegun(): void {
    this.#begun--;
  }
}
