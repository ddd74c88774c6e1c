// Rewrites a schema into the subset that validators of every draft, and the model APIs, all read. A rewrite may accept
// more than the original, and never less.

import { isRecord, mapValues } from '../../util/record.js';
import { isAdvancedPattern, toPublishedPattern } from '../json/patterns.js';
import { forEachSubschema, hasKeyword, listOf, mapSubschemas, withPrefixItems } from '../json/walk.js';
import type { JsonSchema } from '../types.js';

const BOUNDS = ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum'];

/** Rewrites one schema. Its references must point into `$defs` or at the root, as `hoistReferences` leaves them. */
export function portable(schema: JsonSchema, isIntersected = intersectsReference(schema)): JsonSchema {
  const copy = mapSubschemas(withPrefixItems(schema), (child, key) =>
    key === 'allOf' ? portable(withAnyKeys(child), true) : portable(child, isIntersected),
  );
  // Allow extra keys, since each side of an intersection gets the other's keys too.
  if (isIntersected && copy.additionalProperties === false) delete copy.additionalProperties;
  if (isRecord(copy.properties)) copy.properties = mapValues(copy.properties, asObject);
  if (copy.oneOf && !copy.anyOf) {
    // Relax `oneOf` to `anyOf`: branches may overlap once a rule that JSON Schema cannot state is left out.
    copy.anyOf = copy.oneOf;
    delete copy.oneOf;
  }
  if (Array.isArray(copy.anyOf)) {
    const possible = copy.anyOf.map(asObject).filter((branch) => !isNever(branch));
    if (possible.length > 0) copy.anyOf = possible;
  }
  for (const bound of BOUNDS) if (!Number.isFinite(copy[bound])) delete copy[bound];
  // Drop a fractional `multipleOf`: validators divide in floating point, where 0.3 is no multiple of 0.1.
  if (!Number.isInteger(copy.multipleOf)) delete copy.multipleOf;
  if (typeof copy.pattern === 'string') {
    copy.pattern = toPublishedPattern(copy.pattern);
    if (copy.pattern === undefined) delete copy.pattern;
  }
  if (isRecord(copy.patternProperties)) respellKeys(copy, copy.patternProperties);
  return [copy.type].flat().includes('array') || copy.prefixItems ? withItems(copy) : copy;
}

/** Whether a side of an intersection holds a reference, which can make any other part of the schema a side too. */
function intersectsReference(schema: JsonSchema): boolean {
  let found = false;
  forEachSubschema(schema, (child, keyword) => {
    found ||= keyword === 'allOf' ? hasKeyword(child, '$ref') : intersectsReference(child);
  });
  return found;
}

/** Opens a record that takes only some keys. As a side of an intersection, it leaves the rest to the other side. */
function withAnyKeys(side: JsonSchema): JsonSchema {
  const { propertyNames, additionalProperties, ...open } = side;
  return Object.keys(asObject(propertyNames)).some((keyword) => keyword !== 'type') ? open : side;
}

/** Moves each pattern that a model API refuses into the description. A format such as `email` says enough without it. */
export function withPlainPatterns(schema: JsonSchema): JsonSchema {
  const copy = mapSubschemas(schema, withPlainPatterns);
  if (!isAdvancedPattern(copy.pattern)) return copy;
  const { pattern, ...rest } = copy;
  if (rest.format) return rest;
  return { ...rest, description: [rest.description, `Must match /${pattern}/`].filter(Boolean).join('\n') };
}

/** The schema that takes what any of these takes, written as simply as it can be. */
export function anyOf(schemas: JsonSchema[]): JsonSchema {
  const branches = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
  if (branches.length <= 1) return branches[0] ?? {};
  if (branches.some((branch) => Object.keys(branch).length === 0)) return {};
  const { type } = branches[0] as JsonSchema;
  const isChoice = (branch: JsonSchema): boolean =>
    branch.type === type &&
    ('const' in branch || 'enum' in branch) &&
    Object.keys(branch).every((keyword) => /^(type|const|enum)$/.test(keyword));
  if (!branches.every(isChoice)) return { anyOf: branches };
  const choices = new Set(branches.flatMap((branch) => ('const' in branch ? [branch.const] : listOf(branch.enum))));
  return { ...(type !== undefined && { type }), enum: [...choices] };
}

export function asObject(schema: unknown): JsonSchema {
  return isRecord(schema) ? schema : schema === false ? { not: {} } : {};
}

export function isNever({ not }: JsonSchema): boolean {
  return isRecord(not) && Object.keys(not).length === 0;
}

/** Gives an array an `items` that covers its tuple too. OpenAI and Gemini need one, and draft-07 applies it to all. */
function withItems({ prefixItems, items, ...schema }: JsonSchema): JsonSchema {
  const prefix = listOf(prefixItems).map(asObject);
  const rest = asObject(items);
  const maxItems = Math.min(Number(schema.maxItems ?? Infinity), isNever(rest) ? prefix.length : Infinity);
  const all = anyOf(maxItems <= prefix.length ? prefix : [...prefix, rest]);
  const isUniform = prefix.every((item) => JSON.stringify(item) === JSON.stringify(all));
  return {
    ...schema,
    ...(!isUniform && { prefixItems: prefix }),
    items: all,
    ...(maxItems < Infinity && { maxItems }),
  };
}

function respellKeys(schema: JsonSchema, byPattern: JsonSchema): void {
  const entries = Object.entries(byPattern).map(([pattern, value]) => [toPublishedPattern(pattern), value]);
  schema.patternProperties = Object.fromEntries(entries.filter(([pattern]) => pattern !== undefined));
  if (entries.some(([pattern]) => pattern === undefined)) delete schema.additionalProperties;
}
