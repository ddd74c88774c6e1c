// Removes rules from converted schemas that valid values can break. A client validates each result against the
// published output schema, so that must accept everything that the user's schema can produce.
import { isRecord } from '../../util/record.js';
import { WANTS_DATE } from '../dates.js';
import { countsAnyCharacter } from '../json/patterns.js';
import { listOf, mapSubschemas } from '../json/walk.js';
import type { JsonSchema } from '../types.js';
import { isNever } from './portable.js';

const LIMITS = /^(m(in|ax)(imum|Length|Items)|exclusiveM(in|ax)imum|multipleOf|pattern|format|enum|const|allOf)$/;
const ANNOTATIONS = /^(title|description|default|examples|deprecated|readOnly)$/;

function filter(schema: JsonSchema, keeps: (keyword: string) => boolean): JsonSchema {
  return Object.fromEntries(Object.entries(schema).filter(([keyword]) => keeps(keyword)));
}

/** Drops the limits, for a value that keeps its type but was changed after its checks, or replaces one that failed. */
export function withoutLimits(schema: JsonSchema): JsonSchema {
  return filter(schema, (keyword) => !LIMITS.test(keyword));
}

/** Keeps only the annotations, for the result of a transform, which may be anything. */
export function annotationsOnly(schema: JsonSchema): JsonSchema {
  return filter(schema, (keyword) => ANNOTATIONS.test(keyword));
}

/** Drops patterns that come from a regex with flags. JSON Schema has no flags, and without them it refuses more. */
export function withoutFlaggedPatterns(schema: JsonSchema, expressions: unknown[]): JsonSchema {
  const flagged = expressions.filter((each) => each instanceof RegExp && /[imsv]/.test(each.flags)) as RegExp[];
  if (flagged.length === 0) return schema;
  const isFlagged = (part: unknown): boolean => flagged.some(({ source }) => source === Object(part).pattern);
  const allOf = listOf(schema.allOf).filter((part) => !isFlagged(part));
  const kept = filter(schema, (keyword) => keyword !== 'allOf' && !(keyword === 'pattern' && isFlagged(schema)));
  return allOf.length > 0 ? { ...kept, allOf } : kept;
}

/** Halves `minLength`, for a library that counts an emoji as two characters where JSON Schema counts one. */
export function withCodePointLengths(schema: JsonSchema): JsonSchema {
  const copy = mapSubschemas(schema, withCodePointLengths);
  return typeof copy.minLength === 'number' ? { ...copy, minLength: Math.ceil(copy.minLength / 2) } : copy;
}

/** Removes from an output schema the rules that a valid result can break, whatever the library. */
export function relaxOutput(schema: JsonSchema): JsonSchema {
  const copy = mapSubschemas(schema, relaxOutput);
  const { properties, required } = copy;
  if (!(WANTS_DATE in copy || holdsToFormat(copy))) delete copy.format;
  if (typeof copy.pattern === 'string' && countsAnyCharacter(copy.pattern)) delete copy.pattern;
  // Do not require a field that may be undefined, since JSON leaves it out.
  if (isRecord(properties) && Array.isArray(required))
    copy.required = required.filter((key) => !mayBeUndefined(properties[key]));
  // Drop the rules that the default breaks, since libraries do not validate a default.
  return 'default' in copy
    ? filter(copy, (keyword) => !BROKEN_BY[keyword]?.(copy.default, copy[keyword] as never))
    : copy;
}

/** Whether to keep `format`. Libraries and validators disagree on URLs and emails, and on a date with no time. */
function holdsToFormat({ format, pattern }: JsonSchema): boolean {
  if (typeof pattern !== 'string') return false;
  return format === 'date-time' ? !new RegExp(pattern).test('2025-01-31') : format === 'date' || format === 'uuid';
}

/** Whether a field may be undefined: it accepts anything, or nothing, which is how converters write `undefined`. */
function mayBeUndefined(schema: unknown): boolean {
  if (!isRecord(schema)) return false;
  if (isNever(schema)) return true;
  return listOf(schema.anyOf).some(mayBeUndefined) || Object.keys(schema).every((keyword) => ANNOTATIONS.test(keyword));
}

const lengthOf = (value: unknown): number => Object(value).length;

/** For each keyword, whether a value breaks it. */
const BROKEN_BY: Record<string, (value: unknown, limit: never) => boolean> = {
  minimum: (value, limit: number) => Number(value) < limit,
  maximum: (value, limit: number) => Number(value) > limit,
  exclusiveMinimum: (value, limit: number) => Number(value) <= limit,
  exclusiveMaximum: (value, limit: number) => Number(value) >= limit,
  multipleOf: (value, limit: number) => Number(value) % limit !== 0,
  minLength: (value, limit: number) => lengthOf(value) < limit,
  minItems: (value, limit: number) => lengthOf(value) < limit,
  maxLength: (value, limit: number) => lengthOf(value) > limit,
  maxItems: (value, limit: number) => lengthOf(value) > limit,
  pattern: (value, pattern: string) => !new RegExp(pattern).test(String(value)),
  format: (value) => value === '',
};
