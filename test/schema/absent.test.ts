import { type } from 'arktype';
import { McpServer } from 'mcpwire/server';
import T from 'typebox';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { z as z3 } from 'zod3';
import { prepareSchema } from '../../src/schema/index.js';
import { INFO, legacy } from '../support/wire.js';

const REFUSED = 'refused';
const ROW = T.Object({ a: T.Optional(T.Number()), keep: T.Optional(T.Union([T.Number(), T.Null()])) });
const SENT = { a: null, keep: null };
const KEPT = { keep: null };
const isText = (value) => typeof value === 'string';

/** What a tool's handler and its middleware get. */
async function received(inputSchema, args, strictArguments = false) {
  const server = new McpServer(INFO, { strictArguments });
  const got = { handler: REFUSED, middleware: undefined };
  server.registerTool('echo', { inputSchema }, (given) => {
    got.handler = given;
    return 'ok';
  });
  server.use('tools/call', (request, _ctx, next) => {
    got.middleware = request.params.arguments;
    return next();
  });
  await server.handleMessage(legacy('tools/call', { name: 'echo', arguments: args }));
  return got;
}

describe.each([false, true])('with strictArguments %s', (strict) => {
  test.each([
    ['a record', T.Record(T.String(), ROW), { k: SENT }, { k: KEPT }],
    ['a record with integer keys', T.Record(T.Integer(), ROW), { 1: SENT, k: SENT }, { 1: KEPT, k: SENT }],
    [
      'several key patterns',
      { patternProperties: { '^a': ROW, '^b': { properties: { a: {} } } }, additionalProperties: ROW },
      { a1: SENT, b1: SENT, c1: SENT },
      { a1: KEPT, b1: SENT, c1: KEPT },
    ],
    [
      'a cyclic type',
      T.Cyclic({ N: T.Object({ ...ROW.properties, next: T.Optional(T.Ref('N')) }) }, 'N'),
      { ...SENT, next: { ...SENT, next: null } },
      { ...KEPT, next: KEPT },
    ],
    [
      'an $id',
      { $id: 'Node', properties: { next: { $ref: 'Node' }, ...ROW.properties } },
      { next: SENT },
      { next: KEPT },
    ],
    ['an anchor', { $ref: '#row', $defs: { row: { $anchor: 'row', ...ROW } } }, SENT, KEPT],
    ['a dynamic anchor', { $dynamicRef: '#row', $defs: { row: { $dynamicAnchor: 'row', ...ROW } } }, SENT, KEPT],
  ])('null is not given below %s', async (_, x, sent, kept) => {
    const got = await received({ type: 'object', properties: { x } }, { x: sent }, strict);
    expect(got).toEqual({ handler: { x: kept }, middleware: { x: kept } });
  });

  const tagged = z.discriminatedUnion('k', [
    z.strictObject({ k: z.literal('a'), sort: z.enum(['up']).optional() }),
    z.strictObject({ k: z.literal('b'), y: z.number(), note: z.string().nullable() }),
  ]);
  const untagged = z.union([z.strictObject({ a: z.string() }), z.strictObject({ b: z.number().nullable() })]);

  test.each([
    [tagged, { k: 'a', y: null, note: null }, { k: 'a' }],
    [tagged, { k: 'a', y: '', note: '', sort: '' }, { k: 'a' }],
    [tagged, { k: 'b', y: 1, note: null, sort: null }, { k: 'b', y: 1, note: null }],
    [tagged, { k: 'a', y: 1 }, REFUSED],
    [tagged, { k: 'a', unknown: null }, REFUSED],
    [untagged, { a: 'x', b: null }, { a: 'x' }],
    [untagged, { a: null, b: null }, { b: null }],
    [z.union([z.record(z.string(), z.string()), z.object({ n: z.number().optional() })]), { n: '' }, { n: '' }],
  ])("only an empty field of a union's other branch is removed, case %#", async (schema, sent, expected) => {
    expect((await received(schema, sent, strict)).handler).toEqual(expected);
  });

  test.each([
    [z.partialRecord(z.enum(['a', 'b']), z.coerce.string()), { b: 'x' }],
    [z.partialRecord(z.enum(['a', 'b']).meta({ id: `Keys${strict}` }), z.string()), { b: 'x' }],
    [z.partialRecord(z.union([z.literal('a'), z.literal('b')]), z.string()), { b: 'x' }],
    [z3.record(z3.enum(['a', 'b']), z3.string()), { b: 'x' }],
    [v.record(v.picklist(['a', 'b']), v.string()), { b: 'x' }],
    [z.partialRecord(z.enum(['a', 'b']), z.string().nullable()), { a: null, b: 'x' }],
    [z.record(z.enum(['a', 'b']), z.string()), REFUSED],
    [z.record(z.string(), z.string()), REFUSED],
  ])('the listed keys of a record are fields, case %#', async (schema, expected) => {
    expect((await received(schema, { a: null, b: 'x' }, strict)).handler).toEqual(expected);
  });

  test.each([
    [z.record(z.string(), z.string().optional()), { b: 'x' }],
    [z.record(z.string(), z.coerce.string().default('d')), { b: 'x' }],
    [z.object({}).catchall(z.string().optional()), { b: 'x' }],
    [z3.record(z3.string().optional()), { b: 'x' }],
    [z3.object({}).catchall(z3.string().default('d')), { b: 'x' }],
    [v.record(v.string(), v.optional(v.string())), { b: 'x' }],
    [v.objectWithRest({}, v.optional(v.string())), { b: 'x' }],
    [z.record(z.string(), z.string().nullish()), { a: null, b: 'x' }],
    [z.record(z.string(), z.unknown().optional()), { a: null, b: 'x' }],
    [v.record(v.string(), v.nullish(v.string())), { a: null, b: 'x' }],
  ])('an entry of a record is a field if it is optional, case %#', async (schema, expected) => {
    expect((await received(schema, { a: null, b: 'x' }, strict)).handler).toStrictEqual(expected);
    for (const io of ['input', 'output'])
      expect(JSON.stringify(await prepareSchema(schema).toJson(io))).not.toMatch('x-');
  });

  test.each([
    [z.tuple([z.string(), z.number().optional(), z.coerce.date().optional()]), ['a', null, null], ['a']],
    [z.tuple([z.string(), z.coerce.number().default(5)]), ['a', null], ['a', 5]],
    [v.tuple([v.string(), v.optional(v.number(), 5)]), ['a', null], ['a', 5]],
    [type(['string', 'number?']), ['a', null], ['a']],
    [z.tuple([z.string(), z.number().nullish()]), ['a', null], ['a', null]],
    [z.tuple([z.string(), z.number()]), ['a', null], REFUSED],
    [z.tuple([z.string()], z.number()), ['a', null], REFUSED],
    [z.array(z.number()), [1, null], REFUSED],
  ])('the optional items at the end of a tuple are fields, case %#', async (list, sent, expected) => {
    const wrap = list._zod ? z.object : list['~run'] ? v.object : type;
    const { handler } = await received(wrap({ list }), { list: sent }, strict);
    expect(handler).toEqual(expected === REFUSED ? REFUSED : { list: expected });
  });

  test.each([
    ['Zod 4', z.object({ rows: z.array(z.object({ o: z.custom(isText).optional(), any: z.unknown().optional() })) })],
    ['Zod 3', z3.object({ rows: z3.array(z3.object({ o: z3.custom(isText).optional(), any: z3.unknown() })) })],
    ['Valibot', v.object({ rows: v.array(v.object({ o: v.optional(v.custom(isText)), any: v.optional(v.any()) })) })],
  ])('a null that a custom check of %s refuses is not given', async (_, schema) => {
    const { handler } = await received(schema, { rows: [{ o: null, any: null }] }, strict);
    expect(handler).toEqual({ rows: [{ any: null }] });
  });

  describe.each(['', 'null', 'undefined', 'None'])('the text "%s"', (text) => {
    const ofZod = (zod) =>
      zod.object({
        limit: zod.coerce.number().default(5),
        on: zod.coerce.boolean().optional(),
        date: zod.date().optional(),
        since: zod.coerce.date().optional(),
        day: zod.string().date().optional(),
        email: zod.string().email().optional(),
        note: zod.string().optional(),
      });

    test.each([
      ['Zod 4', ofZod(z)],
      ['Zod 3', ofZod(z3)],
      [
        'Valibot',
        v.object({
          limit: v.optional(v.pipe(v.unknown(), v.transform(Number)), 5),
          date: v.optional(v.date()),
          day: v.optional(v.pipe(v.string(), v.isoDate())),
          note: v.optional(v.string()),
        }),
      ],
      ['ArkType', type({ limit: 'number = 5', 'date?': 'Date', 'day?': 'string.date.iso', 'note?': 'string' })],
    ])('is not given for %s, unless the field takes it', async (_, schema) => {
      const { properties } = await prepareSchema(schema).toJson('input');
      const sent = Object.fromEntries(Object.keys(properties).map((key) => [key, text]));
      expect(await received(schema, sent, strict)).toEqual({
        handler: { limit: 5, note: text },
        middleware: { note: text },
      });
    });

    test('is not given where a pattern or a check refuses it', async () => {
      const shape = { id: z.string().regex(/^\d+$/).optional(), on: z.stringbool().default(true) };
      expect((await received(shape, { id: text, on: text }, strict)).handler).toEqual({ on: true });
    });
  });
});

