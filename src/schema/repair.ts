import { LIMITS } from '../protocol/limits.js';
import { isRecord } from '../protocol/record.js';
import { listOf, mapValues, resolvePointer } from './json/walk.js';
import { parseLosslessly } from './lossless.js';
import type { JsonSchema } from './types.js';

/** What a schema expects at one place in a value: a subschema, all of several expectations, or any of them. */
type Expectation = boolean | { own: JsonSchema } | { all: Expectation[] } | { any: Expectation[] };

/**
 * Builds the repair for a schema. It turns text into the number, boolean, null, list or object that the text spells,
 * wherever the schema refuses that text and takes such a value. With nothing to repair it returns its argument.
 */
export function repairerFor(root: JsonSchema): (value: unknown) => unknown {
  const expectations = new Map<unknown, Expectation>();

  function expectationOf(schema: unknown): Expectation {
    if (!isRecord(schema)) return schema !== false;
    const known = expectations.get(schema);
    if (known !== undefined) return known;
    expectations.set(schema, true); // A reference that loops without descending adds nothing.
    const unions = [schema.anyOf, schema.oneOf].filter(Array.isArray);
    const expectation = combine('all', [
      { own: schema },
      expectationOf(resolvePointer(root, schema.$ref)),
      ...listOf(schema.allOf).map(expectationOf),
      ...unions.map((branches) => combine('any', branches.map(expectationOf))),
    ]);
    expectations.set(schema, expectation);
    return expectation;
  }

  /** Drops the branches of a union that an object's keys or discriminator rule out, unless that drops them all. */
  function narrow(expected: Expectation, value: object): Expectation {
    if (typeof expected === 'boolean' || 'own' in expected) return expected;
    if ('all' in expected) return { all: expected.all.map((each) => narrow(each, value)) };
    const ofType = expected.any.filter((branch) => holds(branch, (schema) => admits(schema, value)));
    const fitting = ofType.filter((branch) => holds(branch, (schema) => fitsKeys(schema, value)));
    return { any: (fitting.length > 0 ? fitting : ofType).map((branch) => narrow(branch, value)) };
  }

  function descend(expected: Expectation, key: string | number): Expectation {
    if (typeof expected === 'boolean') return expected;
    if ('own' in expected) return expectationOf(subschemaAt(expected.own, key));
    const [mode, parts] = 'all' in expected ? (['all', expected.all] as const) : (['any', expected.any] as const);
    const children = parts.map((part) => descend(part, key));
    return combine(mode, children);
  }

  return (input) => {
    const budget = { values: LIMITS.values };

    function repair(value: unknown, expected: Expectation, depth: number): unknown {
      if (typeof expected === 'boolean') return value;
      if (typeof value === 'string') {
        if (holds(expected, (schema) => admits(schema, value))) return value;
        const parsed = parseLosslessly(value, depth, budget);
        const isMeant = parsed !== undefined && typeof parsed !== 'string';
        return isMeant && holds(expected, (schema) => admits(schema, parsed)) ? repair(parsed, expected, depth) : value;
      }
      if (typeof value !== 'object' || value === null) return value;

      const narrowed = narrow(expected, value);
      let changed = false;
      const repairChild = (child: unknown, key: string | number): unknown => {
        const repaired = repair(child, descend(narrowed, key), depth + 1);
        changed ||= repaired !== child;
        return repaired;
      };
      const copy = Array.isArray(value) ? value.map(repairChild) : mapValues(value, repairChild);
      return changed ? copy : value;
    }

    return repair(input, expectationOf(root), 0);
  };
}

/** Joins expectations, without the repeats and trivial parts that would pile up in a recursive schema. */
function combine(mode: 'all' | 'any', parts: Expectation[]): Expectation {
  const neutral = mode === 'all';
  if (parts.includes(!neutral)) return !neutral;
  const flat = parts.flatMap((part) => (part as Partial<Record<typeof mode, Expectation[]>>)[mode] ?? part);
  const distinct = [...new Set(flat)].filter((part) => part !== neutral);
  if (distinct.length <= 1) return distinct[0] ?? neutral;
  return neutral ? { all: distinct } : { any: distinct };
}

function holds(expected: Expectation, test: (schema: JsonSchema) => boolean): boolean {
  if (typeof expected === 'boolean') return expected;
  if ('own' in expected) return test(expected.own);
  if ('all' in expected) return expected.all.every((each) => holds(each, test));
  return expected.any.some((branch) => holds(branch, test));
}

/** Whether the value is of a kind that the schema takes. Ranges, patterns and children are for validation to judge. */
function admits(schema: JsonSchema, value: unknown): boolean {
  const choices = choicesOf(schema);
  if (choices) return choices.some((choice) => (typeof value === 'string' ? choice === value : isAlike(choice, value)));
  if (schema.type === undefined) return !isRecord(schema.not) || Object.keys(schema.not).length > 0;
  const kind = kindOf(value);
  const matches = (type: unknown): boolean => type === kind || (type === 'integer' && kind === 'number');
  return Array.isArray(schema.type) ? schema.type.some(matches) : matches(schema.type);
}

function choicesOf(schema: JsonSchema): unknown[] | undefined {
  if ('const' in schema) return [schema.const];
  return Array.isArray(schema.enum) ? schema.enum : undefined;
}

function isAlike(a: unknown, b: unknown): boolean {
  return kindOf(a) === kindOf(b);
}

function kindOf(value: unknown): string {
  if (value === null) return 'null';
  return Array.isArray(value) ? 'array' : typeof value;
}

function fitsKeys(schema: JsonSchema, value: object): boolean {
  if (!isRecord(value)) return true;
  if (!listOf(schema.required).every((name) => Object.hasOwn(value, String(name)))) return false;
  return Object.entries(schema.properties ?? {}).every(([name, property]) => {
    const given = value[name];
    const choices = isRecord(property) ? choicesOf(property) : undefined;
    return !choices || given === undefined || choices.some((choice) => choice === given || `${choice}` === given);
  });
}

function subschemaAt(schema: JsonSchema, key: string | number): unknown {
  if (typeof key === 'number') {
    if (Array.isArray(schema.items)) return schema.items[key] ?? schema.additionalItems;
    return listOf(schema.prefixItems)[key] ?? schema.items;
  }
  if (isRecord(schema.properties) && Object.hasOwn(schema.properties, key)) return schema.properties[key];
  // Which pattern a key matches is not worth running untrusted expressions for: such keys stay as they came.
  return schema.patternProperties ? true : schema.additionalProperties;
}
