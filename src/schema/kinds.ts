import type { $ZodType } from 'zod/v4/core';
import type { MaybePromise } from '../protocol/maybe-promise.js';
import type { Issue, StandardSchemaV1, Verdict } from './types.js';

export type Validate = (value: unknown) => MaybePromise<Verdict>;

export type Zod3Result = { success: true; data: unknown } | { success: false; error: { issues: Issue[] } };

/** What we use of a Zod 3 schema, which may come from any copy of the library. */
export interface Zod3Schema {
  _def: object;
  safeParse(value: unknown): Zod3Result;
  safeParseAsync(value: unknown): Promise<Zod3Result>;
}

/** ArkType's schemas are functions. */
export function hasProperties(value: unknown): value is Record<PropertyKey, unknown> {
  return (typeof value === 'object' && value !== null) || typeof value === 'function';
}

export function isZod4(value: unknown): value is $ZodType {
  return hasProperties(value) && hasProperties(value._zod);
}

export function isZod3(value: unknown): value is Zod3Schema {
  return hasProperties(value) && !isZod4(value) && '_def' in value && typeof value.safeParse === 'function';
}

export function isStandardSchema(value: unknown): value is StandardSchemaV1 {
  return hasProperties(value) && '~standard' in value;
}