test.each([
  [z.email().or(z.literal('')).optional(), '', { x: '' }],
  [z.string().min(1).optional(), '', {}],
  [z.number().nullish(), 'null', { x: null }],
  [z.custom((value) => value === null).optional(), null, { x: null }],
  [z.custom(isText), null, REFUSED],
  [z.date(), '', REFUSED],
  [z.date().optional(), 'soon', REFUSED],
  [
    z
      .number()
      .nullish()
      .refine((value) => value !== null),
    null,
    REFUSED,
  ],
])('what a field takes or requires stays, also beside a repair, case %#', async (x, sent, expected) => {
  const { handler } = await received({ x, n: z.number() }, { x: sent, n: '1' });
  expect(handler).toEqual(expected === REFUSED ? REFUSED : { ...expected, n: 1 });
});

describe('matching keys', () => {
  const rows = (keys) => Object.fromEntries(keys.map((key) => [key, SENT]));

  test('never runs a pattern that would backtrack on a key', async () => {
    const costly = `${'a'.repeat(60)}!`;
    const repaired = await prepareSchema({ patternProperties: { '^(a+)+$': ROW } }).repair(rows(['aa', costly]), true);
    expect(repaired).toEqual({ aa: KEPT, [costly]: SENT });
  });

  test.each([
    ['a catch-all pattern', { patternProperties: { '^(.*)$': ROW } }, KEPT],
    ['the one pattern of a closed object', { patternProperties: { '^\\d+$': ROW }, additionalProperties: false }, KEPT],
    ['another pattern', { patternProperties: { '^\\d+$': ROW } }, SENT],
  ])('has a budget, which applies only where it is needed: %s', async (_, schema, last) => {
    const prepared = prepareSchema(schema);
    const repaired = await prepared.repair(rows(Array.from({ length: 30_000 }, (_, index) => index)), true);
    expect([repaired[0], repaired[29_999]]).toEqual([KEPT, last]);
    // The next value has a budget of its own.
    expect(await prepared.repair(rows([29_999]), true)).toEqual({ 29999: KEPT });
  });
});

