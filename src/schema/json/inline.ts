import { memoize } from '../../util/memo.js';
import { isRecord } from '../../util/record.js';
import type { JsonSchema } from '../types.js';
import { resolvePointer } from './pointers.js';
import { forEachSubschema, mapSubschemas } from './walk.js';

/** How many characters inlining may copy. Nested references grow exponentially, and a model reads the result. */
const BUDGET = 64_000;

/** Replaces references by what they point at, for the hosts that follow none. Recursive ones stay, as do any over budget. */
export function inlineReferences(root: JsonSchema): JsonSchema {
  if (!JSON.stringify(root).includes('"$ref"')) return root;
  const isRecursive = memoize((target: JsonSchema) => reachableFrom(target, root).has(target));
  const kept = new Map<string, unknown>();
  let budget = BUDGET;

  function inline(schema: JsonSchema): JsonSchema {
    const { $defs, ...own } = schema;
    const copy = mapSubschemas(schema === root ? own : schema, inline);
    const { $ref, ...siblings } = copy;
    const target = resolvePointer(root, $ref);
    if (isRecord(target) && budget > 0 && (schema === root || !isRecursive(target))) {
      budget -= JSON.stringify(target).length;
      return merge(inline(target), siblings);
    }
    const name = /^#\/\$defs\/([^/]+)/.exec(String($ref))?.[0];
    if (name) kept.set(name, resolvePointer(root, name));
    return copy;
  }

  const result = inline(root);
  // Inlining a kept definition may keep further ones, and a Map's iterator visits those too.
  const inlined = new Map<unknown, unknown>();
  for (const definition of kept.values())
    inlined.set(definition, isRecord(definition) ? inline(definition) : definition);
  const definitions = Object.entries(root.$defs ?? {}).filter(([, definition]) => inlined.has(definition));
  if (definitions.length === 0) return result;
  return { ...result, $defs: Object.fromEntries(definitions.map(([name, original]) => [name, inlined.get(original)])) };
}

/** Every subschema that validating against `start` can lead to. */
function reachableFrom(start: JsonSchema, root: JsonSchema): Set<JsonSchema> {
  const reached = new Set<JsonSchema>();
  const addNext = (schema: JsonSchema): void => {
    const target = resolvePointer(root, schema.$ref);
    if (isRecord(target)) reached.add(target);
    forEachSubschema(schema, (child, keyword) => keyword === '$defs' || reached.add(child));
  };
  addNext(start);
  for (const schema of reached) addNext(schema);
  return reached;
}

const ANNOTATIONS = /^(title|description|default|examples|deprecated|readOnly|writeOnly)$/;

/** Merges a reference's target with its sibling keywords. Both apply, so a clash beyond annotations needs `allOf`. */
function merge({ id, $id, ...target }: JsonSchema, siblings: JsonSchema): JsonSchema {
  const clashes = Object.keys(siblings).some(
    (key) => key in target && !ANNOTATIONS.test(key) && JSON.stringify(target[key]) !== JSON.stringify(siblings[key]),
  );
  return clashes ? { allOf: [target, siblings] } : { ...target, ...siblings };
}
