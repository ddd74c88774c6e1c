// The work that validating one value may take. A value can be scanned, repaired and validated several times, as for
// middleware or field by field, and all of those draw on one allowance.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isPromise, type MaybePromise, orUndefined } from '../../util/maybe-promise.js';

/** The CPU time that all timed work on one value may take. It leaves room within a second for parsing and collection. */
export const TIME_LIMIT_MS = 450;

/** Parsing that takes longer than this uses up some of the time limit, but never its last `LEAST_LIMIT_MS`. */
const FREE_PARSE_MS = 100;
const LEAST_LIMIT_MS = 100;

const CALLS_PER_CLOCK_READING = 32;
const MS_PER_CPU_READING = 2;

/** The calls of `isTimeUp` on every allowance. */
let allCalls = 0;

export class Allowance {
  /** The steps that a `Budget` has counted. */
  steps = 0;
  /** Whether the value is a handler's result, which may cost more to check than a peer's value. */
  readonly isOwn: boolean;
  /** Whether the value is a peer's, and known to be so large that all work on it is timed. */
  isHuge = false;
  #spentMs = 0;
  /** The process's CPU time and the counts of calls when the clock started. Undefined while it is stopped. */
  #start: { ms: number; calls: number; allCalls: number } | undefined;
  #calls = 0;
  #lastReadingAt = 0;
  #lastReadingMs = 0;

  constructor(isOwn = false) {
    this.isOwn = isOwn;
  }

  /** The allowance for a peer's value from a huge message, which took `parseMs` to parse. */
  static afterParsing(parseMs: number): Allowance {
    const allowance = new Allowance();
    allowance.isHuge = true;
    allowance.#spentMs = Math.min(Math.max(parseMs - FREE_PARSE_MS, 0), TIME_LIMIT_MS - LEAST_LIMIT_MS);
    return allowance;
  }

  /** The CPU time that has been spent. Interleaved validations divide it by how often each calls `isTimeUp`. */
  get ms(): number {
    const start = this.#start;
    if (!start) return this.#spentMs;
    const share = (this.#calls - start.calls + 1) / (allCalls - start.allCalls + 1);
    return this.#spentMs + share * (cpuMs() - start.ms);
  }

  /** Notes that the value is huge, and times the work on it from now on. */
  markHuge(): void {
    this.isHuge = true;
    this.startClock();
  }

  startClock(): void {
    this.stopClock();
    this.#start = { ms: cpuMs(), calls: this.#calls, allCalls };
  }

  stopClock(): void {
    this.#spentMs = this.ms;
    this.#start = undefined;
  }

  /**
   * Whether the time is up, for work that cannot be interrupted and so asks often. Most calls read no clock.
   * After an asynchronous step it starts the clock again, until the promise jobs that are ready have all run.
   */
  isTimeUp(limitMs: number = TIME_LIMIT_MS): boolean {
    allCalls++;
    if (!this.#start) {
      globalThis.process?.nextTick?.(() => this.stopClock());
      this.startClock();
    }
    if (++this.#calls % CALLS_PER_CLOCK_READING === 0) {
      const at = performance.now();
      if (at - this.#lastReadingAt >= MS_PER_CPU_READING) [this.#lastReadingAt, this.#lastReadingMs] = [at, this.ms];
    }
    return this.#lastReadingMs > limitMs;
  }
}

/** The CPU time of the process. It stays at zero on a runtime that does not tell it. */
export function cpuMs(): number {
  const { user = 0, system = 0 } = orUndefined(() => globalThis.process.cpuUsage()) ?? {};
  return (user + system) / 1000;
}

/** The failure for a value that exceeds its allowance. `isFinal` tells the caller not to repair it and validate again. */
export function tooCostly(
  cause = 'send fewer items, or nest them less deeply',
): StandardSchemaV1.FailureResult & { isFinal: true } {
  return { issues: [{ message: `The value is too costly to validate: ${cause}` }], isFinal: true };
}

let current: Allowance | undefined;

/** The allowance of the validation that is running. It is not a parameter, since a user's validator may lie between. */
export function currentAllowance(): Allowance | undefined {
  return current;
}

/** Calls `validate` with `allowance` as the current one. The clock runs meanwhile if the value is huge. */
export function withAllowance<In, Out>(allowance: Allowance | undefined, validate: (input: In) => Out, input: In): Out {
  const outer = current;
  current = allowance;
  if (allowance?.isHuge) allowance.startClock();
  try {
    return validate(input);
  } finally {
    current = outer;
    if (allowance !== outer) allowance?.stopClock();
  }
}

/** Calls `next` with a validator that may still be loading, and keeps the current allowance for it. */
export function whenLoaded<T, U>(loading: MaybePromise<T>, next: (loaded: T) => MaybePromise<U>): MaybePromise<U> {
  const allowance = current;
  return isPromise(loading) ? loading.then((loaded) => withAllowance(allowance, next, loaded)) : next(loading);
}
