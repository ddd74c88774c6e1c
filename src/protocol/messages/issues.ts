// Turns the issues of a failed validation into one line of text.

import type { StandardSchemaV1 } from '@standard-schema/spec';
import { LIMITS } from '../limits.js';

type Issue = StandardSchemaV1.Issue;

const LONGEST_PATH = 120;
const LONGEST_MESSAGE = 300;
/** The most unions described for one issue. Describing every path through nested unions takes exponential time. */
const MOST_UNIONS = 200;

/** One line for a person or a model: `items.0.id: expected number; name: required`. Its length is bounded. */
export function describeIssues(issues: readonly Issue[]): string {
  const text = Array.from(issues)
    .slice(0, LIMITS.reportedIssues)
    .map((issue) => describeIssue(issue, { unions: MOST_UNIONS }))
    .join('; ');
  return issues.length > LIMITS.reportedIssues ? `${text}; and ${issues.length - LIMITS.reportedIssues} more` : text;
}

function describeIssue(issue: Issue, left: { unions: number }): string {
  const keys = Array.from(issue.path ?? [], (step) => String(typeof step === 'object' ? step.key : step));
  const path = clip(keys.join('.'), LONGEST_PATH);
  const cause = clip(causeOf(issue, left), LONGEST_MESSAGE);
  return path ? `${path}: ${cause}` : cause;
}

/** The message for a value that is none of the allowed ones. */
export function mustBeOneOf(values: readonly unknown[]): string {
  const listed = values.map((value) => (typeof value === 'bigint' ? value : JSON.stringify(value))).join(', ');
  return values.length === 1 ? `must be ${listed}` : `must be one of ${listed}`;
}

/** What Zod 4 and Zod 3 add to the issue of a union or a literal. */
interface ZodIssue extends Issue {
  code?: string;
  errors?: ZodIssue[][];
  unionErrors?: { issues: ZodIssue[] }[];
  values?: unknown[];
  expected?: unknown;
}

/** Zod reports a failed union as "Invalid input", so this describes the branches with the fewest issues instead. */
function causeOf(issue: ZodIssue, left: { unions: number }): string {
  const branches = issue.errors ?? issue.unionErrors?.map(({ issues }) => issues);
  if (issue.message !== 'Invalid input' || !branches?.length || --left.unions < 0) return issue.message;
  const fewest = Math.min(...branches.map((branch) => branch.length));
  const closest = branches.filter((branch) => branch.length === fewest).flatMap((branch) => branch.slice(0, 1));
  // Zod 3 gives a branch's issues their whole path, and Zod 4 the path below the union.
  const depth = issue.unionErrors ? (issue.path?.length ?? 0) : 0;
  const causes = closest.map((each) => ({ ...each, path: each.path?.slice(depth) }));
  const choices = causes.flatMap(choicesOf);
  const others = causes.filter((each) => choicesOf(each).length === 0).slice(0, 3);
  const texts = [
    ...(choices.length > 0 ? [mustBeOneOf(choices)] : []),
    ...others.map((each) => describeIssue(each, left)),
  ];
  return [...new Set(texts)].join(', or ');
}

function choicesOf({ code, path, values = [], expected }: ZodIssue): unknown[] {
  if (path?.length) return [];
  return code === 'invalid_literal' ? [expected] : values;
}

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}
