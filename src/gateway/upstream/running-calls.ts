import type { Caller } from '../../server/index.js';
import { type Link, LinkedList } from '../../util/linked-list.js';
import type { CallContext } from './upstream.js';

/** How long a modern server may take to notice that a call was cancelled. */
const AFTER_CANCEL_MS = 30_000;
const SEVERAL = Symbol('several');

/** A request that is relayed to an upstream. */
export interface Call {
  ctx: CallContext;
  caller: Caller;
  /** The questions that were sent to the caller through this call and await an answer. */
  questions: Set<Promise<unknown>>;
  isRunning?: boolean;
}

/** Tracks a connection's calls, to pick one for a message that names none (on stdio, a log line or legacy question). */
export class RunningCalls {
  readonly #calls = new LinkedList<Call>();
  /** The one caller that has ever used the connection, if there is only one. */
  #soleCallerId: string | typeof SEVERAL | undefined;
  #latest: Call | undefined;
  #cancelledBy: string | typeof SEVERAL | undefined;
  #cancelledUntil = 0;

  /** Records a request through which later messages can reach its client. */
  remember(call: Call): void {
    const { id } = call.caller;
    this.#soleCallerId = (this.#soleCallerId ?? id) === id ? id : SEVERAL;
    this.#latest = this.#soleCallerId === id ? call : undefined;
  }

  add(call: Call): Link<Call> {
    this.remember(call);
    call.isRunning = true;
    return this.#calls.add(call);
  }

  delete(link: Link<Call>): void {
    const call = link.value;
    link.remove();
    call.isRunning = false;
    if (!call.ctx.mcpReq.signal.aborted) return;
    this.#cancelledBy = this.#anotherHasCancelled(call.caller.id) ? SEVERAL : call.caller.id;
    this.#cancelledUntil = performance.now() + AFTER_CANCEL_MS;
  }

  /**
   * The oldest suitable call to carry a message that names none, or undefined if its caller is not certain. A modern
   * server's messages concern only running calls; a legacy one's may concern any call that it has ever had.
   */
  choose(isModern: boolean, suits: (call: Call) => unknown): Call | undefined {
    const calls = [...this.#calls];
    const [first = this.#latest] = calls;
    if (!first || (!isModern && this.#soleCallerId === SEVERAL)) return undefined;
    const { id } = first.caller;
    if (calls.some(({ caller }) => caller.id !== id) || this.#anotherHasCancelled(id)) return undefined;
    const suitable = calls.filter(suits);
    return suitable.find(({ questions }) => questions.size === 0) ?? suitable[0] ?? first;
  }

  #anotherHasCancelled(callerId: string): boolean {
    return performance.now() < this.#cancelledUntil && this.#cancelledBy !== callerId;
  }
}
