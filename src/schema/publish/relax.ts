// Converters describe what a schema is meant to give. A client holds each result to that description, so it must cover
// all that the schema does give.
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

/** For a value that keeps its type, but was changed after its checks or stands in for one that failed them. */
export function withoutLimits(schema: JsonSchema): JsonSchema {
  return filter(schema, (keyword) => !LIMITS.test(keyword));
}

/** For the result of a transform, which may be anything. */
export function annotationsOnly(schema: JsonSchema): JsonSchema {
  return filter(schema, (keyword) => ANNOTATIONS.test(keyword));
}

/** JSON Schema has no flags, and without its flags a pattern refuses more. */
export function withoutFlaggedPatterns(schema: JsonSchema, expressions: unknown[]): JsonSchema {
  const flagged = expressions.filter((each) => each instanceof RegExp && /[imsv]/.test(each.flags)) as RegExp[];
  if (flagged.length === 0) return schema;
  const isFlagged = (part: unknown): boolean => flagged.some(({ source }) => source === Object(part).pattern);
  const allOf = listOf(schema.allOf).filter((part) => !isFlagged(part));
  const kept = filter(schema, (keyword) => keyword !== 'allOf' && !(keyword === 'pattern' && isFlagged(schema)));
  return allOf.length > 0 ? { ...kept, allOf } : kept;
}

/** For a library that counts an emoji as two characters, where JSON Schema counts one. */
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
  // A field that may be anything may be undefined, which JSON leaves out.
  if (isRecord(properties) && Array.isArray(required))
    copy.required = required.filter((key) => !mayBeUndefined(properties[key]));
  // A default is not validated.
  return 'default' in copy
    ? filter(copy, (keyword) => !BROKEN_BY[keyword]?.(copy.default, copy[keyword] as never))
    : copy;
}

/** Libraries and validators disagree on what a URL or an address is, and some take a day alone for a time. */
function holdsToFormat({ format, pattern }: JsonSchema): boolean {
  if (typeof pattern !== 'string') return false;
  return format === 'date-time' ? !new RegExp(pattern).test('2025-01-31') : format === 'date' || format === 'uuid';
}

/** Converters write `undefined` as the schema that takes nothing. */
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
