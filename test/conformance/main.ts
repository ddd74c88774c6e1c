// npm run conformance -- [server|client] [2025-11-25|2026-07-28|all] [scenario or prefix* ...]
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  checkClient,
  checkServer,
  isIsolated,
  newOutputFolder,
  type Outcome,
  runIsolated,
  type Selection,
  score,
  shortfalls,
} from './runner.js';
import { startFixture } from './start-fixture.js';
import { REVISIONS, type Role } from './suite.js';

const ROLES: Role[] = ['server', 'client'];

async function checkFixture(selection: Selection): Promise<Outcome[]> {
  const fixture = await startFixture();
  try {
    return await checkServer(fixture.url, selection);
  } finally {
    await fixture.close();
  }
}

async function main(args: string[]): Promise<number> {
  const role = ROLES.find((name) => args.includes(name));
  const revision = REVISIONS.find((name) => args.includes(name));
  const scenarios = args.filter((arg) => ![role, revision, 'all'].includes(arg));
  if (scenarios.length > 0 && !role) throw new Error(`Say whose scenario "${scenarios[0]}" is: server or client`);
  const output = newOutputFolder();
  const selection = { revision, output, scenarios: scenarios.length > 0 ? scenarios : undefined };
  const scores: string[] = [];
  let passed = true;
  for (const side of role ? [role] : ROLES) {
    const outcomes = await (side === 'server' ? checkFixture(selection) : checkClient(selection));
    for (const line of shortfalls(outcomes)) console.log(line);
    passed &&= outcomes.every(({ problems }) => problems.length === 0);
    scores.push(`${side}: ${score(outcomes)}`);
  }
  console.log(`The suite's reports are in ${relative('.', output)}\n${scores.join('\n')}`);
  return passed ? 0 : 1;
}

const args = process.argv.slice(2);
process.exitCode = await (isIsolated() ? main(args) : runIsolated(fileURLToPath(import.meta.url), args));