describe.each([
  ['Zod 4', z],
  ['Zod 3', z3],
])('a preprocess of %s', (_, lib) => {
  const emptyAsNull = (value) => (value === '' ? null : value);
  const age = lib.number().nullable();

  test('gets empty text as it was sent, for its field or for the fields below it', async () => {
    const shape = {
      outer: lib.preprocess(emptyAsNull, age).optional(),
      inner: lib.preprocess(emptyAsNull, age.optional()),
      row: lib.preprocess((row) => ({ age: emptyAsNull(row.age) }), lib.object({ age: age.optional() })),
      other: lib.coerce.number().default(5),
    };
    const { handler } = await received(lib.object(shape), { outer: '', inner: '', row: { age: '' }, other: '' });
    expect(handler).toEqual({ outer: null, inner: null, row: { age: null }, other: 5 });
    expect(JSON.stringify(await prepareSchema(lib.object(shape)).toJson('input'))).not.toContain('x-');
  });

  test('that passes the text on leaves the field absent', async () => {
    const shape = { age: lib.preprocess((value) => value, lib.number()).optional() };
    expect((await received(lib.object(shape), { age: '' })).handler).toEqual({});
  });
});

test('empty text for a coerced BigInt gives its default', async () => {
  expect((await received({ id: z.coerce.bigint().default(5n) }, { id: '' })).handler).toEqual({ id: 5n });
});

describe('a value that the schema takes is kept', () => {
  const fields = z.object({ x: z.number().optional() });
  const clearable = z.preprocess((value) => (value === '' ? null : value), z.number().nullable()).optional();

  test.each([
    ['Zod', z.object({ u: z.union([fields, z.record(z.string(), z.unknown())]) })],
    ['TypeBox', T.Object({ u: T.Union([ROW, T.Record(T.String(), T.Union([T.String(), T.Null()]))]) })],
  ])('by a record beside an object in a union, with %s', async (_, schema) => {
    for (const value of ['', 'None', null]) {
      const args = { u: { x: value, a: value } };
      expect(await received(schema, args)).toEqual({ handler: args, middleware: args });
    }
  });

  test('but not by a record that is intersected with the object', async () => {
    const u = { allOf: [ROW, { type: 'object', additionalProperties: {} }] };
    const got = await received({ type: 'object', properties: { u } }, { u: SENT }, true);
    expect(got).toEqual({ handler: { u: KEPT }, middleware: { u: KEPT } });
  });

  test('if its format is only metadata', async () => {
    const format = 'date';
    const shape = { a: z.string().meta({ format }).optional(), b: z.string().optional().meta({ format }) };
    const checked = { c: z.iso.date().meta({ format }).optional(), d: z.coerce.number().meta({ format }).optional() };
    const { handler } = await received({ ...shape, ...checked }, { a: '', b: '', c: '', d: '' });
    expect(handler).toEqual({ a: '', b: '' });
  });

  test('by a preprocess, while another field is repaired', async () => {
    const { handler } = await received({ n: z.number(), x: clearable }, { n: '7', x: '' });
    expect(handler).toEqual({ n: 7, x: null });
  });
});
