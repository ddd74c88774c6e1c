import { type } from 'arktype';
import { McpServer } from 'mcpwire/server';
import { Ajv, AjvJsonSchemaValidator } from 'mcpwire/server/validators/ajv';
import { CfWorkerJsonSchemaValidator } from 'mcpwire/server/validators/cf-worker';
import * as v from 'valibot';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { z as bundledZ3 } from 'zod/v3';
import { z as z3 } from 'zod3';
import { loadCapped, validateCapped } from '../../src/protocol/messages/large-values.js';
import { describeIssues, prepareSchema } from '../../src/schema/index.js';
import { clientOf } from './support.js';

// As the server does before it reads answers.
await loadCapped();

const many = (item, count = 30_000) => new Array(count).fill(item);
const foreign = (schema) => ({ '~standard': { version: 1, vendor: 'other', validate: schema['~standard'].validate } });

function fromTheFuture(schema) {
  schema._zod.version = { major: 4, minor: 999, patch: 0 };
  return schema;
}

describe.each([
  ['Zod 4', z.object({ x: z.array(z.number()) })],
  ['an unknown Zod', fromTheFuture(z.object({ x: z.array(z.number()) }))],
  ['Zod 3', z3.object({ x: z3.array(z3.number()) })],
  ['Zod 3 with a refinement', z3.object({ x: z3.array(z3.number()).refine(async () => true) })],
  ['Valibot', v.object({ x: v.array(v.number()) })],
  ['ArkType', type({ x: 'number[]' })],
  ['JSON Schema', { properties: { x: { items: { type: 'number' } } } }],
  ['another library', foreign(v.object({ x: v.array(v.number()) }))],
])('a large value for %s', (_, schema) => {
  test('passes whole if it is valid', async () => {
    expect((await prepareSchema(schema).validate({ x: many(1) })).value).toEqual({ x: many(1) });
  });

  test('is refused at its first bad item, without an issue for each', async () => {
    const { issues } = await prepareSchema(schema).validate({ x: [...many(1, 12_345), ...many('a', 40_000)] });
    expect(describeIssues(issues)).toMatch(/^x\.12345: /);
    expect(issues.length).toBeLessThan(30_000);
  });
});

test('what is wrong with a slice alone does not count against the whole', () => {
  const whole = v.object({ list: v.pipe(v.array(v.number()), v.minLength(30_000)), other: v.array(v.string()) });
  const value = { list: many(1), other: many('a') };
  expect(prepareSchema(foreign(whole)).validate(value).value).toEqual(value);
});

test('a schema is left as it was', () => {
  const list = z.array(z.number().min(1));
  list.parse([]);
  const { run, parse } = list._zod;
  prepareSchema({ list }).validate({ list: many(0) });
  expect([list._zod.run, list._zod.parse]).toEqual([run, parse]);
});

