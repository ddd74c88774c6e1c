// On stdio, a log line or a legacy server's question names no request. This is the one place that decides whose it is.
import { ownerOf } from '../protocol/auth-info.js';
import { exchangeOf, type ServerContext } from '../server/context.js';

/** How long a modern server may take to notice that a call was given up. */
const AFTER_CANCEL_MS = 30_000;
const SEVERAL = Symbol('several');

/** A session or a connection. A modern client across a network has neither, so each of its requests is a caller. */
function callerOf(ctx: ServerContext): string | object {
  const exchange = exchangeOf(ctx);
  const { connection, remote } = exchange.channel;
  if (!connection || (remote && exchange.revision.era === 'modern')) return exchange;
  return connection.sessionId ?? connection;
}

/** What a caller is known by from one request to the next. With no session and no token, it is only the request. */
export function partyOf(ctx: ServerContext): string | object {
  const caller = callerOf(ctx);
  const auth = ctx.http?.authInfo;
  if (!auth || caller !== exchangeOf(ctx)) return caller;
  return auth.subject === undefined ? auth.token : ownerOf(auth) + auth.clientId;
}

/** Who uses one connection to an upstream. */
export class Callers {
  /** Each running call, with the questions that were put through it. */
  readonly running = new Map<ServerContext, Promise<unknown>[]>();
  /** The one party that has ever used it, if that is so. */
  party: unknown;
  #principal: unknown;
  #latest: ServerContext | undefined;
  #quitter: unknown;
  #quitterUntil = 0;

  note(ctx: ServerContext): void {
    if (this.party === SEVERAL) return;
    const isAlone = this.party === undefined || this.isOnly(ctx);
    this.party = isAlone ? partyOf(ctx) : SEVERAL;
    this.#principal = ownerOf(ctx.http?.authInfo);
    this.#latest = isAlone ? ctx : undefined;
  }

  leave(ctx: ServerContext): void {
    this.running.delete(ctx);
    if (!ctx.mcpReq.signal.aborted) return;
    this.#quitter = this.#hasQuitterBut(callerOf(ctx)) ? SEVERAL : callerOf(ctx);
    this.#quitterUntil = performance.now() + AFTER_CANCEL_MS;
  }

  isOnly(ctx: ServerContext): boolean {
    return this.party === partyOf(ctx) && this.#principal === ownerOf(ctx.http?.authInfo);
  }

  /** Whether nothing of another caller's is under way. */
  runsOnly(ctx: ServerContext): boolean {
    const caller = callerOf(ctx);
    for (const each of this.running.keys()) if (callerOf(each) !== caller) return false;
    return !this.#hasQuitterBut(caller);
  }

  /**
   * The request through which to pass on a message that names none, or undefined if its caller is not certain.
   * A modern server speaks only of running calls. A legacy one may speak of any call that it has ever had.
   */
  certain(isModern: boolean): ServerContext | undefined {
    const [ctx = this.#latest] = this.running.keys();
    return ctx && (isModern || this.isOnly(ctx)) && this.runsOnly(ctx) ? ctx : undefined;
  }

  #hasQuitterBut(caller: unknown): boolean {
    return performance.now() < this.#quitterUntil && this.#quitter !== caller;
  }
}
