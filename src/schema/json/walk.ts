import { isRecord, mapValues } from '../../util/record.js';
import type { JsonSchema } from '../types.js';
import { toUnicodePattern } from './patterns.js';

/** Keywords that hold a subschema, or a list of them, in any dialect. */
const HOLDS_SCHEMAS =
  /^(allOf|anyOf|oneOf|not|if|then|else|items|prefixItems|contains|propertyNames|(additional|unevaluated)(Items|Properties))$/;
/** Keywords that hold subschemas by name. */
const HOLDS_NAMED_SCHEMAS = /^(properties|patternProperties|dependentSchemas|dependencies|\$defs|definitions)$/;

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

type Visitor<T> = (child: JsonSchema, keyword: string, name?: string) => T;

/** A copy of `schema` with each direct subschema replaced. Data under `const`, `default` and the like is left alone. */
export function mapSubschemas(schema: JsonSchema, change: Visitor<unknown>): JsonSchema {
  return mapValues(schema, (held, keyword) => (typeof held === 'object' ? mapHeld(held, keyword, change) : held));
}

function mapHeld(held: unknown, keyword: string, change: Visitor<unknown>): unknown {
  const visit = (child: unknown, name?: string): unknown => (isRecord(child) ? change(child, keyword, name) : child);
  if (HOLDS_SCHEMAS.test(keyword)) return Array.isArray(held) ? held.map((child) => visit(child)) : visit(held);
  return HOLDS_NAMED_SCHEMAS.test(keyword) && isRecord(held) ? mapValues(held, visit) : held;
}

export function forEachSubschema(schema: JsonSchema, visit: Visitor<void>): void {
  for (const keyword of Object.keys(schema)) {
    const held = schema[keyword];
    if (typeof held === 'object') mapHeld(held, keyword, visit);
  }
}

/** Whether a schema or any of its subschemas has a keyword. */
export function hasKeyword(schema: JsonSchema, keyword: string): boolean {
  return someSchema(schema, (each) => keyword in each);
}

function someSchema(schema: JsonSchema, test: (each: JsonSchema) => boolean): boolean {
  let found = test(schema);
  forEachSubschema(schema, (child) => {
    found ||= someSchema(child, test);
  });
  return found;
}

/** A copy of a schema in which no subschema has a keyword. */
export function withoutKeyword(schema: JsonSchema, keyword: string): JsonSchema {
  const { [keyword]: _, ...rest } = schema;
  return mapSubschemas(rest, (child) => withoutKeyword(child, keyword));
}

/** Whether a keyword is null, a flag as in draft-04 and before, or a pattern in the syntax of another language. */
function isUnreadable(keyword: string, held: unknown): boolean {
  if (typeof held === 'boolean') return /^(required|exclusiveM(in|ax)imum)$/.test(keyword);
  if (keyword === 'pattern' && typeof held === 'string') return toUnicodePattern(held) === undefined;
  return held === null && keyword !== 'const';
}

/**
 * Prepares a schema for the removal of rules. `not`, `if`, `oneOf` and `maxContains` can refuse more when their
 * subschema takes more, so each is relaxed if `losesRule` holds for a subschema.
 */
export function withoutNegations(schema: JsonSchema, losesRule: (child: JsonSchema) => boolean): JsonSchema {
  const copy = mapSubschemas(schema, (child) => withoutNegations(child, losesRule));
  const widens = (keyword: string): boolean => [schema[keyword]].flat().filter(isRecord).some(losesRule);
  const replaceWithUnion = (keywords: string[], anyOf: unknown): void => {
    for (const keyword of keywords) delete copy[keyword];
    Object.assign(copy, copy.anyOf ? { allOf: [...listOf(copy.allOf), { anyOf }] } : { anyOf });
  };
  if (widens('not')) delete copy.not;
  if (widens('contains')) delete copy.maxContains;
  if (widens('oneOf')) replaceWithUnion(['oneOf'], copy.oneOf);
  if (widens('if')) replaceWithUnion(['if', 'then', 'else'], [{ allOf: [copy.if, copy.then ?? {}] }, copy.else ?? {}]);
  return copy;
}

/**
 * A copy of a peer's schema without keywords that cannot be read, and with `{}` where `[]` stands for an object.
 * Neither their removal nor a later one of `format` makes it refuse more.
 */
export function withoutUnreadableKeywords(root: JsonSchema): JsonSchema {
  const isIgnored = (keyword: string, held: unknown): boolean => keyword === 'format' || isUnreadable(keyword, held);
  if (!hasKeywordWhere(root, isIgnored)) return readable(root);
  // A reference may lead to an ignored keyword.
  const mayBeIgnored = (keyword: string, held: unknown): boolean => keyword === '$ref' || isIgnored(keyword, held);
  return readable(withoutNegations(root, (child) => hasKeywordWhere(child, mayBeIgnored)));
}

function hasKeywordWhere(schema: JsonSchema, test: (keyword: string, held: unknown) => boolean): boolean {
  return someSchema(schema, (each) => Object.entries(each).some(([keyword, held]) => test(keyword, held)));
}

function readable(schema: JsonSchema): JsonSchema {
  const asObject = (held: unknown): unknown => (Array.isArray(held) && held.length === 0 ? {} : held);
  const given = Object.entries(schema).filter(([keyword, held]) => !isUnreadable(keyword, held));
  const repaired = mapValues(Object.fromEntries(given), (held, keyword) => {
    if (HOLDS_NAMED_SCHEMAS.test(keyword)) return isRecord(held) ? mapValues(held, asObject) : asObject(held);
    return keyword === 'items' || keyword === 'additionalProperties' ? asObject(held) : held;
  });
  return mapSubschemas(repaired, readable);
}

/** A tuple in the spelling of draft 2020-12. */
export function withPrefixItems(schema: JsonSchema): JsonSchema {
  if (!Array.isArray(schema.items)) return schema;
  const { items, additionalItems, ...rest } = schema;
  return { ...rest, prefixItems: items, ...(additionalItems !== undefined && { items: additionalItems }) };
}
