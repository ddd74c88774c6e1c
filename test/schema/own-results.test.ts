import { type } from 'arktype';
import { McpServer } from 'mcpwire/server';
import T from 'typebox';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { z as z3 } from 'zod3';
import { prepareSchema } from '../../src/schema/index.js';
import {
  bigIntsOfZod,
  type Case,
  expectClientsToTake,
  formatsOfZod,
  structuresOfZod,
  withAcceptedTexts,
} from './own-results.js';
import { callOf, clientOf } from './support.js';

const published = async (schema) => (await prepareSchema(schema).toJson('output')).properties;

describe('clients take every text that a format accepts', () => {
  const actions = `base64 bic creditCard cuid2 decimal digits domain email emoji hexadecimal hexColor ip ipv4 ipv6 isoDate
    isoDateTime isoTime isoTimeSecond isoTimestamp isoWeek jwsCompact ksuid mac nanoid octal rfcEmail slug ulid url uuid`;
  const keywords = `alpha alphanumeric base64 base64.url creditCard date date.iso date.iso.date digits email hex integer ip
    ip.v4 ip.v6 json lower numeric regex semver trim upper url uuid uuid.v4`;

  test.each([
    ['Zod 4', z.object, [...formatsOfZod(z), z.stringFormat('date', /^\d+$/)]],
    ['Zod 3', z3.object, [...formatsOfZod(z3), z3.string().cidr({ version: 'v6' })]],
    [
      'Valibot',
      v.object,
      actions
        .split(/\s+/)
        .map((name) => v.pipe(v.string(), Reflect.get(v, name)()))
        .flatMap((text) => [text, v.pipe(text, v.regex(/^2/))]),
    ],
    ['ArkType', type, keywords.split(/\s+/).map((name) => type(`string.${name}`))],
  ])('%s', async (_, object, fields) => expectClientsToTake(object, await withAcceptedTexts(fields)));

  test('a format that holds is kept', async () => {
    expect(await published({ at: z.iso.datetime(), on: z.iso.date(), id: z.uuid() })).toMatchObject({
      at: { format: 'date-time' },
      on: { format: 'date' },
      id: { format: 'uuid' },
    });
  });
});

test.each([
  ['Zod 4', z.object, (pattern) => z.string().regex(pattern)],
  ['Zod 3', z3.object, (pattern) => z3.string().regex(pattern)],
  ['Valibot', v.object, (pattern) => v.pipe(v.string(), v.regex(pattern))],
  ['ArkType', type, (pattern) => type(pattern)],
])('clients take an emoji that a pattern of %s matches by its surrogates', async (_, object, text) => {
  const patterns = [/^[\w\u0080-\uFFFF]+$/, /^[\uD800-\uDBFF][\uDC00-\uDFFF]$/, /^\uD83D[\uDE00-\uDE4F]$/];
  await expectClientsToTake(
    object,
    patterns.map((pattern) => [text(pattern), '😀']),
  );
});

test.each([/^[^,]+$/, /^[\s\S]*$/, /^[\u4E00-\u9FFF\uFF00-\uFFEF]+$/, /^[😎]+$/u])(
  'the pattern %s, which reads an emoji alike in both modes, is published',
  async (pattern) => {
    expect(await published({ text: z.string().regex(pattern) })).toMatchObject({ text: { pattern: pattern.source } });
  },
);

describe('a negation', () => {
  test('of a rule that is not published refuses no result', async () => {
    await expectClientsToTake(T.Object, [
      [T.Number({ not: { multipleOf: 0.5 } }), 0.3],
      [T.Number({ not: { oneOf: [{ type: 'number' }, { type: 'integer' }] } }), 1],
      [T.String({ not: { format: 'email' } }), 'Ada'],
      [T.String(JSON.parse('{ "if": { "format": "email" }, "then": { "minLength": 5 } }')), 'Ada'],
      [T.Array(T.String(), { contains: T.String({ format: 'email' }), maxContains: 1 }), ['ada@example.com', 'Ada']],
    ]);
  });

  test('is published only if it is exact', async () => {
    const server = new McpServer({ name: 's', version: '1' });
    const fields = { exact: T.String({ not: { const: 'a' } }), advanced: T.String({ not: { pattern: '^(?=a)' } }) };
    server.registerTool('a', { inputSchema: T.Object(fields) }, () => 'ran');
    const { tools } = await (await clientOf(server)).listTools();
    expect(tools[0].inputSchema.properties).toEqual({
      exact: { type: 'string', not: { const: 'a' } },
      advanced: { type: 'string' },
    });
  });
});

