import { type $ZodType, globalRegistry, type ToJSONSchemaParams, toJSONSchema } from 'zod/v4/core';
import { isInstanceCheck, mayGiveUndefined } from '../protocol/zod/conversion.js';
import { copyParts, definitionOf, isOlderZod4, isOptionalKey, isZod4, withParts } from '../protocol/zod/internals.js';
import { type MaybePromise, orUndefined } from '../util/maybe-promise.js';
import { memoize } from '../util/memo.js';
import { OPTIONAL_ENTRIES, PREPROCESSED } from './absent.js';
import { DATE_OBJECT, DATE_TIME } from './dates.js';
import { hasFlags } from './json/patterns.js';
import { listOf, mapSubschemas } from './json/walk.js';
import { converting, INEXPRESSIBLE } from './publish/publish.js';
import {
  MAY_BE_UNDEFINED,
  orFallback,
  withCodePointLengths,
  withJsonData,
  withoutFlaggedPatterns,
  withoutLimits,
  withoutPatterns,
} from './publish/relax.js';
import { type Describe, describable, valibotOptions } from './publish/valibot.js';
import type { JsonSchema, Side, StandardSchemaV1, StandardSchemaWithJSON } from './types.js';

const TARGET = 'draft-2020-12';

/** Converts a Zod 4 schema to JSON Schema, correcting what Zod's own converter gets wrong or refuses. */
export function zod4ToJson(schema: $ZodType, io: Side): JsonSchema {
  const metadata = Object.create(globalRegistry, { get: { value: metadataOf } });
  const options: ToJSONSchemaParams = {
    target: TARGET,
    io,
    metadata,
    override: ({ zodSchema, jsonSchema }) => {
      // A wrapper inherits the keywords of what it wraps, but may rule out undefined.
      delete jsonSchema[MAY_BE_UNDEFINED];
      const kept = withoutFalseRules(zodSchema, withJsonData(jsonSchema), io);
      if (io === 'output' && mayGiveUndefined(zodSchema)) kept[MAY_BE_UNDEFINED] = true;
      for (const keyword of Object.keys(jsonSchema)) if (!(keyword in kept)) delete jsonSchema[keyword];
      // Dates are written here, since a schema of Zod 4.2 or 4.3 never calls `unrepresentable`.
      const { type, coerce, in: first, catchall, valueType: entry = catchall } = definitionOf(zodSchema);
      // Zod does not check a format that is given as metadata.
      const hasUncheckedFormat = kept.type === 'string' && Object(metadataOf(zodSchema)).format !== undefined;
      const isPreprocess = isZod4(first) && definitionOf(first).type === 'transform';
      if (io === 'input' && (isPreprocess || hasUncheckedFormat)) kept[PREPROCESSED] = true;
      if (io === 'input' && isZod4(entry) && /^(optional|default|prefault)$/.test(String(definitionOf(entry).type)))
        kept[OPTIONAL_ENTRIES] = true;
      Object.assign(jsonSchema, kept, type === 'date' && (coerce ? DATE_TIME : DATE_OBJECT));
    },
    unrepresentable: ({ zodSchema, message }) => {
      const definition = definitionOf(zodSchema);
      if (/^(transform|date|catch)$/.test(String(definition.type))) return 'any';
      if (definition.type === 'undefined' || definition.type === 'void') return { not: {} };
      if (definition.type === 'custom' && !isInstanceCheck(zodSchema)) return 'any';
      // Zod asks about a default that holds a BigInt, and a literal that is one, is undefined or is not finite.
      if (/^(de|pre)fault$/.test(String(definition.type))) return withJsonData({ default: definition.defaultValue });
      if (definition.type === 'literal' && (io === 'output' || listOf(definition.values).some(isJsonLiteral)))
        return 'any';
      if (definition.type === 'bigint' && io === 'output') return { type: 'integer' };
      if (definition.type === 'bigint' && io === 'input' && definition.coerce)
        return { type: ['integer', 'string'], minLength: 1 };
      return { [INEXPRESSIBLE]: message };
    },
  };
  const json = orUndefined(() => toJSONSchema(schema, options));
  return { ...(json ?? converting(() => toJSONSchema(withJsonDefaults(schema), options))) };
}

function isJsonLiteral(value: unknown): boolean {
  return value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value);
}

/** Older copies of Zod each keep descriptions in a registry of their own, which `meta()` reads. */
function metadataOf(node: $ZodType & { meta?(): unknown }): unknown {
  return node.meta?.() ?? globalRegistry.get(node);
}

/** A copy of a schema whose defaults are JSON values. Zod 4.2 to 4.4 throw when they convert one that holds a BigInt. */
function withJsonDefaults(root: $ZodType): $ZodType {
  const copy = memoize((node: $ZodType): $ZodType => {
    const definition = definitionOf(node);
    const parts = copyParts(definition, copy, (item) => item);
    if ('defaultValue' in definition)
      parts.defaultValue = withJsonData({ default: definition.defaultValue }).default ?? null;
    if (Object.keys(parts).length === 0) return node;
    return Object.defineProperty(withParts(node, parts), 'meta', { value: () => metadataOf(node) });
  });
  return copy(root);
}

