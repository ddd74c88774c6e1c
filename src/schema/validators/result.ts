import type { JsonSchemaValidatorResult } from '../types.js';

export function toResult<T>(input: unknown, errorMessage: string | undefined): JsonSchemaValidatorResult<T> {
  if (errorMessage === undefined) return { valid: true, data: input as T, errorMessage };
  return { valid: false, data: undefined, errorMessage };
}
