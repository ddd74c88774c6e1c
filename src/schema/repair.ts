import { currentAllowance } from '../protocol/cost/allowance.js';
import { needsWatchdog } from '../protocol/cost/watchdog.js';
import { LIMITS } from '../protocol/limits.js';
import { hasProperties } from '../util/record.js';
import { mayMeanAbsent, OPTIONAL_ENTRIES } from './absent.js';
import { ISO_DATE, TOO_MANY_DATES } from './dates.js';
import { Guide } from './guide/guide.js';
import { listOf } from './json/walk.js';
import { parseLosslessly } from './lossless.js';
import type { Issue, JsonSchema } from './types.js';

/**
 * Repairs a value, or returns it unchanged. `text` says whether strings are kept, read as JSON or read as dates.
 * `issues` are those of a validation that the value has failed. It gives up when the current allowance has no time left.
 */
export type Repair = (
  value: unknown,
  text?: 'keep' | 'json' | 'dates',
  mostDates?: number,
  issues?: Iterable<Issue>,
) => unknown;

/** After this many pieces of text that cannot be repaired, the rest is not tried. */
const MAX_FAILURES = 1000;
/** No model writes a value with more keys than this, and checking it a second time would take over a second. */
const MAX_KEYS = 125_000;

/** A longer text may parse into a huge value, so that work is timed too. */
const LONG_TEXT = 256 * 1024;

/** Subtracts the keys of all objects in a value from `budget`, and stops once that is negative. */
function keysLeft(value: unknown, budget: number): number {
  if (!hasProperties(value)) return budget;
  const keys = Array.isArray(value) ? undefined : Object.keys(value);
  let left = budget - (keys?.length ?? 0);
  const length = keys?.length ?? (value.length as number);
  for (let index = 0; index < length && left >= 0; index++) left = keysLeft(value[keys?.[index] ?? index], left);
  return left;
}

/**
 * Builds the function that fixes common mistakes in arguments. It removes an optional property whose value means "not
 * given". Where the schema refuses a string, it parses that as the number, boolean, null, list or object that the
 * schema takes.
 */
export function repairerFor(schema: JsonSchema): Repair {
  const withRootGuide = Guide.of(schema);

  return (input, mode = 'json', mostDates = Infinity, issues) => {
    const allowance = currentAllowance();
    let isTimed = needsWatchdog(input);
    const isTimeUp = (): boolean => isTimed && allowance?.isTimeUp() === true;
    if ((mode === 'json' || issues) && keysLeft(input, MAX_KEYS) < 0) return input;
    const refused = issues && refusedKeys(input, issues);
    const isBeforeValidation = mode === 'keep' && !issues;
    /** How many of the objects and lists around the current place go through a `preprocess`. */
    let preprocessed = 0;
    let dates = 0;
    const budget = { values: LIMITS.values };
    let failuresLeft = mode === 'keep' ? 0 : MAX_FAILURES;

    const mayChange = (value: unknown): boolean =>
      typeof value === 'string' ? failuresLeft > 0 : typeof value === 'object' && value !== null;

    function repairText(text: string, guide: Guide, depth: number): unknown {
      if (mode === 'dates') {
        const date = guide.wantsDate && dates <= mostDates && parseDate(text);
        if (date) dates++;
        return date || text;
      }
      if (guide.takes(text)) return text;
      if (text.length > LONG_TEXT) {
        allowance?.markHuge();
        isTimed = true;
      }
      const parsed = parseLosslessly(text, depth, budget);
      const isMeant = parsed !== undefined && typeof parsed !== 'string' && guide.takes(parsed);
      if (isMeant) return repair(parsed, guide, depth);
      failuresLeft--;
      return text;
    }

    function repairList(list: unknown[], guide: Guide, depth: number): unknown[] {
      let copy: unknown[] | undefined;
      list.forEach((item, index) => {
        const repaired = mayChange(item) ? repair(item, guide.member(index), depth) : item;
        if (Object.is(repaired, item)) return;
        copy ??= list.slice();
        copy[index] = repaired;
      });
      let { length } = list;
      while (mode !== 'dates' && length > 0 && list[length - 1] === null && guide.isAbsentItem(length - 1)) length--;
      return length < list.length ? (copy ?? list).slice(0, length) : (copy ?? list);
    }

    /** `guide` is for the branches of a union that fit the record, and `whole` for all of them. */
    function meansAbsent(record: Record<string, unknown>, key: string, guide: Guide, whole: Guide): boolean {
      const member = record[key];
      if (mode === 'dates' || !mayMeanAbsent(member)) return false;
      // The author's `preprocess` may give the text a meaning of its own, such as null for "".
      const isRefused = refused?.get(record)?.has(key);
      const mayBeValid = member !== null && (isBeforeValidation || isRefused === false);
      if (mayBeValid && (preprocessed > 0 || guide.member(key).isPreprocessed)) return false;
      // A union is published as one object, so a model also fills in the fields of the other branches.
      if (!guide.declares(key))
        return (whole.declares(key) && !guide.member(key).takes(member)) || guide.isAbsentEntry(key, member);
      if (guide.isAbsent(key, member)) return true;
      // Only validation shows what a custom check or a pattern rules out.
      if (!(isRefused && guide.isOptional(key))) return false;
      return !((member === null || member === 'null') && guide.member(key).isNullable);
    }

    function repairRecord(record: Record<string, unknown>, guide: Guide, whole: Guide, depth: number): object {
      let copy: Record<string, unknown> | undefined;
      for (const key of Object.keys(record)) {
        const member = record[key];
        const isAbsent = meansAbsent(record, key, guide, whole);
        const repaired = !isAbsent && mayChange(member) ? repair(member, guide.member(key), depth) : member;
        if (Object.is(repaired, member) && !isAbsent) continue;
        // The copy has every key as its own, so assigning to `__proto__` sets a member.
        copy ??= { ...record };
        if (isAbsent) delete copy[key];
        else copy[key] = repaired;
      }
      return copy ?? record;
    }

    function repair(value: unknown, guide: Guide, depth: number): unknown {
      if (guide.isSilent || isTimeUp()) return value;
      if (typeof value === 'string') return failuresLeft > 0 ? repairText(value, guide, depth) : value;
      if (typeof value !== 'object' || value === null) return value;
      if (mode === 'json' && standsForEmptyObject(value, guide)) return {};
      const narrowed = guide.narrow(value);
      if (narrowed.isSilent) return value;
      const outer = preprocessed;
      if (isBeforeValidation && guide.isPreprocessed) preprocessed++;
      const repaired = Array.isArray(value)
        ? repairList(value, narrowed, depth + 1)
        : repairRecord(value as Record<string, unknown>, narrowed, guide, depth + 1);
      preprocessed = outer;
      return repaired;
    }

    const repaired = withRootGuide((guide) => repair(input, guide, 0));
    if (isTimeUp()) return input;
    return dates > mostDates ? TOO_MANY_DATES : repaired;
  };
}

