// Interrupts synchronous work that runs too long, such as a backtracking regular expression, with a `node:vm` timeout.
import { orUndefined } from '../../util/maybe-promise.js';
import { isLarge } from '../limits.js';
import { Allowance, currentAllowance, TIME_LIMIT_MS } from './allowance.js';

type Run = <T>(work: () => T, timeout: number) => T;

/** Compiled validators are quick on a value with fewer parts, whatever its shape. */
export const MANY_VALUES = 20_000;

let run: Run | false | undefined;
let isWatching = false;

/** False on runtimes without `node:vm`. */
export function hasWatchdog(): boolean {
  run ??= orUndefined(createRun) ?? false;
  return run !== false;
}

function createRun(): Run {
  const vm = globalThis.process.getBuiltinModule('node:vm');
  const script = new vm.Script('work()');
  const context = vm.createContext({ work: () => true });
  // Some runtimes have the module, and throw when it is used.
  script.runInContext(context, { timeout: 60_000 });
  return (work, timeout) => {
    context.work = work;
    isWatching = true;
    try {
      return script.runInContext(context, { timeout: Math.ceil(timeout) });
    } finally {
      context.work = undefined;
      isWatching = false;
    }
  };
}

/** Runs work for the time that the current allowance has left, where the runtime can limit it. */
export function withWatchdog<T>(work: () => T): T {
  if (isWatching || !(hasWatchdog() && run)) return work();
  const allowance = currentAllowance() ?? new Allowance();
  allowance.startClock();
  const { steps, ms } = allowance;
  const limit = Math.max(1, TIME_LIMIT_MS - ms);
  try {
    return run(work, limit);
  } catch (error) {
    const share = (allowance.ms - ms) / limit;
    if (!isTimeLimit(error) || share > 0.6) throw error;
    // The timeout is wall-clock time. A busy machine gave the work little CPU, so retry once with a longer one.
    // Half of the CPU time that the first try took counts against it.
    allowance.steps = steps;
    return run(work, (limit * (1 - share / 2)) / Math.max(share, 0.05));
  }
}

/** Whether a value is a peer's, and so large that any validator may be slow on it. From then on its clock runs. */
export function needsWatchdog(value: unknown): boolean {
  const allowance = currentAllowance();
  if (allowance?.isOwn !== false || !(allowance.isHuge || isLarge(value, MANY_VALUES))) return false;
  allowance.markHuge();
  return true;
}

export function isTimeLimit(error: unknown): boolean {
  return Object(error).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
}