describe.each([
  ['Zod 4', z],
  ['Zod 3', z3],
  ['zod/v3', bundledZ3],
])('%s', (_, lib) => {
  test('gives a large value the output that the schema itself gives', async () => {
    let made = 0;
    const node = lib.lazy(() => lib.object({ name: lib.string().trim(), children: lib.array(node).optional() }));
    const schema = lib.object({
      node,
      id: lib.number().default(() => ++made),
      kinds: lib.array(
        lib.discriminatedUnion('kind', [
          lib.object({ kind: lib.literal('a'), n: lib.coerce.number() }).strict(),
          lib.object({ kind: lib.literal('b') }).catchall(lib.string().transform((text) => text.length)),
        ]),
      ),
      pair: lib.tuple([lib.string()]).rest(lib.number().refine(async (n) => n > 0)),
      either: lib.union([lib.array(lib.string()), lib.array(lib.number())]),
      lenient: lib.array(lib.number()).catch([]),
      named: lib.record(lib.enum(['a', 'b']), lib.number().default(1)),
      both: lib.intersection(lib.object({ a: lib.string() }), lib.object({ b: lib.string() })),
    });
    const value = {
      node: { name: ' a ', children: many({ name: ' b ' }, 600) },
      kinds: [
        { kind: 'a', n: '1' },
        { kind: 'b', word: 'abc' },
      ],
      pair: ['a', 1, 2],
      either: many(1, 3000),
      lenient: many('a', 3000),
      named: { a: 2 },
      both: { a: '', b: '' },
    };
    const expected = await schema.parseAsync(value);
    expect(await prepareSchema(schema).validate(value)).toEqual({ value: { ...expected, id: made } });
    expect((await prepareSchema(schema).validate(value)).value.id).toBe(expected.id + 2);
  });

  test('shows no skipped item to a refinement', async () => {
    const schema = lib.object({ x: lib.array(lib.string().min(2)) }).refine(({ x }) => x.every((text) => text.trim()));
    const { issues } = await prepareSchema(schema).validate({ x: [...many('a', 2000), 1] });
    expect(describeIssues(issues)).toMatch(/^x\.0: /);
  });

  test('starts no more asynchronous checks once a list has failed', async () => {
    let checks = 0;
    const item = lib.number().refine(async () => ++checks < 0);
    const { issues } = await prepareSchema({ x: lib.array(item) }).validate({ x: many(1) });
    expect(describeIssues(issues)).toMatch(/^x\.0: /);
    expect(checks).toBeLessThan(1000);
  });

  test('checks every item of a long list or record asynchronously, and keeps their order', async () => {
    const item = lib.number().refine(async (n) => n >= 0);
    const doubled = item.transform(async (n) => n * 2);
    const schema = lib.object({ list: lib.array(doubled), named: lib.record(lib.string(), item) });
    const list = many(0, 1600).map((_, index) => index);
    const named = Object.fromEntries(list.map((n) => [`k${n}`, n]));
    const prepared = prepareSchema(schema);
    expect(await prepared.validate({ list, named })).toEqual({ value: { list: list.map((n) => n * 2), named } });
    const { issues } = await prepared.validate({ list: [...list, -1], named: { ...named, last: -1 } });
    expect(issues.map(({ path }) => path.join('.')).sort()).toEqual(['list.1600', 'named.last']);
  });

  test('holds a long asynchronous list to its own rules', async () => {
    const list = lib
      .array(lib.number().refine(async (n) => n > 0))
      .min(1100)
      .max(1200);
    const prepared = prepareSchema({ x: list.refine((all) => all.at(-1) === 1, 'must end in 1') });
    const told = async (x) => describeIssues((await prepared.validate({ x })).issues ?? []);
    expect(await told(many(1, 1200))).toBe('');
    expect(await told(many(1, 1099))).toMatch(/1100/);
    expect(await told(many(1, 1201))).toMatch(/1200/);
    expect(await told(many(2, 1200))).toBe('x: must end in 1');
  });

  test('takes the branch of a union that the schema itself takes', async () => {
    const branches = [
      lib.literal('a').transform(() => 'literal'),
      lib.literal(null),
      lib.object({ kind: lib.literal('a'), n: lib.number().min(5) }),
      lib.object({ kind: lib.literal('a'), n: lib.coerce.number(), more: lib.string().default('') }),
      lib.object({ n: lib.number().catch(0), list: lib.array(lib.string()) }),
      lib.array(lib.number()),
      lib.boolean(),
      lib.coerce.string(),
    ];
    const schema = lib.array(lib.union(branches));
    const items = ['a', 'b', null, true, 1, [1], ['a'], { list: [] }, { kind: 'a', n: 9 }, { kind: 'a', n: '1' }, {}];
    const value = many(items, 200).flat();
    expect(await prepareSchema(schema).validate(value)).toEqual({ value: schema.parse(value) });
  });

  test("refuses a peer's value that is too costly, but not a handler's own", async () => {
    const fields = Object.fromEntries(many(0, 100).map((_, index) => [`f${index}`, lib.number().optional()]));
    const prepared = prepareSchema(lib.array(lib.object(fields)));
    expect(describeIssues((await prepared.validate(many({}, 26_000))).issues)).toMatch(/too costly/);
    expect((await prepared.validateResult(many({}, 26_000))).issues).toBeUndefined();
  });

  test('passes on what an asynchronous refinement throws', async () => {
    const item = lib.number().refine(() => Promise.reject(new Error('down')));
    const outcome = prepareSchema({ x: lib.array(item) }).validate({ x: many(1, 2000) });
    await expect(outcome).rejects.toThrow('down');
  });
});

test('the fields of a bare shape share one budget', async () => {
  const list = z3.array(z3.object(Object.fromEntries(many(0, 100).map((_, index) => [`f${index}`, z3.any()]))));
  const prepared = prepareSchema({ a: list, b: list });
  expect((await prepared.validate({ a: many({}, 13_000), b: [] })).issues).toBeUndefined();
  const { issues } = await prepared.validate({ a: many({}, 13_000), b: many({}, 13_000) });
  expect(describeIssues(issues)).toMatch(/^b: .*too costly/);
});

