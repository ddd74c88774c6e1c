// Removes rules from converted schemas that valid values can break. A client validates each result against the
// published output schema, so that must accept everything that the user's schema can produce.
import { isRecord, kindOf, mapValues, withoutUndefined } from '../../util/record.js';
import { WANTS_DATE } from '../dates.js';
import { countsAnyCharacter, hasFlags, toUnicodePattern } from '../json/patterns.js';
import { resolvePointer } from '../json/pointers.js';
import { listOf, mapSubschemas } from '../json/walk.js';
import { toJsonValue } from '../json-value.js';
import type { JsonSchema } from '../types.js';
import { isNever } from './portable.js';

/** Converters leave this keyword on a part of an output schema that can give `undefined`. It is never published. */
export const MAY_BE_UNDEFINED = 'x-may-be-undefined';

const HOLDS_DATA = /^(const|enum|default|examples?|m(in|ax)imum|exclusiveM(in|ax)imum|multipleOf)$/;
const LIMITS = /^(m(in|ax)(imum|Length|Items)|exclusiveM(in|ax)imum|multipleOf|pattern|format|enum|const|allOf)$/;
const ANNOTATIONS = /^(title|description|default|examples|deprecated|readOnly)$/;
/** A format is published only beside a pattern that says as much, or for a `Date`. */
const IS_NO_RULE = /* @__PURE__ */ RegExp(`${ANNOTATIONS.source}|^format$|^x-`);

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
  const flagged = expressions.filter(hasFlags);
  return withoutPatterns(schema, (pattern) => flagged.some((each) => Object(each).source === pattern));
}

/** Drops some of a string's patterns. Converters write several as an `allOf`. */
export function withoutPatterns(schema: JsonSchema, isFalse: (pattern: string) => boolean): JsonSchema {
  const holds = (part: unknown): boolean =>
    !isRecord(part) || typeof part.pattern !== 'string' || !isFalse(part.pattern);
  if ([schema, ...listOf(schema.allOf)].every(holds)) return schema;
  const allOf = listOf(schema.allOf).filter(holds);
  const kept = filter(schema, (keyword) => keyword !== 'allOf' && (keyword !== 'pattern' || holds(schema)));
  return allOf.length > 0 ? { ...kept, allOf } : kept;
}

/** Writes one subschema's bounds, choices and default as they would be sent. Drops any that JSON cannot carry. */
export function withJsonData(schema: JsonSchema): JsonSchema {
  return withoutUndefined(
    mapValues(schema, (held, keyword) => (HOLDS_DATA.test(keyword) ? Object(toJsonValue(held)).value : held)),
  );
}

/** Describes each BigInt of an output schema as the integer that it is sent as. */
export function withBigIntsAsIntegers(schema: JsonSchema): JsonSchema {
  const copy = withJsonData(mapSubschemas(schema, withBigIntsAsIntegers));
  return schema.type === 'bigint' ? { ...copy, type: 'integer' } : copy;
}

/** Halves `minLength`, for a library that counts an emoji as two characters where JSON Schema counts one. */
export function withCodePointLengths(schema: JsonSchema): JsonSchema {
  const copy = mapSubschemas(schema, withCodePointLengths);
  return typeof copy.minLength === 'number' ? { ...copy, minLength: Math.ceil(copy.minLength / 2) } : copy;
}

/** Removes from an output schema the rules that a valid result can break, whatever the library. */
export function relaxOutput(schema: JsonSchema, root = schema): JsonSchema {
  const copy = mapSubschemas(schema, (child, keyword) => {
    const relaxed = relaxOutput(child, root);
    // JSON writes an undefined item of a list as null.
    return /items$/i.test(keyword) && mayBeUndefined(relaxed, root) ? orFallback(relaxed, null) : relaxed;
  });
  const { properties, required } = copy;
  if (!(WANTS_DATE in copy || holdsToFormat(copy))) delete copy.format;
  if (typeof copy.pattern === 'string' && countsAnyCharacter(copy.pattern)) delete copy.pattern;
  // Do not require a field that may be undefined, since JSON leaves it out.
  if (isRecord(properties) && Array.isArray(required))
    copy.required = required.filter((key) => !mayBeUndefined(properties[key], root));
  // Libraries do not validate a default.
  return 'default' in copy ? orFallback(copy, copy.default) : copy;
}

/** Widens a schema, if need be, to take a value that is used unchecked. Undefined stands for any value. */
export function orFallback(schema: JsonSchema, fallback: unknown): JsonSchema {
  const json = toJsonValue(fallback);
  if (json.issues || json.value === undefined) return annotationsOnly(schema);
  if (surelyTakes(schema, json.value)) return schema;
  const rules = filter(schema, (keyword) => !ANNOTATIONS.test(keyword));
  return { ...annotationsOnly(schema), anyOf: [rules, json.value === null ? { type: 'null' } : { const: json.value }] };
}

