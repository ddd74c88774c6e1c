// Runs the asynchronous checks of a large collection in batches, so that they are not all pending at once.
import { isPromise, type MaybePromise } from '../../util/maybe-promise.js';
import type { Budget } from './budget.js';

export const BATCH_SIZE = 500;

/**
 * Checks a list one batch after another, until `check` gives false. That is several times faster than `Batches`, where
 * each waiting item holds a promise.
 */
export function inBatches(
  list: unknown[],
  check: (batch: unknown[], start: number) => MaybePromise<boolean>,
  from = 0,
): MaybePromise<void> {
  for (let start = from; start < list.length; start += BATCH_SIZE) {
    const goesOn = check(list.slice(start, start + BATCH_SIZE), start);
    if (isPromise(goesOn)) return goesOn.then((yes) => (yes ? inBatches(list, check, start + BATCH_SIZE) : undefined));
    if (!goesOn) return;
  }
}

/** Starts the asynchronous items of a record or tuple in batches, so that a failure can skip the later batches. */
export class Batches {
  readonly #collections = new WeakMap<object, { pending: Promise<unknown>[]; previous?: Promise<unknown> }>();

  /** Calls `start` for a collection's next item, at once or when the batch before it has settled. */
  run<T>(collection: object, budget: Budget, start: () => MaybePromise<T>): MaybePromise<T> {
    const batch = this.#collections.get(collection);
    if (batch?.pending.length === BATCH_SIZE) batch.previous = Promise.allSettled(batch.pending.splice(0));
    const result = batch?.previous ? startAfter(batch.previous, budget, start) : start();
    if (!isPromise(result)) return result;
    if (batch) batch.pending.push(result);
    else this.#collections.set(collection, { pending: [result] });
    return result;
  }
}

function startAfter<T>(previous: Promise<unknown>, budget: Budget, start: () => MaybePromise<T>): Promise<T> {
  budget.addPending(1);
  return previous.then(() => {
    budget.addPending(-1);
    return start();
  });
}
