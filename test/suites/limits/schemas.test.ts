import { afterAll, beforeAll, expect, it } from 'vitest';
import { initialize } from '../../support/wire.js';
import { keyed, list, request, toolCall, VALUES } from './costly-values.js';
import { type Capped, MB, startCapped, textOf } from './support.js';

let server: Capped;
let stop: () => void;
beforeAll(async () => {
  server = await startCapped('server', {}, 256, 'schemas.ts', (end) => {
    stop = end;
  });
  server.stdio.send(initialize('2025-11-25'));
  await server.stdio.next();
});
afterAll(() => stop());

async function expectReply(message: string, reply: RegExp): Promise<void> {
  const told = textOf(await server.post(message));
  // A slow machine may reach the time limit. The reply is then checked where that limit is further off.
  const isLate = TOO_COSTLY.test(told) && !reply.test(told);
  const judge = isLate && (await startCapped('server', { FAST_MACHINE: '1' }, 256, 'schemas.ts'));
  expect(judge ? textOf(await judge.post(message)) : told).toMatch(reply);
  expect(told.length).toBeLessThan(10_000);
  await server.expectToServe();
}

const OK = /^ok$/;
const TOO_COSTLY = /too costly/;
/** This runs under the time limit, so the reply depends on the machine. */
const OK_OR_TOO_COSTLY = /^ok$|too costly/;

