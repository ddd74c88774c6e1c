import { orUndefined } from '../../util/maybe-promise.js';
import { isRecord, kindOf } from '../../util/record.js';
import { OPTIONAL_ENTRIES, PREPROCESSED } from '../absent.js';
import { WANTS_DATE } from '../dates.js';
import { declares, resolvePointer, subschemaAt } from '../json/pointers.js';
import { References } from '../json/references.js';
import { listOf } from '../json/walk.js';
import type { JsonSchema } from '../types.js';
import { admits, admitsSpelling, choicesOf, fitTests, hasEntries, propertyNamesOf, type Test } from './fit.js';
import { type KeyMatcher, keyMatcher } from './key-patterns.js';

/** What a schema expects at one place in a value: a subschema, all of several expectations, or any of them. */
type Expectation = boolean | { own: JsonSchema } | { mode: 'all' | 'any'; parts: Expectation[] };

const NULL: Expectation = { own: { type: 'null' } };

const MAX_KEPT_GUIDES = 10_000;
/** The most cache entries that are kept from one value for the next. A recursive schema has endless guides. */
const MAX_REUSED_ENTRIES = 200;

const REFERENCE_KEYWORDS = ['$ref', '$dynamicRef', '$recursiveRef'];

/** What the guides below one root share. */
interface Shared {
  expectationOf(schema: unknown): Expectation;
  matchKey: KeyMatcher;
  guides: Map<Expectation, Guide>;
  cacheEntries: number;
}

/** Tells repair what a schema accepts at one place in a value. It caches, since a list's items all ask the same. */
export class Guide {
  readonly #expected: Expectation;
  readonly #shared: Shared;
  readonly #schemas: JsonSchema[];
  readonly #withKeyPatterns: JsonSchema[];
  readonly #tupleLength: number;
  readonly #hasChoices: boolean;
  readonly #takenKinds = new Map<string, boolean>();
  readonly #narrowed = new Map<string, Guide>();
  readonly #members = new Map<string | number | undefined, Guide>();
  readonly #membersByMatches = new Map<string, Guide>();
  readonly #absences = new Map<string, boolean>();
  #declared?: Set<string>;

  /** Returns a function that lends out the root guide for the work on one value. */
  static of(schema: JsonSchema): <T>(work: (root: Guide) => T) => T {
    const expectationOf = expectationsIn(schema);
    let reused: Guide | undefined;
    return (work) => {
      const matchKey = keyMatcher();
      const root =
        reused ?? new Guide(expectationOf(schema), { expectationOf, matchKey, guides: new Map(), cacheEntries: 0 });
      root.#shared.matchKey = matchKey;
      const result = work(root);
      reused = root.#shared.cacheEntries <= MAX_REUSED_ENTRIES ? root : undefined;
      return result;
    };
  }

  private constructor(expected: Expectation, shared: Shared) {
    this.#expected = expected;
    this.#shared = shared;
    this.#schemas = schemasIn(expected);
    this.#withKeyPatterns = this.#schemas.filter((each) => isRecord(each.patternProperties));
    this.#hasChoices = this.#schemas.some(choicesOf);
    this.#tupleLength = Math.max(0, ...this.#schemas.map((each) => listOf(each.prefixItems ?? each.items).length));
  }

  /** Whether the schema accepts anything here, or nothing, so that there is nothing to repair. */
  get isSilent(): boolean {
    return this.#schemas.length === 0;
  }

  get wantsDate(): boolean {
    return this.#schemas.some((schema) => WANTS_DATE in schema);
  }

  get isPreprocessed(): boolean {
    return this.#schemas.some((schema) => PREPROCESSED in schema);
  }

  /** Whether the schema lists null among its types or choices. One that only says nothing of null does not. */
  get isNullable(): boolean {
    return this.#schemas.some((schema) => (schema.type || choicesOf(schema)) && admits(schema, null));
  }

