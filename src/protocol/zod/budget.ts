// What the validation of one large value may use. Work is counted and not timed, so load never changes a verdict.
import { isPromise, type MaybePromise } from '../../util/maybe-promise.js';
import { countValues, heapShare } from '../limits.js';
import { IssueBudget, type Verdict } from './internals.js';

/** A step is about the work of checking one field, and this many take about half a second. */
const MOST_STEPS = 2_500_000;
/** A handler's own result has no limit on its size, so it gets this many more for each of its values. */
const STEPS_PER_OWN_VALUE = 100;

/** In steps. */
export const COST = { failedBranch: 12, promise: 12 } as const;

/** A pending check takes up to twice this, so the most that are allowed fill half of the heap. */
const PENDING_CHECK_BYTES = 768;

export class Budget extends IssueBudget {
  #stepsLeft = MOST_STEPS;
  #pending = 0;
  readonly #mostPending = Math.floor(heapShare() / PENDING_CHECK_BYTES);
  #isCrowded = false;

  /** `isOwn` says that the value is a handler's result, and not a peer's. */
  constructor(value: unknown, isOwn: boolean) {
    super();
    if (isOwn) this.#stepsLeft += STEPS_PER_OWN_VALUE * countValues(value);
  }

  get isSpent(): boolean {
    return this.#stepsLeft < 0;
  }

  /** Whether the work may go on. */
  spend(steps: number): boolean {
    this.#stepsLeft -= steps;
    return this.#stepsLeft >= 0;
  }

  /** Counts checks that start to wait, or with a negative number, that have ended. */
  addPending(count: number): void {
    this.#pending += count;
    if (this.#pending <= this.#mostPending) return;
    this.#isCrowded = true;
    this.#stepsLeft = -1;
  }

  /** Counts a result as so many pending checks until it settles. */
  track<T>(result: MaybePromise<T>, checks: number): MaybePromise<T> {
    if (!isPromise(result)) return result;
    this.spend(checks * COST.promise);
    this.addPending(checks);
    const release = (): void => this.addPending(-checks);
    result.then(release, release);
    return result;
  }

  /** A union or a fallback may have hidden that items were skipped, so this overrides the verdict. */
  settle(verdict: Verdict): Verdict {
    if (!this.isSpent) return verdict;
    return tooCostly(this.#isCrowded ? `over ${this.#mostPending} asynchronous checks would wait at once` : undefined);
  }
}

/** `isFinal` spares the repair and the second validation that follow other failures. */
export function tooCostly(cause = 'send fewer items, or nest them less deeply'): Verdict & { isFinal: true } {
  return { issues: [{ message: `The value is too costly to validate: ${cause}` }], isFinal: true };
}
