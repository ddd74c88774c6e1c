import { describesObject } from '../../protocol/translate.js';
import { OPTIONAL_ENTRIES, PREPROCESSED } from '../absent.js';
import { WANTS_DATE } from '../dates.js';
import { inlineReferences } from '../json/inline.js';
import { DRAFT_2020_12 } from '../json/keywords.js';
import { forEachSubschema, hasKeyword, withoutKeyword, withoutNegations } from '../json/walk.js';
import type { JsonSchema, Side } from '../types.js';
import { flattenRoot, mayBeObject } from './flatten.js';
import { hoistReferences } from './hoist.js';
import { portable, withPlainPatterns } from './portable.js';
import { MAY_BE_UNDEFINED, relaxOutput, withBigIntsAsIntegers } from './relax.js';

/** Marks a type that JSON lacks. Unlike a library's error, it lets repair go on and publishing name the field. */
export const INEXPRESSIBLE = 'x-inexpressible';

/** The keywords that converters leave for later steps. */
const HINTS = [WANTS_DATE, MAY_BE_UNDEFINED, OPTIONAL_ENTRIES, PREPROCESSED];

/** Makes a converter's output fit to publish. */
export function publishable(converted: JsonSchema, io: Side): JsonSchema {
  const inlined = inlineReferences(hoistReferences(io === 'input' ? converted : withBigIntsAsIntegers(converted)));
  assertExpressible(inlined, '');
  const widenable = withoutNegations(inlined, (child) => mayBeWidened(child, io));
  const relaxed = io === 'input' ? widenable : relaxOutput(widenable);
  const json = { $schema: DRAFT_2020_12, ...portable(HINTS.reduce(withoutKeyword, relaxed)) };
  if (io === 'input') return flattenRoot(withObjectRoot(withPlainPatterns(json)));
  // A union of objects says `type: 'object'` too, which older revisions require of an output schema.
  return describesObject(json) ? withObjectRoot(json) : json;
}

/** Whether the published form of a subschema may take more than the subschema does. */
function mayBeWidened(schema: JsonSchema, io: Side): boolean {
  if (hasKeyword(schema, '$ref')) return true;
  const published = portable(io === 'input' ? withPlainPatterns(schema) : relaxOutput(schema), true);
  return JSON.stringify(published) !== JSON.stringify(schema);
}

function assertExpressible(schema: JsonSchema, path: string): void {
  const cause = schema[INEXPRESSIBLE] ?? /^(bigint|symbol|function|constructor)$/.exec(String(schema.type))?.[0];
  if (cause) {
    const place = path ? `Field "${path}"` : 'The schema';
    throw new TypeError(`${place} has a type that JSON cannot carry: ${cause}`);
  }
  forEachSubschema(schema, (child, keyword, name) => {
    if (name !== undefined) assertExpressible(child, path ? `${path}.${name}` : name);
    else assertExpressible(child, /items$/i.test(keyword) ? `${path}[]` : path);
  });
}

/** Sets `type: 'object'` at the root, since hosts refuse a whole list in which one input schema lacks it. */
export function withObjectRoot(schema: JsonSchema): JsonSchema {
  if (schema.type === 'object') return schema;
  if (!mayBeObject(schema)) throw new TypeError('An input schema must describe an object, with one field per argument');
  return { ...schema, type: 'object' };
}

/** Runs a library's converter. It calls the author's defaults and lazy schemas, whose errors must not reach a client. */
export function converting<T>(convert: () => T): T {
  try {
    return convert();
  } catch (cause) {
    if (Object(cause).name === 'ToJsonSchemaError') throw cause; // ArkType's, which names the type.
    throw new TypeError('The schema could not be converted to JSON Schema', { cause });
  }
}