/** The keys that issues point at, by the object in `value` that has them. */
function refusedKeys(value: unknown, issues: Iterable<Issue>): Map<unknown, Set<string>> {
  const refused = new Map<unknown, Set<string>>();
  for (const { path = [] } of issues) {
    const keys = Array.from(path, (segment) => String(Object(segment).key ?? segment));
    const last = keys.pop();
    const holder = keys.reduce((parent, key) => Object(parent)[key], value);
    if (last !== undefined) refused.set(holder, (refused.get(holder) ?? new Set<string>()).add(last));
  }
  return refused;
}

/** Whether `[]` was sent where only an object fits, as PHP and Lua write an empty object. */
function standsForEmptyObject(value: object, guide: Guide): boolean {
  return Array.isArray(value) && value.length === 0 && !guide.takes(value) && guide.takes({});
}

/** Whether a schema, or any part of it, may have an optional property. If not, none is ever removed. */
export function mayHaveOptionalProperty(node: unknown): boolean {
  if (!hasProperties(node)) return false;
  const { properties, required, anyOf, oneOf, propertyNames, prefixItems, items, minItems } = node;
  if (['enum', 'const', '$ref'].some((keyword) => keyword in Object(propertyNames))) return true;
  if (OPTIONAL_ENTRIES in node || listOf(prefixItems ?? items).length > Number(minItems ?? 0)) return true;
  if (anyOf || oneOf || Object.keys(properties ?? {}).some((key) => !listOf(required).includes(key))) return true;
  return Object.values(node).some(mayHaveOptionalProperty);
}

/** The moment that ISO 8601 text names. Text without a zone is read as UTC, so that every machine reads it alike. */
function parseDate(text: string): Date | undefined {
  const match = ISO_DATE.exec(text);
  if (!match) return undefined;
  const [, day = '', time, zone = 'Z'] = match;
  // Refuse a day that the month lacks: `Date` would read 30 February as a day in March.
  const dayOfMonth = Number(day.slice(-2));
  if (dayOfMonth > 28 && new Date(day).getUTCDate() !== dayOfMonth) return undefined;
  const date = new Date(time ? `${day}T${time}${zone.toUpperCase()}` : day);
  return Number.isNaN(date.getTime()) ? undefined : date;
}
