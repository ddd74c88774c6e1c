import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { type } from 'arktype';
import * as v from 'valibot';
import { describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import * as mini from 'zod/mini';
import { z as z3 } from 'zod3';
import { z as early4 } from 'zod3/v4';
import { USES_BEFORE_COMPILING } from '../../src/core/once.js';
import {
  completable,
  describeIssues,
  fromJsonSchema,
  prepareSchema,
  toElicitationSchema,
} from '../../src/schema/index.js';

const json = { type: 'object', properties: { n: { type: 'number', description: 'Count' } }, required: ['n'] };
const valibot = v.object({ n: v.pipe(v.number(), v.check(Number.isFinite), v.description('Count')) });
const kinds = {
  'Zod 4': z.object({ n: z.number().describe('Count') }),
  'Zod 4 shape': { n: z.number().describe('Count') },
  'Zod mini': mini.object({ n: mini.number().check(mini.describe('Count')) }),
  'an early Zod 4': early4.object({ n: early4.number().describe('Count') }),
  'an early Zod 4 shape': { n: early4.number().describe('Count') },
  'Zod 3': z3.object({ n: z3.number().describe('Count') }),
  'Zod 3 shape': { n: z3.number().describe('Count') },
  Valibot: valibot,
  'wrapped Valibot': toStandardJsonSchema(valibot),
  ArkType: type({ n: type('number').describe('Count') }),
  'JSON Schema': json,
  fromJsonSchema: fromJsonSchema(json),
};

describe.each(Object.entries(kinds))('%s', (_, schema) => {
  test('publishes, validates and repairs', async () => {
    const prepared = prepareSchema(schema);
    expect(prepareSchema(schema)).toBe(prepared);
    expect(await prepared.toJson('input')).toMatchObject(json);
    expect(await prepared.validateLeniently({ n: '7' })).toEqual({ value: { n: 7 }, repaired: { n: 7 } });
    expect(describeIssues((await prepared.validateLeniently({ n: 'x' })).issues)).toMatch(/^n: .*(number|Count)/);
  });

  test('is synchronous and gives the same verdicts once hot', async () => {
    const prepared = prepareSchema(schema);
    const failure = describeIssues((await prepared.validate({})).issues);
    for (let n = 0; n < USES_BEFORE_COMPILING; n++) expect(prepared.validate({ n }).value).toEqual({ n });
    await vi.dynamicImportSettled();
    expect(prepared.validate({ n: 1 }).value).toEqual({ n: 1 });
    expect(describeIssues(prepared.validate({}).issues)).toBe(failure);
  });
});

test('a new shape with the same members is the same schema, and one with other names is not', () => {
  const id = z.string();
  expect(prepareSchema({ id })).toBe(prepareSchema({ id }));
  expect(prepareSchema({ key: id }).validate({ key: 'a', id: 'b' })).toEqual({ value: { key: 'a' } });
  expect(prepareSchema({}).toJson('input')).toMatchObject({ type: 'object', properties: {} });
  expect(() => prepareSchema({ id, other: z3.string() })).toThrow('"other"');
  expect(() => prepareSchema({ id, other: 'string' })).toThrow('"other"');
});

test.each([z, z3])('an asynchronous refinement runs once for each call', async (zod) => {
  let calls = 0;
  const prepared = prepareSchema({ n: zod.number().refine((n) => Promise.resolve(++calls && n % 2 === 0), 'odd') });
  for (let n = 0; n < USES_BEFORE_COMPILING + 50; n++) {
    if (n === USES_BEFORE_COMPILING) await vi.dynamicImportSettled();
    expect(Boolean((await prepared.validate({ n })).issues)).toBe(n % 2 === 1);
  }
  expect(calls).toBe(USES_BEFORE_COMPILING + 50);
});

describe('publishing', () => {
  const publish = async (schema) => prepareSchema(schema).toJson('input');

  test.each([
    z.object({ trip: z.object({ stops: z.array(z.bigint()) }) }),
    v.object({ trip: v.object({ stops: v.array(v.bigint()) }) }),
  ])('names the field that JSON cannot carry', async (schema) => {
    await expect(publish(schema)).rejects.toThrow('"trip.stops[]"');
  });

  test.each([v.set(v.optional(v.string())), v.map(v.string(), v.optional(v.string()))])(
    'a Valibot $type of optional values is not taken for a record',
    async (tags) => {
      await expect(publish(v.object({ tags }))).rejects.toThrow('"tags"');
    },
  );

  test('a coerced date is text', async () => {
    expect((await publish({ at: z.coerce.date() })).properties.at).toEqual({ type: 'string', format: 'date-time' });
  });

  test('unions and refined objects have an object root, and other roots are refused', async () => {
    const union = await publish(z.union([z.object({ a: z.string() }), z.object({ b: z.number() })]));
    expect(union).toMatchObject({ $schema: expect.stringContaining('2020-12'), type: 'object' });
    expect(union.properties).toEqual({ a: { type: 'string' }, b: { type: 'number' } });
    expect(await publish(z3.object({ a: z3.string() }).refine(Boolean))).toMatchObject({ required: ['a'] });
    await expect(publish(z.string())).rejects.toThrow('must describe an object');
  });

  test('references are inlined unless they recur', async () => {
    const colour = z.enum(['red', 'blue']).meta({ id: 'Colour' });
    const tree = z.object({ colour, children: z.lazy(() => z.array(tree)) }).meta({ id: 'Tree' });
    const published = await publish({ ink: colour.describe('Ink'), tree });
    expect(published.properties.ink).toEqual({ type: 'string', enum: ['red', 'blue'], description: 'Ink' });
    expect(Object.keys(published.$defs)).toEqual(['Tree']);
    expect(published.$defs.Tree.properties.colour.enum).toEqual(['red', 'blue']);
    expect(await publish(tree)).toMatchObject({ type: 'object', required: ['colour', 'children'] });
  });

  test('inlining stops at its budget, and leaves no dangling reference', async () => {
    let level = z.string();
    for (let depth = 0; depth < 16; depth++) level = z.object({ a: level, b: level }).meta({ id: `Level${depth}` });
    const published = await publish(level);
    expect(JSON.stringify(published).length).toBeLessThan(100_000);
    expect(describeIssues((await prepareSchema(published).validate({})).issues)).toContain('required');
  });

  test('plain JSON Schema goes out as it came', async () => {
    const schema = { type: 'object', properties: { a: { $ref: '#/$defs/a' } }, $defs: { a: { type: 'string' } } };
    expect(await publish(schema)).toBe(schema);
  });

  test('Zod 3 tuples and reused parts are written in draft 2020-12', async () => {
    const point = z3.object({ x: z3.number() });
    const { properties } = await publish({ line: z3.tuple([point]).rest(z3.string()), origin: point });
    expect(properties.line).toMatchObject({
      prefixItems: [properties.origin],
      items: { anyOf: [properties.origin, { type: 'string' }] },
    });
    expect(properties.origin.required).toEqual(['x']);
  });
});

test.each([z, z3])('a completable field is found under its wrappers, and its schema can be reused', (zod) => {
  const [first, second, text] = [() => ['a'], () => ['b'], zod.string()];
  const shape = { a: completable(text, first).describe('A').optional(), b: completable(text, second).min(1), c: text };
  for (const prepared of [prepareSchema(shape), prepareSchema(zod.object(shape).refine(Boolean))]) {
    expect(['a', 'b', 'c'].map((field) => prepared.completer(field))).toEqual([first, second, undefined]);
  }
  expect(prepareSchema({ text }).hasCompleters).toBe(false);
});

test('a report of issues is bounded, and explains a failed union', () => {
  const { issues } = z.array(z.number()).safeParse(Array(500).fill('x')).error;
  expect(describeIssues(issues)).toMatch(/^0: .*19: [^;]*; and 480 more$/);
  expect(describeIssues([{ message: 'm'.repeat(1e5), path: ['p'.repeat(1e5)] }]).length).toBeLessThan(500);
  expect(describeIssues(z.union([z.string(), z.object({})]).safeParse(1).error.issues)).toMatch(/string.*or.*object/);
});

test('a form keeps only what elicitation allows', () => {
  const form = prepareSchema({
    email: z.email().describe('Address'),
    id: z.uuid().nullable().optional(),
    seats: z.int().positive().max(9).default(2),
    size: z.union([z.literal('s').meta({ title: 'Small' }), z.literal('l')]),
    extras: z.array(z.enum(['wifi', 'meal'])).max(2),
  });
  expect(toElicitationSchema(form)).toEqual({
    type: 'object',
    properties: {
      email: { type: 'string', format: 'email', description: 'Address' },
      id: { type: 'string' },
      seats: { type: 'integer', minimum: 1, maximum: 9, default: 2 },
      size: {
        type: 'string',
        oneOf: [
          { const: 's', title: 'Small' },
          { const: 'l', title: 'l' },
        ],
      },
      extras: { type: 'array', maxItems: 2, items: { type: 'string', enum: ['wifi', 'meal'] } },
    },
    required: ['email', 'size', 'extras'],
  });
  expect(() => toElicitationSchema(prepareSchema({ home: z.object({}) }))).toThrow('"home"');
});
