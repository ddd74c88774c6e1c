import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { parse } from 'yaml';
import { root } from '../../scripts/manifest.js';

export type Role = 'server' | 'client';

export const REVISIONS = ['2025-11-25', '2026-07-28'] as const;
export type Revision = (typeof REVISIONS)[number];

export interface Check {
  id: string;
  status: 'SUCCESS' | 'FAILURE' | 'WARNING' | 'SKIPPED' | 'INFO';
  description?: string;
  errorMessage?: string;
}

/** One scenario on one wire. Without a revision the suite chooses: extensions, and scenarios for older revisions. */
export interface Run {
  role: Role;
  scenario: string;
  revision?: Revision;
  required: boolean;
}

const SUITE = join(root, 'node_modules/@modelcontextprotocol/conformance');
const NODE_20_HOOK = new URL('node20-hook.mjs', import.meta.url).href;

export function runSuite(args: string[]): Promise<{ succeeded: boolean; output: string }> {
  const command = ['--import', NODE_20_HOOK, join(SUITE, 'dist/index.js'), ...args];
  return new Promise((resolve) => {
    execFile(process.execPath, command, { cwd: root, maxBuffer: 64 * 2 ** 20 }, (error, stdout, stderr) => {
      resolve({ succeeded: !error, output: stdout + stderr });
    });
  });
}

/** Every scenario of the pinned suite, once for each revision that it applies to. */
export async function listRuns(role: Role): Promise<Run[]> {
  const { output } = await runSuite(['list', `--${role}`]);
  const listed = [...output.matchAll(/^ {2}- (\S+) \[(.+)]$/gm)];
  if (listed.length === 0) throw new Error(`The suite listed no ${role} scenario:\n${output}`);
  const requirements = new Map(REVISIONS.map((revision) => [revision, requiredBy(revision, role)]));
  return listed.flatMap(([, scenario = '', tags = '']) => {
    const runs = [...requirements]
      .map(([revision, required]): Run => ({ role, scenario, revision, required: required.includes(scenario) }))
      .filter(({ revision, required }) => required || tags.includes(String(revision)));
    return runs.length > 0 ? runs : [{ role, scenario, required: false }];
  });
}

function requiredBy(revision: Revision, role: Role): string[] {
  return parse(readFileSync(join(SUITE, `requirements/${revision}.yaml`), 'utf8'))[role];
}

/** The checks that the suite saved under `output` for a run, in a folder named for the scenario and the time. */
export function readChecks(output: string, { role, scenario }: Run): Check[] | undefined {
  const prefix = join(output, role === 'server' ? `server-${scenario}` : scenario);
  if (!existsSync(dirname(prefix))) return undefined;
  const folder = readdirSync(dirname(prefix)).find(
    (name) => name.replace(/-\d{4}-\d\d-\d\dT.*/, '') === basename(prefix),
  );
  const file = folder && join(dirname(prefix), folder, 'checks.json');
  return file && existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined;
}
