// Validates with a user's schema, and sends large or deep values to the capped validators in `zod/`. Libraries keep an
// issue for every item that fails, so a million bad items, in 3 MB of JSON, would otherwise fill the heap.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { lazyModule } from '../../util/lazy-module.js';
import { andThen, type MaybePromise } from '../../util/maybe-promise.js';
import { hasProperties } from '../../util/record.js';
import { FEW_RECURSIVE_LEVELS, isLarge, isLargeOrDeep } from '../limits.js';

type Verdict<T> = StandardSchemaV1.Result<T>;

export const loadCapped = /* @__PURE__ */ lazyModule(() => import('../zod/capped.js'));

/** Validates with any library, in bounded memory and time. `isOwn` says that the value is a handler's, not a peer's. */
export function validateStandard<T>(
  schema: StandardSchemaV1<unknown, T>,
  value: unknown,
  isOwn?: boolean,
): MaybePromise<Verdict<T>> {
  return needsCap(schema, value)
    ? (validateCapped(schema, value, isOwn) as MaybePromise<Verdict<T>>)
    : schema['~standard'].validate(value);
}

/** Loads the capped validators and runs them, for a value that is known to be large or deep. */
export function validateCapped(schema: object, value: unknown, isOwn = false): MaybePromise<Verdict<unknown>> {
  return andThen(loadCapped(), ({ validateLarge }) => validateLarge(schema as StandardSchemaV1, value, isOwn));
}

const recursive = /* @__PURE__ */ new WeakMap<object, boolean>();

export function needsCap(schema: object, value: unknown): boolean {
  if (!recursive.has(schema)) recursive.set(schema, !('_zod' in schema) && hasLazy(schema, new Set()));
  return isLargeOrDeep(value) || (recursive.get(schema) === true && isLarge(value, Infinity, FEW_RECURSIVE_LEVELS));
}

/** Whether a Zod 3 or Valibot schema has a lazy part, which is how those libraries spell recursion. */
function hasLazy(node: unknown, seen: Set<unknown>): boolean {
  if (typeof node !== 'object' || node === null || seen.has(node)) return false;
  seen.add(node);
  const { _def, getter, shape } = node as Record<string, unknown>;
  const parts = hasProperties(_def) ? [_def] : typeof shape === 'function' ? [shape()] : Object.values(node);
  return typeof getter === 'function' || parts.some((part) => hasLazy(part, seen));
}