it.each<[string, keyof typeof VALUES, RegExp]>([
  ['zod numbers', 'words', /x\.0: /],
  ['zod numbers', 'broken JSON texts', /x\.0: /],
  ['zod numbers', 'numbers as text', OK],
  ['zod rows', 'rows', OK],
  ['zod strict', 'keys of words', /Unrecognized keys/],
  ['zod record', 'keys of words', /x\.0k: /],
  ['zod record', 'keys of numbers', OK],
  ['zod record', 'too many keys', /limits\.keys/],
  ['zod rows', 'too many objects', /limits\.structure/],
  ['zod record', 'too many keys as text', /expected record/],
  ['zod numbers', 'a list as text', OK],
  ['zod3 record', 'keys of numbers', OK],
  ['zod3 either', 'words', OK],
  ['zod3 tree', 'numbers', OK],
  ['zod tree', 'numbers', OK],
  ['zod chain', 'a chain', /x.*next/],
  ['zod3 chain', 'a chain', /x.*next/],
  ['valibot chain', 'a chain', TOO_COSTLY],
  ['ajv unique', 'numbers', OK],
  ['ajv unique', 'distinct objects', OK],
  ['ajv unique', 'zeros', /duplicate items/],
  ['ajv chain', 'a chain', TOO_COSTLY],
  ['ajv rows', 'empty objects', /required property/],
  ['zod3 optional', 'empty objects', OK],
  ['zod tree', 'empty lists', OK],
  ['zod3 tree', 'empty lists', OK],
  ['valibot record', 'keys of numbers', OK],
  ['zod tuple', 'words', /x\.1: Too small/],
  ['zod union', 'empty objects', /x\.0: /],
  ['zod union', 'objects with text', OK],
  ['zod rows', 'rows with text', /x\.0\.c: .*expected number/],
  ['zod union', 'numbers', OK],
  ['zod tree', 'nested words', /x\.0\.0\.0: /],
  ['zod set', 'numbers', /expected string/],
  ['zod async', 'zeros', /x\.0: /],
  ['zod async', 'ones', TOO_COSTLY],
  ['zod fields', 'rows of zeros', /x\.\d\.a: /],
  ['zod fields', 'rows of ones', OK],
  ['zod3 async', 'fewer zeros', /x\.0: /],
  ['zod3 fields', 'rows of zeros', /x\.0\.a: /],
  ['zod3 fields', 'rows of ones', TOO_COSTLY],
  ['zod mini', 'empty objects', /x\.0\.a: /],
  ['zod3 numbers', 'numbers', OK],
  ['zod3 rows', 'empty objects', /x\.0\.a: Required/],
  ['zod3 rows', 'rows', OK],
  ['zod3 strict', 'keys of words', /Unrecognized key/],
  ['zod3 tree', 'nested words', /x\.0\.0\.0: /],
  ['zod3 async', 'ones', TOO_COSTLY],
  ['zod3 refined', 'numbers', OK],
  ['valibot rows', 'empty objects', /x\.0\.a: /],
  ['valibot record', 'keys of words', /x\.0k: /],
  ['valibot async', 'ones', TOO_COSTLY],
  ['arktype numbers', 'words', /x\.0: must be a number/],
  ['arktype numbers', 'numbers', OK],
  ['arktype rows', 'empty objects', /x\.0\.a: /],
  ['arktype strict', 'keys of words', /x\.0k: /],
  ['arktype morph', 'numbers as text', /x\.0: /],
  ['other rows', 'empty objects', /x\.0\.a: /],
  ['other rows', 'rows', OK],
  ['own-ajv rows', 'empty objects', /required property/],
  ['own-ajv unique', 'distinct objects', OK],
  ['cf-worker unique', 'distinct objects', OK],
  ['cf-worker chain', 'a chain', TOO_COSTLY],
  ['other tree', 'nested words', /x: /],
  ['other async', 'ones', TOO_COSTLY],
  ['other import', 'rows', TOO_COSTLY],
  ['other chain', 'a chain', TOO_COSTLY],
  ['zod blind', 'a chain', /x: next: /],
  ['zod3 blind', 'a chain', TOO_COSTLY],
  ['zod3 blind', 'a short chain', TOO_COSTLY],
  ['valibot blind', 'a short chain', TOO_COSTLY],
  ['zod3 letters', 'words', OK],
  ['zod3 wide', 'empty objects', TOO_COSTLY],
  ['zod3 checked', 'zeros', TOO_COSTLY],
  ['zod3 dates', 'dates', /dates are too many/],
  ['zod import', 'rows', OK],
  ['zod3 import', 'rows', OK],
  ['valibot import', 'rows', OK],
  ['zod nested', 'nested ones', TOO_COSTLY],
  ['arktype wide', 'fewer empty objects', /x\.0\.f0: /],
  ['arktype tree', 'empty lists', OK_OR_TOO_COSTLY],
  ['zod sparse', 'fewer distinct objects', OK],
  ['zod defaults', 'fewer empty objects', OK],
  ['zod3 defaults', 'distinct objects', TOO_COSTLY],
  ['valibot sparse', 'fewer distinct objects', OK],
  ['valibot defaults', 'empty objects', TOO_COSTLY],
  ['valibot tree', 'numbers', OK],
  ['valibot letters', 'words', TOO_COSTLY],
  ['arktype sparse', 'empty objects', OK],
  ['arktype defaults', 'distinct objects', TOO_COSTLY],
  ['json sparse', 'distinct objects', OK_OR_TOO_COSTLY],
  ['ajv sparse', 'distinct objects', OK_OR_TOO_COSTLY],
  ['zod async record', 'one good key, then empty objects', /x\.0k\.f0: /],
  ['zod async field record', 'one good key, then empty objects', /x\.0k\.f0: /],
  ['zod async keys', 'one good key, then empty objects', /x\.0k: Invalid key/],
  ['zod async set', 'one good item, then empty objects', /x\.f0: /],
  ['zod async number set', 'numbers', TOO_COSTLY],
  ['zod async map', 'one good key, then empty objects', /x\.0k\.f0: /],
  ['zod async tuple', 'one good item, then empty objects', /x\.1\.f0: /],
  ['zod late unions', 'nested keys of empty objects', TOO_COSTLY],
  ['zod async tree', 'deep lists', TOO_COSTLY],
  ['zod async tree', 'nested keys of numbers', TOO_COSTLY],
  ['zod async nodes', 'chains of objects', TOO_COSTLY],
  ['zod async chains', 'a few chains', OK],
  ['zod async chains', 'chains', TOO_COSTLY],
  ['zod both trees', 'lists of one', TOO_COSTLY],
  ['zod both nested', 'chains of objects', TOO_COSTLY],
  ['zod async format', 'words', TOO_COSTLY],
  ['zod choices', 'empty objects', /x\.0: /],
  ['zod3 choices', 'words', OK],
  ['valibot choices', 'words', TOO_COSTLY],
  ['zod3 both', 'keys of numbers', TOO_COSTLY],
  ['valibot both', 'words', TOO_COSTLY],
  ['valibot fallback', 'empty objects', TOO_COSTLY],
  ['zod vast', 'empty objects', TOO_COSTLY],
  ['zod3 vast', 'empty objects', TOO_COSTLY],
  ['valibot vast', 'empty objects', TOO_COSTLY],
  ['arktype vast', 'fewer distinct objects', TOO_COSTLY],
  ['other vast', 'empty objects', TOO_COSTLY],
  ['other blind', 'a short chain', TOO_COSTLY],
  ['other async blind', 'a short chain', TOO_COSTLY],
  ['other async blind', 'a chain', TOO_COSTLY],
  ['zod3 tree', 'one number as text at the end', TOO_COSTLY],
  ['json unique', 'numbers', OK],
  ['json unique', 'empty objects', /Invalid arguments/],
  ['json oneOf', 'words', /Invalid arguments/],
  ['json unevaluated', 'words', /Invalid arguments/],
  ['json strict', 'keys of words', /Invalid arguments/],
])('a tool with %s survives %s', (schema, value, reply) => expectReply(toolCall(schema, VALUES[value]()), reply));

