import { LIMITS } from '../protocol/limits.js';
import { parseLosslessly } from '../schema/lossless.js';
import { repairerFor } from '../schema/repair.js';
import type { JsonSchema } from '../schema/types.js';
import { isRecord } from '../util/record.js';
import { didYouMean, usageError } from './command-line.js';

type Arguments = Record<string, unknown>;

/** Matches `key=text` and `key:=json`. A key cannot contain `//`, so a URL with a query does not match. */
const PAIR = /^((?:(?!\/\/)[^=])+?)(:?=)(.*)$/s;

export function isPair(word: string): boolean {
  return PAIR.test(word);
}

/** Reads `key=text`, which the schema gives its type, and `key:=json`, on top of the object of `--args`. */
export function readArguments(pairs: string[], schema: JsonSchema, json = '{}', owner = 'tool'): Arguments {
  const base = readJson(json, '--args');
  if (!isRecord(base)) throw usageError('--args takes a JSON object, such as \'{"a": 1}\'.');
  const repair = repairerFor(schema) as (value: Arguments) => Arguments;
  const typed = (key: string, value: unknown): unknown => repair({ [key]: value })[key];
  const values = new Map<string, unknown>();
  const lists = new Map<string, unknown[]>();
  for (const pair of pairs) {
    const [, key = '', operator, text = ''] = PAIR.exec(pair) ?? [];
    assertNoTypo(key, schema, owner);
    const value = operator === ':=' ? readJson(text, `${key}:=`) : typed(key, text);
    const isItem = operator === '=' && typeof value === 'string' && Array.isArray(typed(key, '[]'));
    if (values.has(key) || (lists.has(key) && !isItem)) throw usageError(`The argument ${key} is given twice.`);
    if (isItem) lists.set(key, [...(lists.get(key) ?? []), text]);
    else values.set(key, value);
  }
  return { ...base, ...repair(Object.fromEntries(lists)), ...Object.fromEntries(values) };
}

function readJson(text: string, where: string): unknown {
  const value = parseLosslessly(text, 0, { values: LIMITS.values });
  if (value !== undefined) return value;
  throw usageError(`${where} takes JSON, with double quotes, no key twice and no number too long to be exact: ${text}`);
}

/** Rejects an argument that looks mistyped. Most servers ignore unknown ones, so a misspelt `dryRun` would act. */
function assertNoTypo(
  key: string,
  { properties, additionalProperties, patternProperties }: JsonSchema,
  owner: string,
): void {
  const names = Object.keys(properties ?? {});
  if (names.includes(key) || additionalProperties || patternProperties) return;
  const suggestion = didYouMean(key, names);
  if (!suggestion && additionalProperties !== false) return;
  throw usageError(`The ${owner} has no argument "${key}".${suggestion || ` It takes ${names.join(', ') || 'none'}.`}`);
}