/** Removes the rules that Zod's converter writes but that a valid value can break. */
function withoutFalseRules(schema: $ZodType, json: JsonSchema, io: Side): JsonSchema {
  const { type, keyType, valueType } = definitionOf(schema);
  if (io === 'output' && type === 'catch') return orFallback(json, json.default);
  const { required, ...keysOptional } = json;
  // A record with a list of keys requires each of them, though JSON leaves out one that is undefined.
  if (type === 'record' && isZod4(valueType) && isOptionalKey(valueType)) return keysOptional;
  const { patternProperties, ...anyEntries } = json;
  if (patternProperties && type === 'record' && isZod4(keyType) && !hasExactKeyPattern(keyType)) return anyEntries;
  const checks = checksOf(schema);
  const changesAfterCheck = checks.slice(checks.findIndex(isRule) + 1).some(changesValue);
  if (io === 'output' && checks.some(isRule) && changesAfterCheck) return withoutLimits(json);
  const patterns = checks.map(({ pattern }) => pattern);
  const isOld = isOlderZod4(schema);
  const unused = checks.filter((check) => ignoresPattern(check, isOld)).map(({ pattern }) => Object(pattern).source);
  const kept = withoutPatterns(withoutFlaggedPatterns(withoutRespelled(json, patterns), patterns), (pattern) =>
    unused.includes(pattern),
  );
  return io === 'output' && type === 'string' && isOld ? withCodePointLengths(kept) : kept;
}

/** Drops the patterns that Zod 4.7 rewrites for the flag `i`, as in `[aA]`. They still lack any other flag. */
function withoutRespelled(json: JsonSchema, expressions: unknown[]): JsonSchema {
  if (!expressions.some((each) => Object(each).ignoreCase)) return json;
  return withoutPatterns(json, (pattern) => !expressions.some((each) => Object(each).source === pattern));
}

/** Whether a loose record checks exactly the keys that match its published pattern. It passes other entries as they are. */
function hasExactKeyPattern(keyType: $ZodType): boolean {
  const rules = checksOf(keyType).filter(({ check }) => check !== undefined);
  return rules.length === 1 && !hasFlags(rules[0]?.pattern);
}

function checksOf(schema: $ZodType): JsonSchema[] {
  return [schema, ...listOf(definitionOf(schema).checks)].filter(isZod4).map(definitionOf);
}

/** Whether a check takes text that its own pattern refuses, such as `::ffff:127.0.0.1`, or Base64 with line breaks. */
function ignoresPattern({ format, position }: JsonSchema, isOld: boolean): boolean {
  return format === 'ipv6' || format === 'cidrv6' || position !== undefined || (isOld && format === 'base64');
}

/** Whether a check may change the value. That for a URL trims or normalises it. */
function changesValue({ check, format }: JsonSchema): boolean {
  return check === 'overwrite' || format === 'url';
}

function isRule({ check }: JsonSchema): boolean {
  return check !== undefined && check !== 'overwrite';
}

const LIBRARY_OPTIONS: Record<string, (io: Side, describe?: Describe) => JsonSchema> = {
  arktype: () => ({ fallback: { date: () => ({ ...DATE_OBJECT }) } }),
  valibot: valibotOptions,
};

/** Lets a nested object be an array, which ArkType accepts unless a required key rules it out. */
function withArraysAsObjects(schema: JsonSchema): JsonSchema {
  return mapSubschemas(schema, (child) => {
    const copy = withArraysAsObjects(child);
    const takesArray = copy.type === 'object' && listOf(copy.required).every((key) => key === 'length');
    return takesArray ? { ...copy, type: ['object', 'array'] } : copy;
  });
}

/** Converts another library's Standard Schema, such as Valibot's or ArkType's, with that library's converter. */
export function standardToJson(schema: StandardSchemaV1, io: Side, describe?: Describe): MaybePromise<JsonSchema> {
  const { vendor, jsonSchema } = (schema as StandardSchemaWithJSON)['~standard'];
  const json = converting(() =>
    jsonSchema?.[io]({ target: TARGET, libraryOptions: LIBRARY_OPTIONS[vendor]?.(io, describe) }),
  );
  if (json && io === 'input') return json;
  if (json) return withCodePointLengths(vendor === 'arktype' ? withArraysAsObjects(json) : json);
  if (vendor === 'valibot') return valibotToJson(schema, io);
  throw new TypeError(`This ${vendor} schema cannot describe itself: it has no "~standard".jsonSchema converter`);
}

async function valibotToJson(schema: StandardSchemaV1, io: Side): Promise<JsonSchema> {
  const { toStandardJsonSchema } = await loadValibotConverter();
  const describe: Describe = (part) => standardToJson(toStandardJsonSchema(part as never), io, describe) as JsonSchema;
  return describe(describable(schema, io));
}

/** Imports the optional converter. Bundlers accept a missing package only if its import is inside `try`. */
async function loadValibotConverter(): Promise<typeof import('@valibot/to-json-schema')> {
  try {
    return await import('@valibot/to-json-schema');
  } catch (cause) {
    throw new TypeError('Publishing a Valibot schema needs the package @valibot/to-json-schema', { cause });
  }
}
