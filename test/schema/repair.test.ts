import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import * as z from 'zod';
import { describeIssues, prepareSchema } from '../../src/schema/index.js';
import { loadDescribing } from '../../src/schema/prepared.js';
import { seeded } from '../support/property.js';

beforeAll(async () => void (await loadDescribing()));

const repairField = (schema, text) => prepareSchema({ field: schema }).repair({ field: text }).field;

test.each([
  [z.number(), '-1.50', -1.5],
  [z.number(), '1e3', 1000],
  [z.boolean(), 'false', false],
  [z.number().nullable(), 'null', null],
  [z.literal([1, 2]), '2', 2],
  [z.union([z.number(), z.literal('auto')]), '7', 7],
  [z.array(z.number()), '[1, "2"]', [1, 2]],
  [z.tuple([z.string(), z.number()]), ['1', '2'], ['1', 2]],
  [z.record(z.string(), z.boolean()), '{"a": "true"}', { a: true }],
])('case %# is repaired', (schema, text, value) => {
  expect(repairField(schema, text)).toEqual(value);
});

test.each([
  ...['1e400', '1e-400', '9007199254740993', '0.12345678901234567890', '007', '', '0x10', 'true'].map((text) => [
    z.number(),
    text,
  ]),
  [z.string().min(9), '01234'],
  [z.string().nullable(), 'null'],
  [z.union([z.number(), z.string()]), '7'],
  [z.boolean(), '1'],
  [z.array(z.number()), '[9007199254740993]'],
  [z.record(z.string(), z.number()), '{"a":1,"a":2}'],
  [z.array(z.unknown()), '['.repeat(200) + ']'.repeat(200)],
])('case %# stays as it came', (schema, text) => {
  expect(repairField(schema, text)).toBe(text);
});

test('a discriminator picks the branch that guides repair', () => {
  const prepared = prepareSchema(
    z.discriminatedUnion('by', [
      z.object({ by: z.literal('id'), key: z.number() }),
      z.object({ by: z.literal('name'), key: z.string() }),
    ]),
  );
  expect(prepared.repair({ by: 'id', key: '7' }).key).toBe(7);
  expect(prepared.repair({ by: 'name', key: '7' }).key).toBe('7');
});

test('after a repair, the issues name only what is still wrong', () => {
  const { issues } = prepareSchema({ n: z.number().max(5), on: z.boolean() }).validateLeniently({ n: '7', on: 'true' });
  expect(describeIssues(issues)).toMatch(/^n: Too big[^;]*$/);
});

test('a recursive union is repaired at depth', () => {
  const node = z.lazy(() => z.union([z.number(), z.array(node), z.array(node).max(1), z.object({ next: node })]));
  const nest = (leaf) => Array.from({ length: 100 }).reduce((inner) => [inner], leaf);
  expect(repairField(node, nest('1'))).toEqual(nest(1));
});

test('a key named __proto__ stays a key', () => {
  const repaired = repairField(z.record(z.string(), z.object({ n: z.number() })), '{"__proto__":{"n":"1"}}');
  expect(JSON.stringify(repaired)).toBe('{"__proto__":{"n":1}}');
});

const prepared = prepareSchema({ n: z.number(), on: z.boolean(), text: z.string(), list: z.array(z.string()) });

test('values sent as text come back exactly, and the input is untouched', () => {
  const n = fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0);
  const values = fc.record({ n, on: fc.boolean(), text: fc.json(), list: fc.array(fc.string()) });
  const property = fc.property(values, (value) => {
    const sent = Object.freeze({
      n: `${value.n}`,
      on: `${value.on}`,
      text: value.text,
      list: JSON.stringify(value.list),
    });
    expect(prepared.validateLeniently(sent).value).toEqual({ ...value });
  });
  fc.assert(property, seeded());
});

test('an integer is repaired only if it keeps every digit', () => {
  const property = fc.property(fc.bigInt(-(10n ** 19n), 10n ** 19n), (integer) => {
    expect(String(prepared.repair({ n: `${integer}` }).n)).toBe(`${integer}`);
  });
  fc.assert(property, seeded());
});

test('any value gets a verdict, and repairing twice changes nothing more', async () => {
  const field = fc.oneof(fc.jsonValue(), fc.json());
  const property = fc.asyncProperty(
    fc.oneof(field, fc.dictionary(fc.constantFrom('n', 'on', 'list'), field)),
    async (value) => {
      const repaired = prepared.repair(value);
      expect(prepared.repair(repaired)).toBe(repaired);
      expect((await prepared.validateLeniently(value)).issues.length).toBeGreaterThan(0);
    },
  );
  await fc.assert(property, seeded());
});