describe('clients take undefined items, missing fields and intersections', () => {
  const node = v.object({ kids: v.array(v.lazy(() => node)) });

  test.each<[string, unknown, Case[]]>([
    [
      'Zod 4',
      z.object,
      [...structuresOfZod(z), [z.record(z.enum(['a']), z.number()).and(z.object({ b: z.string() })), { a: 1, b: '' }]],
    ],
    ['Zod 3', z3.object, [...structuresOfZod(z3), [z3.map(z3.string(), z3.number()), new Map([['a', 1]])]]],
    [
      'Valibot',
      v.object,
      [
        [v.undefinedable(v.string()), undefined],
        [v.nullable(v.optional(v.string())), undefined],
        [v.nonNullable(v.nullish(v.string())), undefined],
        [v.lazy(() => v.optional(v.string())), undefined],
        [v.array(v.pipe(v.optional(v.string()), v.description('A name'))), ['a', undefined]],
        [v.tupleWithRest([v.undefinedable(v.string())], v.optional(v.number())), [undefined, undefined]],
        [v.intersect([node, v.object({ b: v.number() })]), { kids: [], b: 1 }],
      ],
    ],
    [
      'ArkType',
      type,
      [
        [type('(string | undefined)[]'), ['a', undefined]],
        [type('string | undefined'), undefined],
      ],
    ],
  ])('%s', (_, object, cases) => expectClientsToTake(object, cases));

  test('what cannot be undefined stays required, and not nullable', async () => {
    const names = { type: 'array', items: { type: 'string' } };
    expect(await published({ a: z.array(z.string().optional().nonoptional()), b: z.string().optional() })).toEqual({
      a: names,
      b: { type: 'string' },
    });
    const required = v.required(v.object({ a: v.optional(v.string()) }));
    expect((await prepareSchema(required).toJson('output')).required).toEqual(['a']);
  });
});

describe('a BigInt in an output schema', () => {
  test.each<[string, unknown, Case[]]>([
    [
      'Zod 4',
      z.object,
      [...bigIntsOfZod(z), [z.int64().meta({ examples: [1n] }), 5n], [z.bigint().prefault(1n), undefined]],
    ],
    ['Zod 3', z3.object, bigIntsOfZod(z3)],
    [
      'Valibot',
      v.object,
      [
        [v.optional(v.pipe(v.bigint(), v.minValue(0n), v.multipleOf(5n)), 0n), 5n, undefined],
        [v.fallback(v.bigint(), 0n), 'a'],
        [v.literal(5n), 5n],
        [v.picklist([1n, 2n]), 2n],
      ],
    ],
    [
      'ArkType',
      type,
      [
        [type('bigint'), 5n],
        [type('1n | 2n'), 2n],
        [type({ n: 'bigint = 0n' }), {}],
      ],
    ],
    [
      'TypeBox',
      T.Object,
      [
        [T.Array(T.BigInt({ minimum: 1 })), [5n]],
        [T.BigInt({ minimum: 1n, maximum: 2n ** 63n, multipleOf: 5n, default: 5n }), 5n],
        [T.Literal(5n), 5n],
      ],
    ],
  ])('is an integer with %s', (_, object, cases) => expectClientsToTake(object, cases));

  test('keeps its bounds and its default, and is still validated', async () => {
    expect(await published({ n: z3.bigint().min(1n).default(2n) })).toEqual({
      n: { type: 'integer', minimum: 1, default: 2 },
    });
    const outputSchema = T.Object({ n: T.BigInt() });
    const result = await callOf({ outputSchema }, () => ({ structuredContent: { n: 'a' } }));
    expect(result.isError).toBe(true);
  });

  test("is published and applied as one of TypeBox's bounds", async () => {
    const outputSchema = T.Object({ n: T.BigInt({ minimum: 1n }) });
    expect(await published(outputSchema)).toEqual({ n: { type: 'integer', minimum: 1 } });
    const result = await callOf({ outputSchema }, () => ({ structuredContent: { n: 0n } }));
    expect(result).toMatchObject({ isError: true, content: [{ text: expect.stringContaining('n: must be >= 1') }] });
  });
});

describe.each([
  ['Zod 3', (n) => z3.object({ n }), z3.number(), z3.number().nullable()],
  ['a shape of Zod 3', (n) => ({ n }), z3.number(), z3.number().nullable()],
  ['Valibot', (n) => v.object({ n }), v.number(), v.nullable(v.number())],
])('Infinity in a result, with %s', (_, object, number, nullable) => {
  const handler = () => ({ structuredContent: { n: Infinity } });

  test('fails with the name of the field', async () => {
    const text = expect.stringMatching(/n: must be number.*Infinity/);
    expect(await callOf({ outputSchema: object(number) }, handler)).toMatchObject({
      isError: true,
      content: [{ text }],
    });
  });

  test('is sent as null where the schema takes that', async () => {
    expect((await callOf({ outputSchema: object(nullable) }, handler)).structuredContent).toEqual({ n: null });
  });
});

describe('identifiers', () => {
  test.each(['$id', '$anchor', 'id'])('a subschema with %s can be used twice', (keyword) => {
    const address = T.Object({ city: T.String() }, { [keyword]: 'Address' });
    const both = { billing: { city: 'a' }, shipping: { city: 'b' } };
    return expectClientsToTake(T.Object, [[T.Object({ billing: address, shipping: address }), both]]);
  });

  test.each([
    ['TypeBox', (shape) => T.Object(shape, { $id: 'Result' }), T],
    ['Zod 4', (shape) => z.object(shape).meta({ $id: 'Result' }), { String: z.string, Number: z.number }],
  ])('two tools can share an $id with %s', (_, object, lib) =>
    expectClientsToTake(object, [
      [lib.String(), 'a'],
      [lib.Number(), 1],
    ]),
  );

  test('neither side publishes one, and a field may have such a name', async () => {
    const prepared = prepareSchema(T.Object({ id: T.String({ $id: 'Id' }), $id: T.String() }, { $id: 'Both' }));
    for (const io of ['input', 'output'] as const) {
      const { $id, properties } = await prepared.toJson(io);
      expect([$id, properties]).toEqual([undefined, { id: { type: 'string' }, $id: { type: 'string' } }]);
    }
  });
});