test.each([
  ['synchronous', v.object],
  ['asynchronous', v.objectAsync],
])('another %s library gives plain data for a nested value', async (_, object) => {
  const value = { kept: { list: [{ a: { b: 1 } }], at: new Date(0) } };
  const { kept } = (await prepareSchema(foreign(object({ kept: v.unknown() }))).validate(value)).value;
  expect(kept).toEqual(value.kept);
  expect(Object.getOwnPropertyDescriptors(kept.list)).toEqual(Object.getOwnPropertyDescriptors(value.kept.list));
});

test('another library may freeze the parts of a nested value', async () => {
  const value = { kept: { list: [{ a: { b: 1 } }] } };
  const frozen = foreign(z.object({ kept: z.unknown().readonly() }));
  expect((await prepareSchema(frozen).validate(value)).value).toEqual(value);
});

describe('Valibot', () => {
  test('gives a large synchronous value the output that the schema itself gives', async () => {
    const node = v.lazy(() => v.object({ name: v.pipe(v.string(), v.trim()), children: v.optional(v.array(node)) }));
    const kinds = [
      v.strictObject({ kind: v.literal('a'), n: v.pipe(v.string(), v.transform(Number), v.minValue(1)) }),
      v.objectWithRest({ kind: v.literal('b'), n: v.optional(v.number(), () => 7) }, v.string()),
    ];
    const whole = v.object({
      node,
      kinds: v.array(v.variant('kind', kinds)),
      either: v.union([v.array(v.string()), v.array(v.number())]),
      byInput: v.array(v.lazy((input) => (typeof input === 'string' ? v.string() : v.number()))),
      pair: v.tupleWithRest([v.string()], v.nullish(v.number(), 2)),
      named: v.record(v.picklist(['a', 'b']), v.fallback(v.pipe(v.number(), v.minValue(1)), 1)),
      both: v.intersect([v.object({ a: v.string() }), v.looseObject({ b: v.string() })]),
      missing: v.fallback(v.object({ a: v.string() }), { a: '' }),
      absent: v.exactOptional(v.pipe(v.string(), v.trim())),
      defaulted: v.pipe(v.optional(v.string(), ' a '), v.trim()),
    });
    const given = {
      node: { name: ' a ', children: many({ name: ' b ' }, 600) },
      kinds: [
        { kind: 'a', n: '1' },
        { kind: 'b', word: 'abc' },
      ],
      either: many(1, 3000),
      byInput: ['a', 1],
      pair: ['a', 1, null],
      named: { a: 0, b: 2 },
      both: { a: '', b: '' },
    };
    expect((await prepareSchema(whole).validate(given)).value).toStrictEqual(v.parse(whole, given));
    const { issues } = await prepareSchema(whole).validate({ ...given, kinds: [{ kind: 'a', n: '0' }] });
    expect(describeIssues(issues)).toMatch(/^kinds\.0\.n: /);
  });

  const item = v.pipeAsync(
    v.number(),
    v.checkAsync(async (n) => n >= 0),
    v.transform((n) => n * 2),
  );
  const schema = v.objectAsync({
    list: v.pipeAsync(v.arrayAsync(v.objectAsync({ n: item })), v.maxLength(1700)),
    named: v.optionalAsync(v.recordAsync(v.string(), item)),
    lenient: v.fallbackAsync(item, 7),
  });
  const list = many(0, 1600).map((_, n) => ({ n }));
  const named = Object.fromEntries(list.map(({ n }) => [`k${n}`, n]));
  const value = { list, named, lenient: -1 };

  test('gives a large asynchronous value the output that the schema itself gives', async () => {
    expect((await prepareSchema(schema).validate(value)).value).toEqual(await v.parseAsync(schema, value));
  });

  test.each([
    [{ list: [...list, { n: -1 }] }, /^list\.1600\.n: /],
    [{ list: [...list, ...list] }, /^list: .*1700/],
    [{ named: { ...named, last: -1 } }, /^named\.last: /],
    [{ named: { first: -1, ...named } }, /^named\.first: /],
  ])('names the fault in one (%#)', async (change, told) => {
    expect(describeIssues((await prepareSchema(schema).validate({ ...value, ...change })).issues)).toMatch(told);
  });

  test.each([
    ['a rule for the whole list', v.fallbackAsync(v.pipeAsync(v.arrayAsync(item), v.minLength(1200)), []), 1],
    ['one bad item', v.fallbackAsync(v.arrayAsync(item), []), -1],
    ['a later transformation', v.pipeAsync(v.fallbackAsync(v.arrayAsync(item), []), v.sortItems()), 0],
  ])('gives a long asynchronous list with a fallback its own output, with %s', async (_, whole, last) => {
    const given = [...many(1, 1200), last];
    expect((await prepareSchema(whole).validate(given)).value).toEqual(await v.parseAsync(whole, given));
  });

  test('refuses a list with a fallback that is too long to check at once', async () => {
    const { issues } = await prepareSchema(v.fallbackAsync(v.arrayAsync(item), [])).validate(many(1, 300_000));
    expect(describeIssues(issues)).toContain('too costly');
  });

  const positive = v.pipe(v.number(), v.minValue(0));
  const tagged = (kind) => v.object({ kind: v.pipe(v.optional(v.literal(kind)), v.title(kind)), n: positive });

  test.each([
    ['message', v.array(v.message(positive, 'Not negative')), 1, -1],
    ['message around a list', v.message(v.pipe(v.array(positive), v.maxLength(1200)), 'Too many'), 1, 1],
    ['message around an asynchronous pipe', v.arrayAsync(v.message(item, 'Not negative')), 1, -1],
    ['config', v.array(v.config(positive, { message: 'Not negative' })), 1, -1],
    ['config that collects every issue', v.config(v.arrayAsync(positive), { abortEarly: false }), 1, -1],
    ['a variant', v.array(v.variant('kind', [tagged('a'), tagged('b')])), { kind: 'a', n: 1 }, { kind: 'b', n: -1 }],
  ])('reports the issue that the schema itself reports, with %s', async (_, whole, good, bad) => {
    const given = [...many(good, 1200), bad];
    const { issues } = await prepareSchema(whole).validate(given);
    expect(describeIssues(issues ?? [])).toBe(describeIssues((await v.safeParseAsync(whole, given)).issues));
  });

  test('uses the cache of a pipe', async () => {
    let checks = 0;
    const cached = v.cacheAsync(
      v.pipeAsync(
        v.string(),
        v.checkAsync(async () => ++checks > 0),
      ),
    );
    expect((await prepareSchema(v.arrayAsync(cached)).validate(many('a', 1200))).value).toHaveLength(1200);
    expect(checks).toBe(1);
  });
});

