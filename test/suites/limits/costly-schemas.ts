import { scope, type } from 'arktype';
import { fromJsonSchema } from 'mcpwire/server';
import { Ajv, AjvJsonSchemaValidator } from 'mcpwire/server/validators/ajv';
import { CfWorkerJsonSchemaValidator } from 'mcpwire/server/validators/cf-worker';
import * as v from 'valibot';
import * as z from 'zod';
import * as mini from 'zod/mini';
import { z as z3 } from 'zod3';
import type { Json } from '../../support/wire.js';

const of4 = (x: Json) => z.object({ x });
const of3 = (x: Json) => z3.object({ x });
const ofJson = (x: Json) => ({ type: 'object', properties: { x } });
const row = (lib: Json) => lib.object({ a: lib.string(), b: lib.string(), c: lib.number() });
const tree = (lib: Json): Json => {
  const node = lib.lazy(() => lib.union([lib.number(), lib.array(node)]));
  return node;
};
/** Both branches validate `next` before the key that tells them apart. */
const chain = (lib: Json): Json => {
  const link = (kind: string) => lib.object({ next: lib.optional(node), kind: lib.literal(kind) });
  const node = lib.lazy(() => lib.union([link('a'), link('b')]));
  return node;
};
const ajv = (x: Json) => fromJsonSchema(ofJson(x), new AjvJsonSchemaValidator());
const ownAjv = (x: Json) =>
  fromJsonSchema(ofJson(x), new AjvJsonSchemaValidator(new Ajv({ allErrors: true, strict: false })));
const cfWorker = (x: Json) => fromJsonSchema(ofJson(x), new CfWorkerJsonSchemaValidator());
const JSON_CHAIN = {
  anyOf: ['a', 'b'].map((kind) => ({ properties: { next: { $ref: '#/properties/x' }, kind: { const: kind } } })),
};
const fields = (field: Json, length = 30): Json =>
  Object.fromEntries(Array.from({ length }, (_, index) => [`f${index}`, field]));
/** Only the field that the branches share tells them apart, and it does so at the last level. */
const blindChain = (lib: Json): Json => {
  const node = lib.lazy(() => lib.union(Array.from({ length: 20 }, () => lib.object({ next: node }))));
  return node;
};
const foreign = (schema: Json) => ({
  '~standard': { version: 1, vendor: 'other', validate: schema['~standard'].validate },
});
const isPositive = async (n: number) => n > 0;
const asyncRow = (lib: Json): Json => {
  const field = lib.number().refine(isPositive);
  return lib.object({ a: field, b: field, c: field });
};
const dated = (lib: Json): Json => lib.object({ ...fields(lib.number().optional()), f1: lib.date().optional() });
const passes = async () => true;
const wide = () => z.object(fields(z.number()));
const named = (item: Json) => z.record(z.string(), item);
const toSet = (items: Json) => (Array.isArray(items) ? new Set(items) : items);
const toMap = (items: Json) => (items?.constructor === Object ? new Map(Object.entries(items)) : items);
const asyncTree = (): Json => {
  const node: Json = z.lazy(() => z.union([z.number().refine(isPositive), z.array(node), named(node)]));
  return node;
};
/** Every branch waits for the one asynchronous check at the end of the chain. */
const asyncChain = (branches: number): Json => {
  const link = () => z.object({ next: node });
  const node: Json = z.lazy(() => z.union([z.number().refine(isPositive), ...Array.from({ length: branches }, link)]));
  return node;
};

