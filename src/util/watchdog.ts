// Interrupts synchronous work that runs too long, such as a backtracking regular expression, with a `node:vm` timeout.
export type Watchdog = <T>(work: () => T) => T;

const TIME_LIMIT_MS = 500;

let watchdog: Watchdog | false | undefined;

/** Returns the function that runs work under the time limit, or false on runtimes without `node:vm`. */
export function findWatchdog(): Watchdog | false {
  watchdog ??= createWatchdog();
  return watchdog;
}

/** Runs work under the time limit, where the runtime has one. */
export function withWatchdog<T>(work: () => T): T {
  const run = findWatchdog();
  return run ? run(work) : work();
}

export function isTimeLimit(error: unknown): boolean {
  return Object(error).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
}

function createWatchdog(): Watchdog | false {
  try {
    const { process } = globalThis;
    const vm = process.getBuiltinModule('node:vm');
    const script = new vm.Script('work()');
    const context = vm.createContext({ work: undefined });
    const run = <T>(work: () => T, timeout = TIME_LIMIT_MS): T => {
      const before = process.cpuUsage();
      context.work = work;
      try {
        return script.runInContext(context, { timeout });
      } catch (error) {
        const { user, system } = process.cpuUsage(before);
        const share = (user + system) / 1000 / timeout;
        // The timeout is wall-clock time. If a busy machine gave the work little CPU, retry once with a longer one.
        if (timeout !== TIME_LIMIT_MS || !isTimeLimit(error) || share > 0.6) throw error;
        return run(work, Math.ceil(timeout / Math.max(share, 0.05)));
      } finally {
        context.work = undefined;
      }
    };
    return run(() => true) && run;
  } catch {
    return false;
  }
}
