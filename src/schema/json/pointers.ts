// Finds the subschema for a reference, or for a place in a value.
import { orUndefined } from '../../util/maybe-promise.js';
import { isRecord } from '../../util/record.js';
import type { JsonSchema } from '../types.js';
import { listOf } from './walk.js';

export function pointerSegments(pointer: string): string[] {
  const [, ...segments] = pointer.split('/');
  return segments.map((segment) => segment.replaceAll('~1', '/').replaceAll('~0', '~'));
}

/** Decodes percent escapes. Those that are not UTF-8 stay as they are. */
function decodeEscapes(escapes: string): string {
  return orUndefined(() => decodeURIComponent(escapes)) ?? escapes;
}

/** What a reference such as `#/$defs/Colour` points at; undefined for a dangling one or any other form. */
export function resolvePointer(root: JsonSchema, reference: unknown): unknown {
  if (typeof reference !== 'string' || !/^#(\/|$)/.test(reference)) return undefined;
  let node: unknown = root;
  for (const key of pointerSegments(reference.replace(/(%[\da-f]{2})+/gi, decodeEscapes))) {
    if (typeof node !== 'object' || node === null || !Object.hasOwn(node, key)) return undefined;
    node = (node as JsonSchema)[key];
  }
  return node;
}

export function declares({ properties }: JsonSchema, key: string): boolean {
  return isRecord(properties) && Object.hasOwn(properties, key);
}

/** The subschema for one item or property of a value. */
export function subschemaAt(schema: JsonSchema, key: string | number): unknown {
  if (typeof key === 'number') {
    if (Array.isArray(schema.items)) return schema.items[key] ?? schema.additionalItems;
    return listOf(schema.prefixItems)[key] ?? schema.items;
  }
  if (declares(schema, key)) return (schema.properties as JsonSchema)[key];
  // With `patternProperties`, allow anything: finding the key's pattern would mean running untrusted regexes.
  return schema.patternProperties ? true : schema.additionalProperties;
}
