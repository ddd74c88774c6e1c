import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isPair, readArguments } from '../../src/cli/tool-arguments.js';
import { seeded } from '../support/property.js';

const schema = {
  type: 'object',
  properties: {
    text: { type: 'string' },
    count: { $ref: '#/$defs/count' },
    dryRun: { type: 'boolean' },
    either: { type: ['string', 'number'] },
    numbers: { type: 'array', items: { type: 'number' } },
    filter: { type: 'object' },
    anything: {},
  },
  $defs: { count: { anyOf: [{ type: 'number' }, { type: 'null' }] } },
};
const read = (...pairs: string[]) => readArguments(pairs, schema);
const asJson = (value: unknown) => JSON.parse(JSON.stringify(value));

test.each([
  [['text=02134'], { text: '02134' }],
  [['text=a=b:=c'], { text: 'a=b:=c' }],
  [['text='], { text: '' }],
  [['count=null', 'dryRun=false'], { count: null, dryRun: false }],
  [['either=5', 'anything=5'], { either: '5', anything: '5' }],
  [['either:=5', 'count:="5"'], { either: 5, count: '5' }],
  [['numbers=1'], { numbers: [1] }],
  [['numbers=1', 'numbers=2.5'], { numbers: [1, 2.5] }],
  [['numbers=[1,2]', 'filter={"a":1}'], { numbers: [1, 2], filter: { a: 1 } }],
  [['count=12345678901234567891'], { count: '12345678901234567891' }],
])('%j', (pairs, expected) => {
  expect(read(...pairs)).toEqual(expected);
});

test.each([
  [['text=a', 'text=b'], 'given twice'],
  [['numbers=1', 'numbers=[2]'], 'given twice'],
  [['dryrun=true'], 'Did you mean dryRun?'],
  [["filter:={'a':1}"], 'takes JSON'],
  [['count:=12345678901234567891'], 'too long to be exact'],
])('%j is refused', (pairs, cause) => {
  expect(() => read(...pairs)).toThrow(cause);
});

test('pairs win over --args, and a URL with a query is no pair', () => {
  expect(readArguments(['text=b'], schema, '{"text":"a","count":1}')).toEqual({ text: 'b', count: 1 });
  expect(['https://a.example/?b=c', 'url=https://a.example/?b=c', '=x'].map(isPair)).toEqual([false, true, false]);
});

test('any text stays that text, and any number that number', () => {
  const text = fc.oneof(fc.string({ unit: 'binary' }), fc.json());
  const number = fc.double({ noNaN: true, noDefaultInfinity: true }).map(asJson);
  const property = fc.property(text, fc.array(number, { minLength: 1 }), (text, numbers) => {
    const pairs = [`text=${text}`, `count=${numbers[0]}`, ...numbers.map((each) => `numbers=${each}`)];
    expect(read(...pairs)).toEqual({ text, count: numbers[0], numbers });
  });
  fc.assert(property, seeded());
});

test('key:=json gives that value under that key, whatever the key', () => {
  const key = fc.oneof(fc.constantFrom('__proto__', 'constructor'), fc.stringMatching(/^[\w.$ -]{1,12}$/));
  const property = fc.property(key, fc.jsonValue(), (key, value) => {
    const json = JSON.stringify(value);
    expect(JSON.stringify(readArguments([`${key}:=${json}`], {}))).toBe(`{"${key}":${json}}`);
  });
  fc.assert(property, seeded());
});
