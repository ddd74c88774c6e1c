// Limits the time of asynchronous validation in a library that we cannot look into, where the watchdog does not reach.
// A nested union keeps reading the value's parts, so getters on a copy of the value can tell when to stop it.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { andThen, type MaybePromise } from '../../util/maybe-promise.js';
import { FEW_RECURSIVE_LEVELS, isLarge } from '../limits.js';
import { type Allowance, currentAllowance, tooCostly } from './allowance.js';
import { hasWatchdog, MANY_VALUES } from './watchdog.js';

/** Wraps a schema for one value, which is refused when the time of `allowance` is up. */
export function limitBlocking({ '~standard': standard }: StandardSchemaV1, allowance: Allowance): StandardSchemaV1 {
  let isOver = false;
  const mayRead = (): boolean => {
    isOver = allowance.isTimeUp();
    return !isOver;
  };
  const validate = (value: unknown): MaybePromise<StandardSchemaV1.Result<unknown>> => {
    if (isOver) return tooCostly();
    // A huge value gets here only after its slices. If those were synchronous, the watchdog is still running.
    const isWatched = currentAllowance() === allowance && isLarge(value, MANY_VALUES);
    if (!isLarge(value, Infinity, FEW_RECURSIVE_LEVELS) || isWatched || !hasWatchdog()) return standard.validate(value);
    const restores: (() => void)[] = [];
    let isDone = false;
    const copy = withGetters(value as object, () => isDone || mayRead(), restores);
    return andThen(standard.validate(copy), (verdict) => {
      if (isOver) return tooCostly();
      // The output may hold parts of the copy. Those that the library has frozen keep their getters.
      isDone = true;
      for (const restore of restores) restore();
      return verdict;
    });
  };
  return { '~standard': { ...standard, validate } };
}

/** Copies a JSON value. Its nested parts read as undefined once `mayRead` is false, until `restores` have run. */
function withGetters(container: object, mayRead: () => boolean, restores: (() => void)[]): object {
  const copy = Array.isArray(container) ? container.slice() : { ...container };
  for (const [key, member] of Object.entries(container)) {
    if (typeof member !== 'object' || member === null || member instanceof Date) continue;
    let part: unknown = withGetters(member, mayRead, restores);
    Object.defineProperty(copy, key, { get: () => (mayRead() ? part : undefined), set: (value) => (part = value) });
    restores.push(() => Object.hasOwn(copy, key) && Reflect.defineProperty(copy, key, { value: part, writable: true }));
  }
  return copy;
}
