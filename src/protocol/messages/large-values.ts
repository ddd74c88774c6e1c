// Schema libraries keep an issue for every item that fails, so a million bad items, in 3 MB of JSON, would fill the heap.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { lazyModule } from '../../util/lazy-module.js';
import { andThen, type MaybePromise } from '../../util/maybe-promise.js';
import { isLargeOrDeep } from '../limits.js';

type Verdict<T> = StandardSchemaV1.Result<T>;

export const loadCapped = /* @__PURE__ */ lazyModule(() => import('../zod/capped.js'));

/** Validates with any library, in bounded memory and time. `isOwn` says that the value is a handler's, not a peer's. */
export function validateStandard<T>(
  schema: StandardSchemaV1<unknown, T>,
  value: unknown,
  isOwn?: boolean,
): MaybePromise<Verdict<T>> {
  return isLargeOrDeep(value)
    ? (validateCapped(schema, value, isOwn) as MaybePromise<Verdict<T>>)
    : schema['~standard'].validate(value);
}

/** For a value that is known to be large or deep. */
export function validateCapped(schema: object, value: unknown, isOwn = false): MaybePromise<Verdict<unknown>> {
  return andThen(loadCapped(), ({ validateLarge }) => validateLarge(schema as StandardSchemaV1, value, isOwn));
}
