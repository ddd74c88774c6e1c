import { isRecord } from '../../util/record.js';
import { resolvePointer } from '../json/pointers.js';
import { listOf } from '../json/walk.js';
import type { JsonSchema } from '../types.js';
import { anyOf, asObject } from './portable.js';

/** The fields of an object, and the alternatives that were merged into them, in words. */
interface Fields {
  properties: Map<string, JsonSchema>;
  required: string[];
  notes: string[];
}

export const REFUSED_AT_ROOT = ['anyOf', 'oneOf', 'allOf', 'not', 'enum', 'const', '$ref'];
const LONGEST_NOTE = 1000;

/**
 * Anthropic and OpenAI refuse a whole request in which one tool's schema is a union or an intersection. This gives one
 * object with the fields of every branch, whose description says which fields go together.
 */
export function flattenRoot(root: JsonSchema): JsonSchema {
  if (!REFUSED_AT_ROOT.some((keyword) => keyword in root)) {
    return { ...root, type: 'object', properties: root.properties ?? {} };
  }
  const { properties, required, notes } = mergeFields(root);
  const kept = Object.entries(root).filter(([key]) => !REFUSED_AT_ROOT.includes(key) && key !== 'required');
  const description = [root.description, ...notes].filter(Boolean).join('\n');
  return {
    ...Object.fromEntries(kept),
    type: 'object',
    ...(description && { description }),
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required }),
  };
}

function mergeFields(root: JsonSchema): Fields {
  const known = new Map<JsonSchema, Fields>();
  const fieldsOf = (schema: JsonSchema): Fields => {
    if (known.has(schema)) return known.get(schema) as Fields;
    const own = ownFields(schema);
    known.set(schema, own); // A reference that leads back here adds nothing more.
    const parts = [resolvePointer(root, schema.$ref), ...listOf(schema.allOf)].filter(isRecord).map(fieldsOf);
    const unions = [schema.anyOf, schema.oneOf].map((branches) =>
      listOf(branches).filter(isRecord).filter(mayBeObject).map(fieldsOf),
    );
    const fields = intersect([own, ...parts, ...unions.filter((branches) => branches.length > 0).map(unite)]);
    known.set(schema, fields);
    return fields;
  };
  return fieldsOf(root);
}

export function mayBeObject(schema: unknown): boolean {
  if (!isRecord(schema)) return false;
  const branches = listOf(schema.anyOf ?? schema.oneOf);
  return [schema.type ?? 'object'].flat().includes('object') && (branches.length === 0 || branches.some(mayBeObject));
}

function ownFields({ properties, required }: JsonSchema): Fields {
  const entries = Object.entries(properties ?? {}).map(([name, field]) => [name, asObject(field)] as const);
  return { properties: new Map(entries), required: listOf(required) as string[], notes: [] };
}

function intersect(parts: Fields[]): Fields {
  const allOf = (schemas: JsonSchema[]): JsonSchema => {
    const distinct = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
    return distinct.length > 1 ? { allOf: distinct } : (distinct[0] as JsonSchema);
  };
  const required = [...new Set(parts.flatMap((part) => part.required))];
  return { properties: join(parts, allOf), required, notes: [...new Set(parts.flatMap((part) => part.notes))] };
}

function unite(branches: Fields[]): Fields {
  const required = (branches[0] as Fields).required.filter((name) =>
    branches.every((branch) => branch.required.includes(name)),
  );
  const alternatives = [...new Set(branches.map(summaryOf))];
  const note = `Give the fields of one of these: ${alternatives.join(' or ')}`;
  const notes = alternatives.length > 1 && note.length <= LONGEST_NOTE ? [note] : [];
  return { properties: join(branches, anyOf), required, notes };
}

function join(parts: Fields[], combine: (schemas: JsonSchema[]) => JsonSchema): Fields['properties'] {
  const names = new Set(parts.flatMap((part) => [...part.properties.keys()]));
  return new Map(
    [...names].map((name) => [name, combine(parts.flatMap((part) => [part.properties.get(name)].filter(isRecord)))]),
  );
}

/** One branch's fields as text, such as `{ kind: "circle", radius, label? }`. */
function summaryOf({ properties, required }: Fields): string {
  const fields = [...new Set([...properties.keys(), ...required])].map((name) => {
    const field = properties.get(name) ?? {};
    const value = 'const' in field ? `: ${JSON.stringify(field.const)}` : '';
    return `${name}${required.includes(name) ? '' : '?'}${value}`;
  });
  return `{ ${fields.join(', ')} }`;
}