  takes(value: unknown): boolean {
    const expected = this.#expected;
    if (typeof expected === 'object' && 'own' in expected) return admits(expected.own, value);
    // Only the value's kind matters, unless it is text that a branch may list among its choices.
    const kind = kindOf(value);
    const takes = this.#takenKinds.get(kind) ?? holds(expected, (schema) => admits(schema, value));
    if (kind !== 'string' || !this.#hasChoices) this.#takenKinds.set(kind, takes);
    return takes;
  }

  /** This guide without the branches of a union that a list or object rules out. */
  narrow(value: object): Guide {
    if (this.#schemas.length <= 1) return this;
    const tests = fitTests(value);
    let fit = '';
    for (const schema of this.#schemas) fit += tests.findIndex((test) => !test(schema)) + 1;
    return this.#narrowed.get(fit) ?? this.#keep(this.#narrowed, fit, narrow(this.#expected, tests));
  }

  member(key: string | number): Guide {
    const slot = typeof key === 'number' ? Math.min(key, this.#tupleLength) : this.declares(key) ? key : undefined;
    if (slot !== undefined || this.#withKeyPatterns.length === 0) return this.#memberIn(this.#members, slot, key);
    const matches = this.#withKeyPatterns.map((schema) => this.#shared.matchKey(schema, key as string));
    return this.#memberIn(this.#membersByMatches, matches.join(' '), key);
  }

  /** Whether a property is optional, and its schema rules out this spelling. Objects that lack it are ignored. */
  isAbsent(key: string, spelling: string | null): boolean {
    if (!this.declares(key)) return false;
    const slot = spelling === null ? `:${key}` : `${spelling}:${key}`;
    const fits = (expected: Expectation): boolean =>
      holds(descend(expected, key, this.#shared), (each) => admitsSpelling(each, spelling));
    const isTakenBy = (own: JsonSchema): boolean =>
      (declares(own, key) || (hasEntries(own) && fits(this.#expected))) && fits({ own });
    const isAbsent = this.#absences.get(slot) ?? (this.isOptional(key) && !this.#schemas.some(isTakenBy));
    this.#absences.set(slot, isAbsent);
    return isAbsent;
  }

  /** Whether a key that the schema does not name is an optional entry, whose schema rules out this spelling. */
  isAbsentEntry(key: string, spelling: string | null): boolean {
    if (!this.#schemas.some((schema) => OPTIONAL_ENTRIES in schema)) return false;
    return !holds(this.member(key).#expected, (each) => admitsSpelling(each, spelling));
  }

  /** Whether a null at this place of a tuple stands for an optional item that is not given. */
  isAbsentItem(index: number): boolean {
    const isOptional = holds(this.#expected, ({ minItems }) => !(Number(minItems) > index));
    return index < this.#tupleLength && isOptional && !this.member(index).takes(null);
  }

  /** Whether the schema names a property and does not require it. */
  isOptional(key: string): boolean {
    return this.declares(key) && holds(this.#expected, ({ required }) => !listOf(required).includes(key));
  }

  declares(key: string): boolean {
    this.#declared ??= new Set(this.#schemas.flatMap(propertyNamesOf));
    return this.#declared.has(key);
  }

  #memberIn<Slot>(known: Map<Slot, Guide>, slot: Slot, key: string | number): Guide {
    return known.get(slot) ?? this.#keep(known, slot, descend(this.#expected, key, this.#shared));
  }

  #keep<Key>(known: Map<Key, Guide>, key: Key, expected: Expectation): Guide {
    const { guides } = this.#shared;
    const guide = guides.get(expected) ?? new Guide(expected, this.#shared);
    if (guides.size < MAX_KEPT_GUIDES) {
      guides.set(expected, guide);
      known.set(key, guide);
      this.#shared.cacheEntries++;
    }
    return guide;
  }
}

/** Returns the function that turns a subschema of a JSON Schema into its expectation. */
function expectationsIn(root: JsonSchema): Shared['expectationOf'] {
  const expectations = new Map<unknown, Expectation>();
  const references = orUndefined(() => new References(root));

  function targetOf(schema: JsonSchema, keyword: string): unknown {
    // A converter's pointer starts at the root, even below an `$id` that the author gave.
    return orUndefined(() => references?.resolve(schema, keyword)) ?? resolvePointer(root, schema[keyword]);
  }

  /** Gives a record whose keys come from a list a property for each of them. */
  function withListedKeys(schema: JsonSchema): JsonSchema {
    const keys = schemasIn(expectationOf(schema.propertyNames)).flatMap((each) => [...(choicesOf(each)?.texts ?? [])]);
    if (keys.length === 0) return schema;
    return { ...schema, properties: Object.fromEntries(keys.map((key) => [key, subschemaAt(schema, key as string)])) };
  }

  function expectationOf(schema: unknown): Expectation {
    if (!isRecord(schema)) return schema !== false;
    const known = expectations.get(schema);
    if (known !== undefined) return known;
    expectations.set(schema, true); // A reference that loops without descending adds nothing.
    const targets = REFERENCE_KEYWORDS.filter((keyword) => keyword in schema).map((each) => targetOf(schema, each));
    const unions = [schema.anyOf, schema.oneOf].filter(Array.isArray);
    const stated = combine('all', [
      { own: withListedKeys(schema) },
      ...[...targets, ...listOf(schema.allOf)].map(expectationOf),
      ...unions.map((branches) => combine('any', branches.map(expectationOf))),
    ]);
    const expectation = schema.nullable === true ? combine('any', [stated, NULL]) : stated;
    expectations.set(schema, expectation);
    return expectation;
  }

  return expectationOf;
}

/** Returns the expectation for one item or property of a list or object. */
function descend(expected: Expectation, key: string | number, shared: Shared): Expectation {
  if (typeof expected === 'boolean') return expected;
  if ('own' in expected) return combine('all', subschemasAt(expected.own, key, shared).map(shared.expectationOf));
  const children = expected.parts.map((part) => descend(part, key, shared));
  return combine(expected.mode, children);
}

function subschemasAt(schema: JsonSchema, key: string | number, { matchKey }: Shared): unknown[] {
  const { patternProperties, additionalProperties } = schema;
  if (typeof key === 'number' || declares(schema, key) || !isRecord(patternProperties))
    return [subschemaAt(schema, key)];
  const matches = matchKey(schema, key);
  if (!matches) return [];
  return matches.includes(true)
    ? Object.values(patternProperties).filter((_, at) => matches[at])
    : [additionalProperties];
}

/** Drops the branches of a union that a value rules out. Only its type may rule them all out. */
function narrow(expected: Expectation, tests: Test[]): Expectation {
  if (typeof expected === 'boolean' || 'own' in expected) return expected;
  const parts = expected.mode === 'all' ? expected.parts : fittingBranches(expected.parts, tests);
  const narrowed = parts.map((part) => narrow(part, tests));
  return combine(expected.mode, narrowed);
}

function fittingBranches(branches: Expectation[], tests: Test[]): Expectation[] {
  let fitting = branches;
  for (let count = 1; count <= tests.length; count++) {
    const passes: Test = (schema) => tests.slice(0, count).every((test) => test(schema));
    const passing = fitting.filter((branch) => holds(branch, passes));
    if (passing.length === 0 && count > 1) break;
    fitting = passing;
  }
  return fitting;
}

/** Joins expectations, without the repeats and trivial parts that would pile up in a recursive schema. */
function combine(mode: 'all' | 'any', parts: Expectation[]): Expectation {
  if (parts.length === 1) return parts[0] as Expectation;
  const neutral = mode === 'all';
  if (parts.includes(!neutral)) return !neutral;
  const flat = parts.flatMap((part) =>
    typeof part === 'object' && 'mode' in part && part.mode === mode ? part.parts : part,
  );
  const distinct = [...new Set(flat)].filter((part) => part !== neutral);
  return distinct.length > 1 ? { mode, parts: distinct } : (distinct[0] ?? neutral);
}

function holds(expected: Expectation, test: Test): boolean {
  if (typeof expected === 'boolean') return expected;
  if ('own' in expected) return test(expected.own);
  if (expected.mode === 'all') return expected.parts.every((each) => holds(each, test));
  return expected.parts.some((branch) => holds(branch, test));
}

/** Every subschema that an expectation is made of. */
function schemasIn(expected: Expectation): JsonSchema[] {
  if (typeof expected === 'boolean') return [];
  return 'own' in expected ? [expected.own] : expected.parts.flatMap(schemasIn);
}
