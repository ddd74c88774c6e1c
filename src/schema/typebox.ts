import { listOf, mapSubschemas } from './json/walk.js';
import type { JsonSchema } from './types.js';

export function isTypeBox(schema: object): boolean {
  return '~kind' in schema || Symbol.for('TypeBox.Kind') in schema;
}

/** A TypeBox schema without what JSON Schema lacks: the type `undefined`, and a `RegExp` as a pattern. */
export function typeBoxToJson(schema: JsonSchema): JsonSchema {
  const { type, pattern } = schema;
  if (type === 'undefined' || type === 'void') return { not: {} };
  const copy = mapSubschemas(schema, typeBoxToJson);
  const refinements = [...listOf(schema['~refine'])];
  if (pattern instanceof RegExp) {
    copy.pattern = pattern.source;
    if (/[imsv]/.test(pattern.flags)) {
      delete copy.pattern;
      const check = (text: unknown): boolean => typeof text !== 'string' || text.search(pattern) >= 0;
      refinements.push({ check, error: () => `must match ${pattern}` });
    }
  }
  // As in TypeBox, refinements are not enumerable, which keeps them out of what is published.
  return refinements.length > 0 ? Object.defineProperty(copy, '~refine', { value: refinements }) : copy;
}