/** Each takes an object whose field `x` is the large value. */
export const SCHEMAS: Record<string, () => Json> = {
  'zod numbers': () => of4(z.array(z.number())),
  'zod rows': () => of4(z.array(row(z))),
  'zod strict': () => of4(z.strictObject({})),
  'zod record': () => of4(z.record(z.string(), z.number())),
  'zod tuple': () => of4(z.tuple([z.string()], z.string().min(2))),
  'zod union': () => of4(z.array(z.union([row(z), z.object({ n: z.number() }), z.number()]))),
  'zod tree': () => of4(tree(z)),
  'zod set': () => of4(z.preprocess((items: Json) => new Set(items), z.set(z.string()))),
  'zod async': () => of4(z.array(z.number().refine(isPositive))),
  'zod fields': () => of4(z.array(asyncRow(z))),
  'zod3 fields': () => of3(z3.array(asyncRow(z3))),
  'zod mini': () => mini.object({ x: mini.array(row(mini)) }),
  'zod3 numbers': () => of3(z3.array(z3.number())),
  'zod3 rows': () => of3(z3.array(row(z3))),
  'zod3 optional': () => of3(z3.array(row(z3).partial())),
  'zod3 strict': () => of3(z3.object({}).strict()),
  'zod3 record': () => of3(z3.record(z3.number())),
  'zod3 tree': () => of3(tree(z3)),
  'zod3 async': () => of3(z3.array(z3.number().refine(isPositive))),
  'zod3 refined': () => of3(z3.array(z3.number())).refine(() => true),
  'valibot rows': () => v.object({ x: v.array(row(v)) }),
  'valibot record': () => v.object({ x: v.record(v.string(), v.number()) }),
  'valibot async': () => v.objectAsync({ x: v.arrayAsync(v.pipeAsync(v.number(), v.checkAsync(isPositive))) }),
  'arktype numbers': () => type({ x: 'number[]' }),
  'arktype rows': () => type({ x: type({ a: 'string', b: 'string', c: 'number' }).array() }),
  'arktype strict': () => type({ x: { '+': 'reject' } }),
  'arktype morph': () => type({ x: type('string.numeric.parse').to('number > 5').array() }),
  'other rows': () => foreign(v.object({ x: v.array(row(v)) })),
  'zod chain': () => of4(chain(z)),
  'zod3 chain': () => of3(chain(z3)),
  'valibot chain': () => v.object({ x: chain(v) }),
  'zod3 either': () => of3(z3.array(z3.union([z3.number(), z3.boolean(), z3.string()]))),
  'ajv unique': () => ajv({ type: 'array', uniqueItems: true }),
  'ajv chain': () => ajv(JSON_CHAIN),
  'own-ajv rows': () => ownAjv({ items: { required: Object.keys(fields(0)) } }),
  'own-ajv unique': () => ownAjv({ type: 'array', uniqueItems: true }),
  'cf-worker unique': () => cfWorker({ type: 'array', uniqueItems: true }),
  'cf-worker chain': () => cfWorker(JSON_CHAIN),
  'other tree': () => foreign(v.object({ x: tree(v) })),
  'other async': () => foreign(v.objectAsync({ x: v.arrayAsync(v.pipeAsync(v.number(), v.checkAsync(isPositive))) })),
  'other import': () => {
    const c = v.pipeAsync(v.number(), v.checkAsync(isPositive));
    return foreign(v.objectAsync({ x: v.arrayAsync(v.objectAsync({ a: v.string(), b: v.string(), c })) }));
  },
  'other chain': () => foreign(v.object({ x: chain(v) })),
  'zod blind': () => of4(blindChain(z)),
  'zod3 blind': () => of3(blindChain(z3)),
  'valibot blind': () => v.object({ x: blindChain(v) }),
  'zod3 letters': () => of3(z3.array(z3.union([...'jihgfedcba'].map((letter) => z3.literal(letter)) as Json))),
  'zod3 wide': () => of3(z3.array(z3.object(fields(z3.number().optional())))),
  'zod3 checked': () => of3(z3.array(z3.number().refine((n) => n >= 0))),
  'zod3 dates': () => of3(z3.array(z3.date())),
  'zod import': () => of4(z.array(row(z).extend({ c: z.number().refine(isPositive) }))),
  'zod3 import': () => of3(z3.array(row(z3).refine(async () => true))),
  'valibot import': () =>
    v.objectAsync({
      x: v.arrayAsync(
        v.pipeAsync(
          row(v),
          v.checkAsync(async () => true),
        ),
      ),
    }),
  'zod nested': () => of4(z.array(z.array(z.array(z.number().refine(isPositive))))),
  'arktype wide': () => type({ x: type(fields('number')).array() }),
  'zod sparse': () => of4(z.array(z.object(fields(z.number().optional())))),
  'zod defaults': () => of4(z.array(z.object(fields(z.number().default(1))))),
  'zod3 defaults': () => of3(z3.array(z3.object(fields(z3.number().default(1))))),
  'valibot sparse': () => v.object({ x: v.array(v.object(fields(v.optional(v.number())))) }),
  'valibot defaults': () => v.object({ x: v.array(v.object(fields(v.optional(v.number(), 1)))) }),
  'valibot tree': () => v.object({ x: tree(v) }),
  'valibot letters': () => v.object({ x: v.array(v.union([...'jihgfedcba'].map((letter) => v.literal(letter)))) }),
  'arktype sparse': () => type({ x: type(fields('number?')).array() }),
  'arktype defaults': () => type({ x: type(fields('number = 1')).array() }),
  'json sparse': () => ofJson({ items: { properties: fields({ type: 'number' }) } }),
  'ajv sparse': () => ajv({ items: { properties: fields({ type: 'number' }) } }),
  'zod vast': () => of4(z.array(z.object(fields(z.number().default(1), 150)))),
  'zod3 vast': () => of3(z3.array(z3.object(fields(z3.number().default(1), 150)))),
  'valibot vast': () => v.object({ x: v.array(v.object(fields(v.optional(v.number(), 1), 150))) }),
  'arktype vast': () => type({ x: type(fields('number = 1', 150)).array() }),
  'other vast': () => foreign(v.object({ x: v.array(v.object(fields(v.optional(v.number(), 1), 150))) })),
  'other blind': () => foreign(v.object({ x: blindChain(v) })),
  'other async blind': () =>
    foreign(v.objectAsync({ x: blindChain({ lazy: v.lazyAsync, union: v.unionAsync, object: v.objectAsync }) })),
  'zod async record': () => of4(named(wide().refine(passes))),
  'zod async field record': () => of4(named(wide().extend({ c: z.unknown().refine(passes) }))),
  'zod async keys': () =>
    of4(z.record(z.enum(Object.keys(fields(0, 200))).or(z.string().startsWith('first')), z.any().refine(passes))),
  'zod async set': () => of4(z.preprocess(toSet, z.set(wide().refine(passes)))),
  'zod async number set': () => of4(z.preprocess(toSet, z.set(z.literal(0).refine(passes).or(z.number())))),
  'zod async catchall': () => of4(z.object({}).catchall(z.any().refine(passes))),
  'zod async map': () => of4(z.preprocess(toMap, z.map(z.string(), wide().refine(passes)))),
  'zod async tuple': () => of4(z.tuple([z.any().refine(passes)], wide().refine(passes))),
  'zod async records': () => of4(named(named(wide().extend({ c: z.unknown().refine(passes) })))),
  'zod late records': () => of4(named(named(z.preprocess(async (item) => item, wide())))),
  'zod late unions': () => of4(named(named(z.preprocess(async (item) => item, z.union([wide(), wide()]))))),
  'zod async tree': () => of4(asyncTree()),
  'zod checked tree': () => {
    const node: Json = z.lazy(() => z.union([z.number(), z.array(node), named(node)]).refine(() => true));
    return of4(node);
  },
  'zod async nodes': () => {
    const node: Json = z.lazy(() => z.object({ next: node.optional() }).refine(passes));
    return of4(z.array(node));
  },
  'zod async chains': () => of4(z.array(asyncChain(2))),
  'zod async blind': () => of4(z.array(asyncChain(20))),
  'zod async named chains': () => of4(named(named(asyncChain(1)))),
  'zod both': () => of4(named(z.any()).and(named(z.any()))),
  'zod both recursive': () =>
    of4(
      z
        .object({ tree: tree(z).optional() })
        .catchall(z.any())
        .and(named(z.any())),
    ),
  'zod both rows': () => of4(z.array(z.looseObject({})).and(z.array(z.looseObject({})))),
  'zod both trees': () => of4(tree(z).and(tree(z))),
  'zod both strict': () => of4(z.array(z.strictObject({ a: z.any() }).and(z.strictObject({ b: z.any() })))),
  'zod both nested': () => {
    const node: Json = z.lazy(() => z.object({ next: node.optional() }).and(z.looseObject({})));
    return of4(z.array(node));
  },
  'zod dated rows': () => of4(z.array(dated(z))),
  'zod dated record': () => of4(named(dated(z))),
  'zod3 dated rows': () => of3(z3.array(dated(z3))),
  'zod3 dated record': () => of3(z3.record(dated(z3))),
  'zod async format': () => of4(z.array(z.stringFormat('word', passes))),
  'zod choices': () => of4(z.array(z.enum(Object.keys(fields(0, 2000))).or(z.string()))),
  'zod3 choices': () => of3(z3.array(z3.enum(Object.keys(fields(0, 2000)) as Json).or(z3.string()))),
  'valibot choices': () => v.object({ x: v.array(v.picklist([...Object.keys(fields(0, 2000)), 'a'])) }),
  'zod3 both': () => of3(z3.intersection(z3.record(z3.any()), z3.record(z3.any()))),
  'valibot both': () => v.object({ x: v.intersect([v.record(v.string(), v.any()), v.record(v.string(), v.any())]) }),
  'valibot fallback': () => v.object({ x: v.fallback(v.array(v.object(fields(v.optional(v.number(), 1), 150))), []) }),
  'arktype tree': () => type({ x: scope({ node: 'number | node[]' }).export().node }),
  'ajv rows': () => ajv({ items: { required: ['a'] } }),
  'json unique': () => ofJson({ type: 'array', uniqueItems: true }),
  'json oneOf': () => ofJson({ items: { oneOf: [{ type: 'number' }, { type: 'object', required: ['a'] }] } }),
  'json unevaluated': () => ofJson({ unevaluatedItems: { type: 'number' } }),
  'json strict': () => ofJson({ type: 'object', additionalProperties: false }),
};
