import { type ChildProcess, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { orUndefined } from '../../../util/maybe-promise.js';
import { settlesWithin } from '../../../util/timers.js';

// Stops a child process and its descendants, which it finds in the process table. A separate process group would be
// simpler to kill, but detaches the server from the terminal: Ctrl-C would miss it, and password prompts would fail.

const AFTER_END_OF_INPUT_MS = 2000;
const AFTER_SIGTERM_MS = 1000;
const POLL_MS = 50;

interface ProcessRow {
  pid: number;
  parent: number;
}

/** Closes a child's input, and then ends it and its descendants with SIGTERM and, if needed, SIGKILL. */
export async function endProcessTree(child: ChildProcess, endInput: () => void): Promise<void> {
  const isRunning = (): boolean => child.exitCode === null && child.signalCode === null;
  if (child.pid === undefined || !isRunning()) return;
  const exited = new Promise((resolve) => child.once('exit', resolve));
  // Listed first, since the descendants of a child that has exited can no longer be found.
  let tree = stillRunning([child.pid]);
  endInput();
  await settlesWithin(exited, AFTER_END_OF_INPUT_MS);
  if (process.platform === 'win32') {
    if (isRunning()) killProcessTree(child.pid);
    return;
  }
  for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
    if (!isRunning()) tree = tree.filter((pid) => pid !== child.pid);
    tree = stillRunning(tree);
    if (tree.length === 0 && !isRunning()) return;
    child.kill(signal);
    for (const pid of tree) if (pid !== child.pid) signalIfAlive(pid, signal);
    const deadline = performance.now() + AFTER_SIGTERM_MS;
    while ((tree.length > 0 || isRunning()) && performance.now() < deadline) {
      await sleep(POLL_MS);
      tree = stillRunning(tree);
    }
  }
}

/** Kills a process and its descendants at once. It is synchronous, so an `exit` hook can use it. */
export function killProcessTree(root: number): void {
  if (process.platform === 'win32') run('taskkill', ['/pid', String(root), '/T', '/F']);
  for (const pid of stillRunning([root])) signalIfAlive(pid, 'SIGKILL');
}

/** Those of `roots` that are alive, and all their descendants. */
function stillRunning(roots: number[]): number[] {
  if (roots.length === 0 || process.platform === 'win32') return [];
  const rows = process.platform === 'linux' ? rowsFromProc() : rowsFromPs();
  const found = new Set(rows.filter(({ pid }) => roots.includes(pid)).map(({ pid }) => pid));
  for (const ancestor of found) {
    for (const { pid, parent } of rows) if (parent === ancestor) found.add(pid);
  }
  return [...found];
}

/** Reads the process table from `/proc`, since small containers have no `ps`. */
function rowsFromProc(): ProcessRow[] {
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  return pids.flatMap((pid) => {
    // The process may have exited meanwhile. Node reads a whole file in one native call only for UTF-8.
    const stat = orUndefined(() => readFileSync(`/proc/${pid}/stat`, 'utf8')) ?? '';
    const [state, parent] = stat.slice(stat.lastIndexOf(')') + 2).split(' ', 2);
    return livingRow(pid, parent, state);
  });
}

function rowsFromPs(): ProcessRow[] {
  const table = run('ps', ['-A', '-o', 'pid=', '-o', 'ppid=', '-o', 'state=']);
  return table.split('\n').flatMap((line) => livingRow(...line.trim().split(/\s+/)));
}

function livingRow(pid?: string, parent?: string, state?: string): ProcessRow[] {
  return !state || state.startsWith('Z') ? [] : [{ pid: Number(pid), parent: Number(parent) }];
}

function run(command: string, args: string[]): string {
  return spawnSync(command, args, { windowsHide: true, encoding: 'utf8' }).stdout ?? '';
}

function signalIfAlive(pid: number, signal: NodeJS.Signals): void {
  // It may have just exited, or run as another user.
  orUndefined(() => process.kill(pid, signal));
}
