import { startTimer } from '../protocol/timers.js';

/** Runs `reconnect` after `delay`, and may return a function that calls it off. */
// biome-ignore lint/suspicious/noConfusingVoidType: a scheduler need not return anything
export type ReconnectionScheduler = (reconnect: () => void, delay: number, attemptCount: number) => (() => void) | void;

function onTimer(reconnect: () => void, delay: number): () => void {
  const timer = startTimer(reconnect, delay);
  return () => clearTimeout(timer);
}

/** The means to end work that takes one step at a time. An `AbortController` for each request would cost far more. */
export class Lifetime {
  endedBy: Error | undefined;
  #stopStep: ((reason: Error) => void) | undefined;

  /** Says how to stop the step that now begins. Throws if the work has already been ended. */
  begin(stopStep: (reason: Error) => void): void {
    if (this.endedBy) throw this.endedBy;
    this.#stopStep = stopStep;
  }

  end(reason: Error): void {
    if (this.endedBy) return;
    this.endedBy = reason;
    this.#stopStep?.(reason);
  }

  sleep(delayMs: number, attempt = 0, schedule: ReconnectionScheduler = onTimer): Promise<void> {
    return new Promise((resolve, reject) => {
      this.begin((reason) => {
        callOff?.();
        reject(reason);
      });
      let callOff: ReturnType<ReconnectionScheduler>;
      callOff = schedule(resolve, delayMs, attempt);
    });
  }
}

/** Waits for `work`, but no longer than `limitMs`. True if it settled in time. */
export function settlesWithin(work: Promise<unknown>, limitMs: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = startTimer(() => resolve(false), limitMs);
    const settled = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(settled, settled);
  });
}
