import type { Issue, JsonSchema } from './types.js';

/** Converters leave this keyword where the author's schema wants a `Date`. It is never published. */
export const WANTS_DATE = 'x-wants-date';

export const DATE_TIME: JsonSchema = { type: 'string', format: 'date-time' };
export const DATE_OBJECT: JsonSchema = { ...DATE_TIME, [WANTS_DATE]: true };

/** What the repair gives for a value with more dates than it may make. */
export const TOO_MANY_DATES: unique symbol = Symbol('too many dates');

export const ISO_DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:?\d\d)?)?$/i;

/** Whether any text in a value, at any depth, looks like a date. */
export function hasDateText(value: unknown): boolean {
  if (typeof value === 'string') return value[4] === '-' && ISO_DATE.test(value);
  if (typeof value !== 'object' || value === null) return false;
  if (Array.isArray(value)) return value.some(hasDateText);
  for (const key in value) if (hasDateText((value as JsonSchema)[key])) return true;
  return false;
}

/** Rewrites a library's "expected a Date" issue to ask for ISO text, since a caller cannot send a `Date`. */
export function withDateHint(issue: Issue): Issue {
  if (!/^[^"]*(expected date(, | but )received|must be a Date)/i.test(issue.message)) return issue;
  return { path: issue.path, message: 'Expected a date as ISO 8601 text, such as "2025-01-31T09:30:00Z"' };
}
