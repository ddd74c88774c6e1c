import { object, type ZodRawShape, type ZodTypeAny } from 'zod/v3';
import { ignoreOverride, zodToJsonSchema } from 'zod-to-json-schema';
import { definitionOf, isZod3 } from '../protocol/zod/internals.js';
import { orUndefined } from '../util/maybe-promise.js';
import { OPTIONAL_ENTRIES, PREPROCESSED } from './absent.js';
import { WANTS_DATE } from './dates.js';
import { listOf } from './json/walk.js';
import { converting } from './publish/publish.js';
import {
  MAY_BE_UNDEFINED,
  orFallback,
  withCodePointLengths,
  withoutFlaggedPatterns,
  withoutLimits,
  withoutPatterns,
} from './publish/relax.js';
import type { JsonSchema, Side } from './types.js';

/** Converts a Zod 3 schema or bare shape. This module is loaded only when a server has one. */
export function zod3ToJson(source: object, io: Side): JsonSchema {
  const schema = isZod3(source) ? (source as ZodTypeAny) : object(source as ZodRawShape);
  const { $schema, ...json } = converting(() =>
    zodToJsonSchema(schema, {
      pipeStrategy: io,
      // A `Map` in a result is sent as an object.
      mapStrategy: io === 'output' ? 'record' : 'entries',
      override: (definition) => (io === 'output' ? outputOfTransform(definition as JsonSchema) : ignoreOverride),
      postProcess: (converted, definition) =>
        converted &&
        withEntryHint(correctNode(converted as JsonSchema, definition as JsonSchema, io), definition as JsonSchema),
    }),
  ) as JsonSchema;
  return io === 'input' ? json : withCodePointLengths(json);
}

function outputOfTransform({ effect, description }: JsonSchema): JsonSchema | typeof ignoreOverride {
  if (Object(effect).type !== 'transform') return ignoreOverride;
  return description === undefined ? {} : { description };
}

function withEntryHint(json: JsonSchema, { catchall, valueType: entry = catchall }: JsonSchema): JsonSchema {
  const isOptional = isZod3(entry) && /^Zod(Optional|Default)$/.test(String(definitionOf(entry).typeName));
  return isOptional ? { ...json, [OPTIONAL_ENTRIES]: true } : json;
}

/**
 * Whether the converter's pattern for a check refuses valid text. It wants a ULID in upper case and a CIDR block of both
 * versions at once, and it escapes the letter W, which makes a character class of it.
 */
function hasFalsePattern({ kind, version, value }: JsonSchema): boolean {
  return kind === 'ulid' || (kind === 'cidr' && !version) || (typeof value === 'string' && value.includes('W'));
}

/** Corrects one node of the converter's output, where it would refuse a value that the Zod schema takes or gives. */
function correctNode(json: JsonSchema, definition: JsonSchema, io: Side): JsonSchema {
  const { typeName, catchValue, coerce, checks, keyType, unknownKeys, value } = definition;
  if (typeName === 'ZodLiteral' && value === null) return { ...json, type: 'null' };
  if (typeName === 'ZodLiteral' && value === undefined) return { not: {} };
  if (io === 'input' && unknownKeys === 'strip' && json.additionalProperties === false) {
    const { additionalProperties, ...open } = json;
    return open;
  }
  if (typeName === 'ZodDate' && !coerce) return { ...json, [WANTS_DATE]: true };
  if (io === 'input' && Object(definition.effect).type === 'preprocess') return { ...json, [PREPROCESSED]: true };
  if (io === 'output' && typeName === 'ZodOptional') return { ...json, [MAY_BE_UNDEFINED]: true };
  const steps = listOf(checks) as JsonSchema[];
  const changesText = ({ kind }: JsonSchema): boolean => /^(trim|toLowerCase|toUpperCase)$/.test(String(kind));
  const changesAfterCheck = steps.some((step, index) => changesText(step) && !steps.slice(0, index).every(changesText));
  if (io === 'output' && changesAfterCheck) return withoutLimits(json);
  // A callback that reads its argument throws here, so its value is unknown.
  if (io === 'output' && typeName === 'ZodCatch') return orFallback(json, orUndefined(catchValue as () => unknown));
  const expressions = steps.map(({ regex }) => regex);
  const isGenerated = (pattern: string): boolean => expressions.every((each) => Object(each).source !== pattern);
  const kept = steps.some(hasFalsePattern) ? withoutPatterns(json, isGenerated) : json;
  if (!json.propertyNames) return withoutFlaggedPatterns(kept, expressions);
  // The converter writes the keys of a record without calling back.
  return {
    ...json,
    propertyNames: correctNode(json.propertyNames as JsonSchema, isZod3(keyType) ? definitionOf(keyType) : {}, io),
  };
}