test.each([
  ['Ajv', new AjvJsonSchemaValidator()],
  ["a user's Ajv", new AjvJsonSchemaValidator(new Ajv({ allErrors: true, formats: { uuid: /^.{36}$/ } }))],
  ['cf-worker', new CfWorkerJsonSchemaValidator()],
])('%s gives a large value the verdict of a small one', (_, engine) => {
  const properties = {
    id: { type: 'string', format: 'uuid' },
    kind: { enum: ['a', 1] },
    tags: { type: 'array', uniqueItems: true },
    name: { type: 'string', nullable: true },
  };
  const validate = engine.getValidator({ type: 'array', items: { type: 'object', properties } });
  const items = [{ id: 'x' }, { kind: 1 }, { kind: '1' }, { tags: [[1], [1]] }, { tags: [1, '1'] }, { name: null }];
  for (const item of items) expect(validate(many(item, 2000)).valid, JSON.stringify(item)).toBe(validate([item]).valid);
  expect(validate(many({ kind: 'b' }, 2000)).errorMessage).toMatch(/^.{0,30}must be one of "a", 1.{0,1000}$/);
});

test.each([
  ['[1, "1", [1], "[1]", {"a":1}, {"a":"1"}, null, [[1]], [1,1]]', true],
  ['[{"a":1,"b":[2]}, {"b":[2],"a":1}]', false],
  ['[0, -0]', false],
  ['"aa"', true],
])('uniqueItems on %s', async (text, isValid) => {
  const { issues } = await prepareSchema({ uniqueItems: true }).validate(JSON.parse(text));
  expect(issues && describeIssues(issues)).toBe(isValid ? undefined : 'must not have duplicate items');
});

test('an intersection forgives what one side refuses, but takes nothing unchecked', () => {
  const named = (prefix, count, item) => Object.fromEntries(many(0, count).map((_, index) => [prefix + index, item]));
  const side = (pattern, item) => z.record(z.string().regex(pattern), item);
  const prepared = prepareSchema(z.intersection(side(/^n/, z.number()), side(/^s/, z.string())));
  const valid = { ...named('s', 1500, ''), ...named('n', 1500, 1) };
  expect(prepared.validate(valid).value).toEqual(valid);
  expect(describeIssues(prepared.validate({ ...valid, nLast: '' }).issues)).toMatch(/^nLast: /);
  expect(prepared.validate({ ...named('s', 6000, ''), nLast: '' }).issues).toBeDefined();
});

