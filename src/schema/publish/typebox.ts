import { hasFlags } from '../json/patterns.js';
import { hasKeyword, listOf, mapSubschemas, withPrefixItems } from '../json/walk.js';
import type { JsonSchema, jsonSchemaValidator } from '../types.js';

/** A TypeBox schema without what JSON Schema lacks: the type `undefined`, and a `RegExp` as a pattern. */
export function typeBoxToJson(schema: JsonSchema): JsonSchema {
  const { type, pattern } = schema;
  if (type === 'undefined' || type === 'void') return { not: {} };
  const copy = mapSubschemas(schema, typeBoxToJson);
  const refinements = [...listOf(schema['~refine'])];
  if (pattern instanceof RegExp) {
    copy.pattern = pattern.source;
    if (hasFlags(pattern)) {
      delete copy.pattern;
      const check = (text: unknown): boolean => typeof text !== 'string' || text.search(pattern) >= 0;
      refinements.push({ check, error: () => `must match ${pattern}` });
    }
  }
  // As in TypeBox, refinements are not enumerable, which keeps them out of what is published.
  return refinements.length > 0 ? Object.defineProperty(copy, '~refine', { value: refinements }) : copy;
}

/** The JSON Schema to validate against, and the user's engine if that can run it. */
export function typeBoxToValidate(
  schema: JsonSchema,
  validator: jsonSchemaValidator | undefined,
): [JsonSchema, jsonSchemaValidator?] {
  const json = typeBoxToJson(schema);
  // Only the built-in engine runs TypeBox's refinements.
  return validator && !hasKeyword(json, '~refine') ? [withAllPrefixItems(json), validator] : [json];
}

function withAllPrefixItems(schema: JsonSchema): JsonSchema {
  return mapSubschemas(withPrefixItems(schema), withAllPrefixItems);
}
