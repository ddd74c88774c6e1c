// On stdio, a log line or a legacy server's question names no request. This is the one place that decides whose it is.
import { ownerOf } from '../protocol/auth-info.js';
import { exchangeOf, type ServerContext } from '../server/context.js';

/** A server may go on with a call that was given up. */
const AFTER_CANCEL_MS = 30_000;
/** A legacy server may log after it has answered. */
const AFTER_RESULT_MS = 1000;

/** What stands for one caller. A modern one across a network may be a proxy for many, so each of its calls is one. */
export function callerOf(ctx: ServerContext): unknown {
  const exchange = exchangeOf(ctx);
  const { connection, remote } = exchange.channel;
  if (!connection || (remote && exchange.revision.era === 'modern')) return exchange;
  return connection.sessionId ?? connection;
}

/** Until when callers may be heard from, kept in constant space. */
class Echo {
  #latest: unknown;
  #latestUntil = 0;
  #earlierUntil = 0;

  add(caller: unknown, durationMs: number): void {
    if (caller !== this.#latest) this.#earlierUntil = this.#latestUntil;
    this.#latest = caller;
    this.#latestUntil = performance.now() + durationMs;
  }

  hasOtherThan(caller: unknown): boolean {
    return performance.now() < (caller === this.#latest ? this.#earlierUntil : this.#latestUntil);
  }
}

/** Who uses one connection to an upstream. */
export class Callers {
  #onarrival: (() => void) | undefined;
  /** Resolves once anybody has. */
  readonly arrived: Promise<void> = new Promise((resolve) => {
    this.#onarrival = resolve;
  });
  readonly #running = new Set<ServerContext>();
  readonly #givenUp = new Echo();
  readonly #answered = new Echo();
  #latest: ServerContext | undefined;
  #manyCallers = false;
  #manyPrincipals = false;

  get isUnused(): boolean {
    return this.#latest === undefined;
  }

  note(ctx: ServerContext): void {
    const previous = this.#latest;
    this.#latest = ctx;
    if (!previous) this.#onarrival?.();
    else if (!this.#manyPrincipals) {
      this.#manyCallers ||= callerOf(previous) !== callerOf(ctx);
      this.#manyPrincipals = ownerOf(previous.http?.authInfo) !== ownerOf(ctx.http?.authInfo);
      this.#manyCallers ||= this.#manyPrincipals;
    }
  }

  enter(ctx: ServerContext): void {
    this.#running.add(ctx);
  }

  leave(ctx: ServerContext): void {
    if (!this.#running.delete(ctx)) return;
    if (ctx.mcpReq.signal.aborted) this.#givenUp.add(callerOf(ctx), AFTER_CANCEL_MS);
    else this.#answered.add(callerOf(ctx), AFTER_RESULT_MS);
  }

  /** Whether nothing of another caller's can be under way. */
  isFreeFor(caller: unknown): boolean {
    for (const ctx of this.#running) if (callerOf(ctx) !== caller) return false;
    return !this.#givenUp.hasOtherThan(caller);
  }

  /** The call that a question must be for, or undefined if that is not certain. */
  get certain(): ServerContext | undefined {
    const [ctx] = this.#running;
    if (!ctx) return this.#manyCallers ? undefined : this.#latest;
    return this.isFreeFor(callerOf(ctx)) ? ctx : undefined;
  }

  /** The same for what a legacy server says unasked, which may be about any call that it has ever had. */
  get certainOfNews(): ServerContext | undefined {
    const ctx = this.#manyPrincipals ? undefined : this.certain;
    return ctx && !this.#answered.hasOtherThan(callerOf(ctx)) ? ctx : undefined;
  }
}
