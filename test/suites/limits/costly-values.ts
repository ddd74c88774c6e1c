// Values within the limits that are costly to parse or to validate.
const MOST = 990_000;

/** JSON text, which is much quicker to make than the value. */
export const list = (item: string, count = MOST): string => `[${new Array(count).fill(item)}]`;
export const keyed = (item: string, count = 99_990): string =>
  `{${Array.from({ length: count }, (_, index) => `"${index.toString(36)}k":${item}`)}}`;
const counting = (): string => `[${Array.from({ length: MOST }, (_, index) => index)}]`;

export const request = (method: string, params: string): string =>
  `{"jsonrpc":"2.0","id":1,"method":"${method}","params":${params}}`;
export const toolCall = (schema: string, x: string): string =>
  request('tools/call', `{"name":"${schema.replaceAll(' ', '-')}","arguments":{"x":${x}}}`);

/** Objects that each have a key of their own, on which engines read fields slowly. */
const distinct = (count: number): string => `[${keyed('1', count).slice(1, -1).replace(/[^,]+/g, '{$&}')}]`;
const WIDE = JSON.stringify(Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`f${index}`, 1])));
const chainTo = (end: string): string => `${'{"next":'.repeat(100)}${end}${'}'.repeat(100)}`;
export const VALUES = {
  words: () => list('"a"'),
  'broken JSON texts': () => list('"["'),
  'numbers as text': () => list('"1"'),
  numbers: counting,
  zeros: () => list('0'),
  ones: () => list('1'),
  'nested ones': () => list(list(list('1', 98), 98), 98),
  dates: () => list('"2025-01-31"'),
  'fewer empty objects': () => list('{}', 19_000),
  'fewer zeros': () => list('0', 39_000),
  'rows of zeros': () => list('{"a":0,"b":0,"c":0}', 38_000),
  'rows of ones': () => list('{"a":1,"b":1,"c":1}', 60_000),
  'empty objects': () => list('{}', 249_000),
  'rows with text': () => list('{"a":"","b":"","c":"1"}', 62_000),
  'objects with text': () => list('{"n":"1"}', 124_000),
  rows: () => list('{"a":"","b":"","c":1}', 62_000),
  'nested words': () => list(list(list('"a"', 98), 98), 98),
  'keys of words': () => keyed('"a"'),
  'keys of numbers': () => keyed('1'),
  'too many keys': () => keyed('1', 990_000),
  'too many objects': () => list('{}'),
  'too many keys as text': () => JSON.stringify(keyed('1', 990_000)),
  'a list as text': () => JSON.stringify(list('1.5')),
  'distinct objects': () => distinct(99_990),
  'fewer distinct objects': () => distinct(9000),
  'one number as text at the end': () => list('1').replace(/1]$/, '"1"]'),
  'a chain': () => `${'{"kind":"b","next":'.repeat(100)}{"kind":"c"}${'}'.repeat(100)}`,
  'a short chain': () => '{"next":{"next":{"next":{"next":{}}}}}',
  'empty lists': () => list('[]', 249_000),
  'keys of empty objects': () => keyed('{}'),
  'one good key, then empty objects': () => keyed('{}').replace('{', `{"first":${WIDE},`),
  'one good item, then empty objects': () => list('{}', 249_000).replace('[', `[${WIDE},`),
  'nested keys of empty objects': () => keyed(keyed('{}', 300), 300),
  'nested keys of numbers': () => keyed(keyed('1', 490), 490),
  'lists of one': () => list('[1]', 249_000),
  'deep lists': () => list(`${'['.repeat(100)}1${']'.repeat(100)}`, 2400),
  chains: () => list(chainTo('1'), 1200),
  'a few chains': () => list(chainTo('1'), 10),
  'chains of objects': () => list(chainTo('{}'), 1200),
  // Each of these takes every pass over a value: for nulls, for dates, and for text after validation has failed.
  'rows to repair': () => list('{"f0":null,"f1":"2025-01-31","f2":"1"}', 41_000),
  'keys to repair': () => keyed('{"f0":"1"}', 62_000).replace(/}$/, ',"z":{"f0":null,"f1":"2025-01-31"}}'),
  'distinct objects to repair': () => distinct(99_990).replace(/]$/, ',{"f0":null,"f1":"2025-01-31","f2":"1"}]'),
  // V8 enters each short string that it parses in a table.
  'distinct words': () => JSON.stringify(Array.from({ length: MOST }, (_, index) => `字${index}`)),
  'keys of nulls': () => keyed('null'),
  'two objects of keys': () => `{"a":${keyed('1')},"b":${keyed('1')},"c":${keyed('"2025-01-31"', 49_000)},"d":null}`,
  'nested keys of chains': () => keyed(keyed(chainTo('1'), 34), 34),
};
