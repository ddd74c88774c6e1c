import { type $ZodType, globalRegistry, type ToJSONSchemaParams, toJSONSchema } from 'zod/v4/core';
import { definitionOf, isInstanceCheck, isZod4 } from '../protocol/zod/internals.js';
import type { MaybePromise } from '../util/maybe-promise.js';
import { DATE_OBJECT, DATE_TIME } from './dates.js';
import { listOf, withoutKeyword } from './json/walk.js';
import { converting, INEXPRESSIBLE } from './publish/publish.js';
import { annotationsOnly, withCodePointLengths, withoutFlaggedPatterns, withoutLimits } from './publish/relax.js';
import type { JsonSchema, Side, StandardSchemaV1, StandardSchemaWithJSON } from './types.js';

const TARGET = 'draft-2020-12';

/** Converts a Zod 4 schema to JSON Schema, correcting what Zod's own converter gets wrong or refuses. */
export function zod4ToJson(schema: $ZodType, io: Side): JsonSchema {
  // Older copies of Zod each keep descriptions in a registry of their own, which `meta()` reads.
  const metadata = Object.create(globalRegistry, {
    get: { value: (node: $ZodType & { meta?(): unknown }) => node.meta?.() ?? globalRegistry.get(node) },
  });
  const options: ToJSONSchemaParams = {
    target: TARGET,
    io,
    metadata,
    override: ({ zodSchema, jsonSchema }) => {
      const kept = withoutFalseRules(zodSchema, jsonSchema, io);
      for (const keyword of Object.keys(jsonSchema)) if (!(keyword in kept)) delete jsonSchema[keyword];
      // Dates are written here, since a schema of Zod 4.2 or 4.3 never calls `unrepresentable`.
      const { type, coerce } = definitionOf(zodSchema);
      Object.assign(jsonSchema, kept, type === 'date' && (coerce ? DATE_TIME : DATE_OBJECT));
    },
    unrepresentable: ({ zodSchema, message }) => {
      const definition = definitionOf(zodSchema);
      if (definition.type === 'transform' || definition.type === 'date') return 'any';
      if (definition.type === 'undefined' || definition.type === 'void') return { not: {} };
      if (definition.type === 'custom' && !isInstanceCheck(zodSchema)) return 'any';
      if (definition.type === 'bigint' && io === 'output') return { type: 'integer' };
      if (definition.type === 'bigint' && io === 'input' && definition.coerce) return { type: ['integer', 'string'] };
      return { [INEXPRESSIBLE]: message };
    },
  };
  return { ...converting(() => toJSONSchema(schema, options)) };
}

/** Removes the rules that Zod's converter writes but that a valid value can break. */
function withoutFalseRules(schema: $ZodType, json: JsonSchema, io: Side): JsonSchema {
  const checks = [schema, ...listOf(definitionOf(schema).checks)].filter(isZod4).map(definitionOf);
  const changesAfterCheck = checks.slice(checks.findIndex(isRule)).some(({ check }) => check === 'overwrite');
  if (io === 'output' && checks.some(isRule) && changesAfterCheck) return withoutLimits(json);
  const patterns = checks.map(({ pattern }) => pattern);
  return withoutFlaggedPatterns(json, patterns);
}

function isRule({ check }: JsonSchema): boolean {
  return check !== undefined && check !== 'overwrite';
}

interface ValibotStep {
  valibotSchema: { type: string; items?: { type: string }[]; wrapped?: StandardSchemaV1 };
  valibotAction: { kind: string; type: string; requirement?: unknown };
  jsonSchema: JsonSchema;
  errors?: string[];
}

const OPTIONAL = /^(optional|nullish|undefinedable)$/;
const KEEPS_VALUE = /^(brand|flavor|readonly|sort_items)$/;
const KEEPS_TYPE = /^(trim|normalize|to_\w+_(case|value)|filter_items)/;

/** Converts a part of a Valibot schema. */
type Describe = (part: StandardSchemaV1) => JsonSchema;

function valibotOptions(io: Side, describe?: Describe): JsonSchema {
  return {
    overrideAction({ valibotAction: { kind, type, requirement }, jsonSchema, errors }: ValibotStep) {
      if (io === 'output' && kind === 'transformation' && !KEEPS_VALUE.test(type)) {
        return KEEPS_TYPE.test(type) ? withoutLimits(jsonSchema) : annotationsOnly(jsonSchema);
      }
      // Ignore the converter's error for an action such as `trim` or `check`. It still runs, but is not described.
      return errors && withoutFlaggedPatterns(jsonSchema, [requirement]);
    },
    overrideSchema({ valibotSchema: { type, items, wrapped }, jsonSchema, errors }: ValibotStep) {
      if (type === 'bigint' && io === 'output') return { type: 'integer' };
      if (type === 'date') return DATE_OBJECT;
      if (type === 'undefined' || type === 'void') return { not: {} };
      // Ignore the converter's error for a record with enum keys: it describes one correctly.
      if (type === 'record' || type === 'custom') return jsonSchema;
      if (items) return withOptionalItems(jsonSchema, items, io);
      // `v.required` wraps each field in such a schema, which only narrows what it wraps.
      const inner = type.startsWith('non_') && wrapped && describe?.(wrapped);
      if (inner && !inner.$defs) return withoutKeyword(inner, '$schema');
      return errors && { [INEXPRESSIBLE]: errors[0] };
    },
  };
}

/** Makes a tuple's optional items optional, which the converter does not. A missing one is sent as null in output. */
function withOptionalItems(tuple: JsonSchema, items: { type: string }[], io: Side): JsonSchema {
  const isOptional = items.map(({ type }) => OPTIONAL.test(type));
  const prefixItems = listOf(tuple.prefixItems).map((item, index) =>
    io === 'output' && isOptional[index] ? { anyOf: [item, { type: 'null' }] } : item,
  );
  return { ...tuple, ...(items.length > 0 && { prefixItems }), minItems: isOptional.lastIndexOf(false) + 1 };
}

const LIBRARY_OPTIONS: Record<string, (io: Side, describe?: Describe) => JsonSchema> = {
  arktype: () => ({ fallback: { date: () => ({ ...DATE_OBJECT }) } }),
  valibot: valibotOptions,
};

/** Converts another library's Standard Schema, such as Valibot's or ArkType's, with that library's converter. */
export function standardToJson(schema: StandardSchemaV1, io: Side, describe?: Describe): MaybePromise<JsonSchema> {
  const { vendor, jsonSchema } = (schema as StandardSchemaWithJSON)['~standard'];
  const json = converting(() =>
    jsonSchema?.[io]({ target: TARGET, libraryOptions: LIBRARY_OPTIONS[vendor]?.(io, describe) }),
  );
  if (json) return io === 'input' ? json : withCodePointLengths(json);
  if (vendor === 'valibot') return valibotToJson(schema, io);
  throw new TypeError(`This ${vendor} schema cannot describe itself: it has no "~standard".jsonSchema converter`);
}

async function valibotToJson(schema: StandardSchemaV1, io: Side): Promise<JsonSchema> {
  const { toStandardJsonSchema } = await loadValibotConverter();
  const describe: Describe = (part) => standardToJson(toStandardJsonSchema(part as never), io, describe) as JsonSchema;
  return describe(schema);
}

/** Imports the optional converter. Bundlers accept a missing package only if its import is inside `try`. */
async function loadValibotConverter(): Promise<typeof import('@valibot/to-json-schema')> {
  try {
    return await import('@valibot/to-json-schema');
  } catch (cause) {
    throw new TypeError('Publishing a Valibot schema needs the package @valibot/to-json-schema', { cause });
  }
}