test.each([
  ['a Valibot tuple', v.tupleWithRestAsync([], v.number()), many(1)],
  ['a Valibot record', v.recordAsync(v.string(), v.number()), { ...many(1) }],
  ['a Valibot fallback', v.fallbackAsync(v.arrayAsync(v.number()), []), many(1)],
  ['a Zod 3 tuple', z3.tuple([z3.number().refine(async () => true)]).rest(z3.number()), many(1)],
])(
  'the time limit never interrupts the Promise.all of %s, which would take quadratic time',
  async (_, schema, value) => {
    const all = Promise.all.bind(Promise);
    const calls = { begun: 0, ended: 0 };
    const spy = vi.spyOn(Promise, 'all').mockImplementation((items) => {
      if (items.length < 30_000 - 1) return all(items);
      calls.begun++;
      for (const until = Date.now() + 700; Date.now() < until; );
      calls.ended++;
      return all(items);
    });
    onTestFinished(() => spy.mockRestore());
    await validateCapped(schema, value);
    expect(calls).toEqual({ begun: 1, ended: 1 });
  },
);

test("a nested union of another asynchronous library is stopped in a huge message's first slice too", async () => {
  const mostVisits = 30_000_000;
  let visits = 0;
  const matches = async (node) => {
    await undefined;
    return ++visits > mostVisits || (node?.next && ((await matches(node.next)) || matches(node.next)));
  };
  const validate = (value) => matches(value.tree).then(() => ({ value }));
  const server = new McpServer({ name: 's', version: '1' });
  server.registerTool('tool', { inputSchema: { '~standard': { version: 1, vendor: 'other', validate } } }, () => 'Ran');
  const tree = many(0, 40).reduce((next) => ({ next }), {});
  const client = await clientOf(server);
  const { content } = await client.callTool({ name: 'tool', arguments: { tree, padding: many(1, 60_000) } });
  expect(content[0].text).toMatch(/too costly/);
  expect(visits).toBeLessThan(mostVisits);
});

test("calls that are validated at once do not use up each other's time", async () => {
  let checks = 0;
  // Each check counts as 8 microseconds, which is 200 ms for each call.
  const clock = vi.spyOn(process, 'cpuUsage').mockImplementation(() => ({ user: checks * 8, system: 0 }));
  onTestFinished(() => clock.mockRestore());
  const server = new McpServer({ name: 's', version: '1' });
  server.registerTool('tool', { inputSchema: { rows: z.array(z.number().refine(async () => ++checks)) } }, () => 'Ran');
  const client = await clientOf(server);
  const calls = many(0, 8).map(() => client.callTool({ name: 'tool', arguments: { rows: many(1, 25_000) } }));
  expect((await Promise.all(calls)).map(({ content }) => content[0].text)).toEqual(many('Ran', 8));
});

describe('with middleware', () => {
  async function call(item, rows) {
    const server = new McpServer({ name: 's', version: '1' });
    server.use('tools/call', (_request, _ctx, next) => next());
    server.registerTool('tool', { inputSchema: { rows: z3.array(item) } }, (args) => String(args.rows.at(-1)));
    const client = await clientOf(server);
    return async () => (await client.callTool({ name: 'tool', arguments: { rows } })).content[0].text;
  }

  test('a value that is too costly is not validated a second time', async () => {
    let checks = 0;
    // With so few parts there is no time limit, so the count does not depend on the machine.
    const item = many(0, 10).reduce((schema) => schema.refine(() => ++checks), z3.number());
    const send = await call(item, [...many(1, 19_000), '1']);
    expect(await send()).toMatch(/too costly/);
    expect(checks).toBeLessThan(190_000);
  });

  test('a value that only has a null removed is validated once', async () => {
    let checks = 0;
    const id = v.pipeAsync(
      v.number(),
      v.checkAsync(() => new Promise((resolve) => setImmediate(resolve, ++checks > 0))),
    );
    const inputSchema = v.objectAsync({ note: v.optional(v.string()), rows: v.arrayAsync(v.objectAsync({ id })) });
    const server = new McpServer({ name: 's', version: '1' });
    let seen: string[] = [];
    server.use('tools/call', ({ params }, _ctx, next) => {
      seen = Object.keys(params.arguments);
      return next();
    });
    server.registerTool('tool', { inputSchema }, () => 'Ran');
    const client = await clientOf(server);
    const { content } = await client.callTool({ name: 'tool', arguments: { note: null, rows: many({ id: 1 }, 1000) } });
    expect([content[0].text, seen, checks]).toEqual(['Ran', ['rows'], 1000]);
  });

  test('each call has an allowance of its own', async () => {
    const send = await call(
      z3.number().refine(() => true),
      ['1', ...many(2, 25_000)],
    );
    for (let count = 0; count < 4; count++) expect(await send()).toBe('2');
  });
});