/** For each format that may be kept, texts that validators take, and near misses that some libraries take too. */
const FORMAT_SAMPLES = new Map<unknown, { valid: string[]; invalid: string[] }>([
  ['date', { valid: ['2025-01-31'], invalid: ['2025-02-29', '2025-02-31', '20250131'] }],
  [
    'date-time',
    {
      valid: ['2025-01-31T09:30:00Z', '2025-01-31T09:30:00.000Z'],
      invalid: ['01-31T09:30Z', '01-31T09:30:00', '01-31T09:30:00.000', '02-31T09:30:00Z', '02-31T09:30:00.000Z'].map(
        (rest) => `2025-${rest}`,
      ),
    },
  ],
  [
    'uuid',
    {
      valid: ['0194bbb4-5a00-4000-8000-00000000000a', '0194bbb4-5a00-7000-8000-00000000000a'],
      invalid: ['0194bbb45a004000800000000000000a'],
    },
  ],
]);

/** Whether to keep `format`: only if the pattern beside it is as strict, since libraries and validators disagree. */
function holdsToFormat({ format, pattern }: JsonSchema): boolean {
  const samples = FORMAT_SAMPLES.get(format);
  if (!samples || typeof pattern !== 'string') return false;
  const takes = (text: string): boolean => matches(text, pattern);
  return samples.valid.some(takes) && !samples.invalid.some(takes);
}

/** Whether text matches a pattern as it is published. One that cannot be published takes any text. */
function matches(text: unknown, pattern: string): boolean {
  return new RegExp(toUnicodePattern(pattern) ?? '', 'u').test(String(text));
}

/** Whether a value may be undefined: its schema says so, or accepts anything, or nothing, as `undefined` is written. */
function mayBeUndefined(schema: unknown, root: JsonSchema, outer: unknown[] = []): boolean {
  if (!isRecord(schema) || outer.includes(schema)) return false;
  if (MAY_BE_UNDEFINED in schema || isNever(schema)) return true;
  if (schema.type !== undefined) return false;
  const may = (part: unknown): boolean => mayBeUndefined(part, root, [...outer, schema]);
  if (Array.isArray(schema.allOf)) return schema.allOf.every(may);
  const branches = [...listOf(schema.anyOf ?? schema.oneOf), resolvePointer(root, schema.$ref)];
  return branches.some(may) || Object.keys(schema).every((keyword) => ANNOTATIONS.test(keyword));
}

/** Whether a schema takes a value. It is false too if the schema has a keyword that `HOLDS` lacks. */
function surelyTakes(schema: unknown, value: unknown): boolean {
  if (!isRecord(schema)) return schema !== false;
  return Object.entries(schema).every(
    ([keyword, rule]) => IS_NO_RULE.test(keyword) || HOLDS[keyword]?.(value, rule as never, schema),
  );
}

const lengthOf = (value: unknown): number => (typeof value === 'string' ? [...value] : listOf(value)).length;

/** For each keyword, whether a value keeps to it. */
const HOLDS: Record<string, (value: unknown, rule: never, schema: JsonSchema) => boolean> = {
  type: (value, type) =>
    [type].flat().some((name) => name === kindOf(value) || (name === 'integer' && Number.isInteger(value))),
  const: (value, only) => JSON.stringify(value) === JSON.stringify(only),
  enum: (value, choices) => listOf(choices).includes(value),
  anyOf: (value, branches) => listOf(branches).some((branch) => surelyTakes(branch, value)),
  minimum: (value, limit: number) => Number(value) >= limit,
  maximum: (value, limit: number) => Number(value) <= limit,
  exclusiveMinimum: (value, limit: number) => Number(value) > limit,
  exclusiveMaximum: (value, limit: number) => Number(value) < limit,
  multipleOf: (value, limit: number) => Number(value) % limit === 0,
  minLength: (value, limit: number) => lengthOf(value) >= limit,
  minItems: (value, limit: number) => lengthOf(value) >= limit,
  maxLength: (value, limit: number) => lengthOf(value) <= limit,
  maxItems: (value, limit: number) => lengthOf(value) <= limit,
  pattern: matches,
  items: (value, item) => listOf(value).every((each) => surelyTakes(item, each)),
  required: (value, names) => listOf(names).every((name) => Object(value)[String(name)] !== undefined),
  properties: (value, fields: JsonSchema) =>
    Object.entries(Object(value)).every(([name, member]) => surelyTakes(fields[name], member)),
  additionalProperties: (value, rest, { properties }) =>
    Object.entries(Object(value)).every(([name, member]) => name in Object(properties) || surelyTakes(rest, member)),
  propertyNames: (value, key) => Object.keys(Object(value)).every((name) => surelyTakes(key, name)),
};
