// Limits the work and memory of validating one large value. It counts steps, and for some schemas time too.
import { isPromise, type MaybePromise } from '../../util/maybe-promise.js';
import { isRecord } from '../../util/record.js';
import { type Allowance, TIME_LIMIT_MS, tooCostly } from '../cost/allowance.js';
import { hasWatchdog } from '../cost/watchdog.js';
import { countValues, heapShare } from '../limits.js';
import { IssueBudget, type Verdict } from './internals.js';

/** A step is about the work of checking one field, and this many take about half a second. */
const MOST_STEPS = 2_500_000;
/** Extra steps for each value of a handler's own result, whose size is not limited. */
const STEPS_PER_OWN_VALUE = 100;

/** Asynchronous work gets less time, since the checks that are still pending have to settle afterwards. */
const ASYNC_TIME_LIMIT_MS = 300;
/** The time limit for batches of asynchronous checks that never let the event loop turn, as they wait for nothing. */
const BLOCKING_TIME_LIMIT_MS = 600;

const BULK_STEPS = 10_000;
const BULK_STEPS_PER_MS = 2000;

/** Costs in steps. */
export const COST = {
  failedBranch: 12,
  promise: 12,
  /** The further cost of a Zod 4 promise while many are pending, since the garbage collector then has to move it. */
  crowdedPromise: 24,
  /** An item of a set or map that is parsed in batches. */
  hashedItem: 4,
  /** An issue that stays in memory while other items are awaited. */
  heldIssue: 16,
  /** A list or object of a recursive Zod 4 schema, which Zod enters in a table. */
  recursiveNode: 6,
  /** The further cost of such a node if it waits for an asynchronous check. */
  waitingNode: 60,
} as const;

/** Engines cache where each shape of object keeps its fields. With more shapes than this, reading a field is slow. */
const MANY_SHAPES = 1000;
const STEPS_PER_UNCACHED_FIELD = 6;
const STEPS_BEFORE_EXAMINING = 100_000;

/** The estimated memory of a pending check. It may be twice this, so the limit allows up to half of the heap. */
const PENDING_CHECK_BYTES = 768;

const MANY_PENDING = 10_000;
const MANY_AWAITED = 2000;

export class Budget extends IssueBudget {
  readonly #allowance: Allowance;
  readonly #mostSteps: number;
  /** The value, until enough work has been done on it to make a look at its shapes worthwhile. */
  #unexamined: unknown;
  #stepsPerField = 1;
  #pending = 0;
  readonly #mostPending = Math.floor(heapShare() / PENDING_CHECK_BYTES);
  #isCrowded = false;
  #hasWaited = false;
  #isTimed = false;
  /** Whether a huge value's asynchronous checks have begun, and the event loop has not turned since. */
  #isBlocking = false;

  constructor(value: unknown, allowance: Allowance) {
    super();
    this.#allowance = allowance;
    this.#mostSteps = allowance.isOwn
      ? allowance.steps + MOST_STEPS + STEPS_PER_OWN_VALUE * countValues(value)
      : MOST_STEPS;
    if (!allowance.isOwn) this.#unexamined = value;
  }

  get isSpent(): boolean {
    return this.#allowance.steps > this.#mostSteps;
  }

  /** Whether the value is a handler's result. */
  get isOwn(): boolean {
    return this.#allowance.isOwn;
  }

  /** Whether any check has been asynchronous so far. */
  get hasWaited(): boolean {
    return this.#hasWaited;
  }

  get hasManyPending(): boolean {
    return this.#pending > MANY_PENDING;
  }

  /** Spends steps, and returns whether the budget allows more work. */
  spend(steps: number): boolean {
    this.#allowance.steps += this.#isTimeUp(steps) ? this.#mostSteps : steps;
    return !this.isSpent;
  }

  spendOnFields(count: number): boolean {
    if (this.#unexamined && this.#allowance.steps > STEPS_BEFORE_EXAMINING) {
      if (hasManyShapes(this.#unexamined)) this.#stepsPerField = STEPS_PER_UNCACHED_FIELD;
      this.#unexamined = undefined;
    }
    return this.spend(count * this.#stepsPerField);
  }

  /** From now on, the budget is also spent when its time is up. This is for work that the watchdog must not interrupt. */
  limitTime(): void {
    this.#isTimed = true;
  }

  /**
   * Runs work that passes all items of `collection` to one `Promise.all`. V8 takes quadratic time to settle such a call
   * if it is interrupted, so with many items the work starts after the watchdog has ended.
   */
  awaitingAll<T>(collection: unknown, work: () => MaybePromise<T>): MaybePromise<T> {
    if (this.isOwn || sizeOf(collection) < MANY_AWAITED || !hasWatchdog()) return work();
    return Promise.resolve().then(() => {
      this.limitTime();
      return work();
    });
  }

  #isTimeUp(steps: number): boolean {
    if (!this.#isTimed) return this.#isBlocking && this.#allowance.isTimeUp(BLOCKING_TIME_LIMIT_MS);
    const limitMs = this.#hasWaited ? ASYNC_TIME_LIMIT_MS : TIME_LIMIT_MS;
    // Work that is paid for in bulk, such as a merge, does not ask again, so it must fit in the time that is left.
    const wouldOverrun = steps > BULK_STEPS && this.#allowance.ms + steps / BULK_STEPS_PER_MS > limitMs;
    return wouldOverrun || this.#allowance.isTimeUp(limitMs);
  }

  /** Adds to the count of pending asynchronous checks, or subtracts. Too many exhaust the budget. */
  addPending(count: number): void {
    if (!this.#hasWaited && this.#allowance.isHuge) {
      this.#isBlocking = true;
      setTimeout(() => (this.#isBlocking = false));
    }
    this.#hasWaited = true;
    this.#pending += count;
    if (this.#pending <= this.#mostPending) return;
    this.#isCrowded = true;
    this.#allowance.steps = this.#mostSteps + 1;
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

function sizeOf(collection: unknown): number {
  if (collection instanceof Set || collection instanceof Map) return collection.size;
  if (Array.isArray(collection)) return collection.length;
  return isRecord(collection) ? Object.keys(collection).length : 0;
}

/** Whether the objects in a value have many different lists of keys. */
function hasManyShapes(value: unknown, shapes: Set<string> = new Set()): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (Array.isArray(value)) return value.some((item) => hasManyShapes(item, shapes));
  const keys = Object.keys(value);
  return shapes.add(keys.join()).size > MANY_SHAPES || keys.some((key) => hasManyShapes(value[key as never], shapes));
}
