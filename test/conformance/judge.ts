import { type Check, REVISIONS, type Run } from './suite.js';

export interface Outcome extends Run {
  /** Why the run falls short; empty when it passed. */
  problems: string[];
}

/** The suite skips this scenario whatever the server does, so it alone may pass without a successful check. */
const NEVER_RUN = 'tasks-status-notifications';

/** Checks that cannot apply to us, matched as `id: message`. Any other skipped check is a shortfall. */
const EXPECTED_SKIPS: { scenario: string; check: RegExp; reason: string }[] = [
  { scenario: NEVER_RUN, check: /./, reason: 'the suite has not implemented it' },
  {
    scenario: 'http-standard-headers',
    check: /did not send a (initialize|notifications\/initialized) request/,
    reason: '2026-07-28 has no handshake',
  },
];

/** The suite's own verdict is too kind: it lets warnings pass, and scenarios in which nothing was tested. */
export function findProblems(scenario: string, checks: Check[] | undefined): string[] {
  if (!checks) return ['the suite saved no checks'];
  const problems = checks
    .filter((check) => fallsShort(scenario, check))
    .map((check) => `${check.status} ${describe(check)}`);
  const tested = checks.some(({ id, status }) => status === 'SUCCESS' && !id.startsWith('wire-schema-'));
  return tested || scenario === NEVER_RUN ? problems : [...problems, 'no check of its own succeeded'];
}

function fallsShort(scenario: string, check: Check): boolean {
  if (check.status !== 'SKIPPED') return check.status === 'FAILURE' || check.status === 'WARNING';
  return !EXPECTED_SKIPS.some((skip) => skip.scenario === scenario && skip.check.test(describe(check)));
}

function describe({ id, errorMessage, description }: Check): string {
  return `${id}: ${errorMessage ?? description}`;
}

/** One line for each problem. */
export function shortfalls(outcomes: Outcome[]): string[] {
  return outcomes.flatMap(({ role, scenario, revision, problems }) =>
    problems.map((problem) => `${role} ${scenario}${revision ? ` (${revision})` : ''}: ${problem}`),
  );
}

/** The score of one role. A scenario counts only if it passed on every revision that it ran on. */
export function score(outcomes: Outcome[]): string {
  const required = REVISIONS.flatMap((revision) => {
    const runs = outcomes.filter((outcome) => outcome.required && outcome.revision === revision);
    return runs.length > 0 ? `${fraction(runs)} required by ${revision}` : [];
  });
  return [...required, `${fraction(outcomes)} scenarios in all`].join(', ');
}

function fraction(outcomes: Outcome[]): string {
  const all = new Set(outcomes.map(({ scenario }) => scenario));
  const failed = new Set(outcomes.filter(({ problems }) => problems.length > 0).map(({ scenario }) => scenario));
  return `${all.size - failed.size}/${all.size}`;
}
