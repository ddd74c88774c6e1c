// Limits the work and memory of validating one large value. It counts steps, not time, so load never changes a result.
import { isPromise, type MaybePromise } from '../../util/maybe-promise.js';
import { countValues, heapShare } from '../limits.js';
import { IssueBudget, type Verdict } from './internals.js';

/** A step is about the work of checking one field, and this many take about half a second. */
const MOST_STEPS = 2_500_000;
/** Extra steps for each value of a handler's own result, whose size is not limited. */
const STEPS_PER_OWN_VALUE = 100;

/** The cost, in steps, of a failed union branch and of a promise. */
export const COST = { failedBranch: 12, promise: 12 } as const;

/** The estimated memory of a pending check. It may be twice this, so the limit allows up to half of the heap. */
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

  /** Spends steps, and returns whether the budget allows more work. */
  spend(steps: number): boolean {
    this.#stepsLeft -= steps;
    return this.#stepsLeft >= 0;
  }

  /** Adds to the count of pending asynchronous checks, or subtracts. Too many exhaust the budget. */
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

  /** Replaces the result with an error if the budget ran out, since a union or a fallback may hide skipped items. */
  settle(verdict: Verdict): Verdict {
    if (!this.isSpent) return verdict;
    return tooCostly(this.#isCrowded ? `over ${this.#mostPending} asynchronous checks would wait at once` : undefined);
  }
}

/** The failure for a value that exceeds the budget. `isFinal` tells the caller not to repair it and validate again. */
export function tooCostly(cause = 'send fewer items, or nest them less deeply'): Verdict & { isFinal: true } {
  return { issues: [{ message: `The value is too costly to validate: ${cause}` }], isFinal: true };
}