it.each(['zod rows', 'zod3 rows', 'valibot rows', 'arktype rows'])('a custom method with %s survives', (schema) =>
  expectReply(request(`acme/${schema}`, `{"x":${VALUES['empty objects']()}}`), /x\.0\.a: /),
);

it.each<[string, () => string, RegExp]>([
  ['prompt arguments', () => request('prompts/get', `{"name":"prompt","arguments":${keyed('1')}}`), /arguments\.0k/],
  [
    'capabilities',
    () => JSON.stringify(initialize('2025-11-25', { experimental: 0 })).replace('l":0', `l":${keyed('1')}`),
    /experimental\.0k/,
  ],
  ['_meta', () => request('tools/call', `{"name":"length","_meta":${keyed('1')}}`), /^3$/],
  [
    '_meta before the method',
    () => `{"params":{"_meta":${keyed('1', 990_000)}},"jsonrpc":"2.0","id":1,"method":"tools/call"}`,
    /limits\.keys/,
  ],
])('the protocol survives huge %s', (_, message, reply) => expectReply(message(), reply));

it.each<[string, () => string, RegExp]>([
  ['Latin', () => 'x'.repeat(63 * MB), /expected array/],
  ['Chinese', () => '字'.repeat(21 * MB), /expected array/],
  ['Cyrillic', () => 'ж'.repeat(31 * MB), /expected array/],
  ['escaped', () => `\\u5b57${'x'.repeat(63 * MB)}`, /expected array|too large for the memory/],
  ['mixed', () => `字${'x'.repeat(63 * MB)}`, /too large for the memory/],
  ['JSON', () => list('1', 31 * MB), /expected array/],
])('stdio survives 63 MiB of %s text', async (_, text, reply) => {
  server.stdio.send(toolCall('zod numbers', `"${text()}"`));
  expect(textOf(await server.stdio.next())).toMatch(reply);
  await server.expectToServe();
});

it('a recursive schema keeps nothing of the values that it refused', async () => {
  const message = toolCall('zod tree', list('true'));
  for (let round = 0; round < 40; round++) expect(textOf(await server.post(message))).toMatch(/x\.0: /);
  await server.expectToServe();
});
