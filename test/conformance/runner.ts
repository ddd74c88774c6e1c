import { mkdirSync, mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../../scripts/manifest.js';
import { findProblems, type Outcome } from './judge.js';
import { isIsolated } from './namespace.js';
import { listRuns, REVISIONS, type Revision, type Role, type Run, readChecks, runSuite } from './suite.js';

export { type Outcome, score, shortfalls } from './judge.js';
export { isIsolated, runIsolated } from './namespace.js';

export interface Selection {
  /** Only what this revision requires or, with `scenarios`, only on this revision. */
  revision?: Revision;
  /** Scenario names; one that ends in `*` is a prefix. */
  scenarios?: string[];
  /** The folder for the suite's own reports. By default, a new one under .cache/conformance. */
  output?: string;
}

const OUR_CLIENT = 'node --import tsx test/conformance/client.ts';

/** Runs server scenarios against `url`. The calling process must be isolated: see `runIsolated`. */
export async function checkServer(url: URL | string, selection: Selection = {}): Promise<Outcome[]> {
  const { runs, output } = await plan('server', selection);
  const target = ['server', '--url', String(url)];
  // One process for each revision's set, as the suite takes longer to load than most scenarios take to run.
  for (const revision of selection.scenarios ? [] : REVISIONS) {
    if (!runs.some((run) => run.revision === revision)) continue;
    await runSuite([...target, '--requirements', revision, '-o', join(output, revision)]);
  }
  const outcomes: Outcome[] = [];
  for (const run of runs) {
    const checks = readChecks(folderOf(run, output), run);
    outcomes.push(
      checks ? { ...run, problems: findProblems(run.scenario, checks) } : await runAlone(run, target, output),
    );
  }
  return outcomes;
}

/** Runs client scenarios. The calling process must be isolated: see `runIsolated`. */
export async function checkClient(selection: Selection = {}, command = OUR_CLIENT): Promise<Outcome[]> {
  const { runs, output } = await plan('client', selection);
  const outcomes: Outcome[] = [];
  // One by one: given a set, the suite starts every client at once, which upsets timed checks, and ignores exit codes.
  for (const run of runs)
    outcomes.push(await runAlone(run, ['client', '--command', command, '--timeout', '90000'], output));
  return outcomes;
}

export function newOutputFolder(): string {
  const parent = join(root, '.cache/conformance');
  mkdirSync(parent, { recursive: true });
  return mkdtempSync(join(parent, 'run-'));
}

async function plan(role: Role, selection: Selection): Promise<{ runs: Run[]; output: string }> {
  if (!isIsolated())
    throw new Error('The conformance suite runs with loopback only: start this program with runIsolated()');
  const { revision, scenarios, output = newOutputFolder() } = selection;
  const candidates = (await listRuns(role)).filter((run) => !revision || run.revision === revision);
  const runs =
    scenarios?.flatMap((name) => named(candidates, name)) ?? candidates.filter((run) => !revision || run.required);
  return { runs, output };
}

function named(runs: Run[], name: string): Run[] {
  const found = runs.filter(({ scenario }) =>
    name.endsWith('*') ? scenario.startsWith(name.slice(0, -1)) : scenario === name,
  );
  if (found.length === 0) throw new Error(`No scenario of this role and revision is named "${name}"`);
  return found;
}

function folderOf(run: Run, output: string): string {
  return join(output, run.revision ?? 'other');
}

async function runAlone(run: Run, target: string[], output: string): Promise<Outcome> {
  const folder = folderOf(run, output);
  const wire = run.revision ? ['--spec-version', run.revision, '--force'] : [];
  const suite = await runSuite([...target, '--scenario', run.scenario, ...wire, '-o', folder]);
  const problems = findProblems(run.scenario, readChecks(folder, run));
  if (!suite.succeeded && problems.length === 0) problems.push(`the suite failed:\n${suite.output.slice(-1500)}`);
  return { ...run, problems };
}
