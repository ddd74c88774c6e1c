// On stdio, a log line or a legacy server's question names no request. This is the one place that decides whose it is.
import { ownerOf } from '../protocol/auth-info.js';
import { exchangeOf, type ServerContext } from '../server/context.js';

/** A server may go on with a call that was given up. */
const AFTER_CANCEL_MS = 30_000;
/** A legacy server may log after it has answered. */
const AFTER_RESULT_MS = 1000;

/** What stands for one caller. A modern one across a network may be a proxy for many, so each of its calls is one. */
export function callerOf(ctx: ServerContext): string | object {
  const exchange = exchangeOf(ctx);
  const { connection, remote } = exchange.channel;
  if (!connection || (remote && exchange.revision.era === 'modern')) return exchange;
  return connection.sessionId ?? connection;
}

/** Until when callers may be heard from, kept in constant space. */
class Echo {
  readonly #durationMs: number;
  #latest: unknown;
  #latestUntil = 0;
  #earlierUntil = 0;

  constructor(durationMs: number) {
    this.#durationMs = durationMs;
  }

  add(caller: unknown): void {
    if (caller !== this.#latest) this.#earlierUntil = this.#latestUntil;
    this.#latest = caller;
    this.#latestUntil = performance.now() + this.#durationMs;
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
  readonly #givenUp = new Echo(AFTER_CANCEL_MS);
  readonly #answered = new Echo(AFTER_RESULT_MS);
  #latest: ServerContext | undefined;
  #manyCallers = false;
  /** Those who have made calls. Two are enough to know that there are several. */
  readonly #principals = new Set<string>();

  get isUnused(): boolean {
    return this.#latest === undefined;
  }

  /** Any request counts, also one for a list. */
  note(ctx: ServerContext): void {
    if (this.#latest) this.#manyCallers ||= callerOf(this.#latest) !== callerOf(ctx);
    else this.#onarrival?.();
    this.#latest = ctx;
  }

  enter(ctx: ServerContext): void {
    this.#running.add(ctx);
    if (this.#principals.size < 2) this.#principals.add(ownerOf(ctx.http?.authInfo));
  }

  leave(ctx: ServerContext): void {
    this.#running.delete(ctx);
    (ctx.mcpReq.signal.aborted ? this.#givenUp : this.#answered).add(callerOf(ctx));
  }

  /** Whether a legacy server has nothing of another caller's under way, and remembers no other principal. */
  isFreeFor(ctx: ServerContext): boolean {
    const principal = ownerOf(ctx.http?.authInfo);
    return [...this.#principals].every((each) => each === principal) && this.#runsOnly(callerOf(ctx));
  }

  /** The call that a message must be about, or undefined if that is not certain. */
  certainOf(message: 'modern log' | 'legacy log' | 'question'): ServerContext | undefined {
    const [ctx = this.#manyCallers ? undefined : this.#latest] = this.#running;
    if (!ctx) return undefined;
    if (message === 'legacy log' && this.#answered.hasOtherThan(callerOf(ctx))) return undefined;
    // A modern server logs only while the request is running.
    return (message === 'modern log' ? this.#runsOnly(callerOf(ctx)) : this.isFreeFor(ctx)) ? ctx : undefined;
  }

  #runsOnly(caller: unknown): boolean {
    for (const ctx of this.#running) if (callerOf(ctx) !== caller) return false;
    return !this.#givenUp.hasOtherThan(caller);
  }
}
