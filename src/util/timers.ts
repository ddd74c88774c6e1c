export type Timer = ReturnType<typeof setTimeout>;

/** The longest delay that `setTimeout` supports. A longer one would overflow and fire at once. */
const LONGEST_DELAY_MS = 2 ** 31 - 1;

export function startTimer(callback: () => void, delayMs: number): Timer {
  return setTimeout(callback, Math.min(delayMs, LONGEST_DELAY_MS));
}

/** A timer for housekeeping, which does not keep the process alive. */
export function startIdleTimer(callback: () => void, delayMs: number): Timer {
  const timer = startTimer(callback, delayMs);
  timer.unref?.();
  return timer;
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => startTimer(resolve, ms));
}

/** Waits for `work` to settle, but no longer than `limitMs`. True if it did in time. */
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

const POLL_MS = 50;

/** Polls until `isBusy` returns false. It does not keep the process alive. */
export async function waitWhile(isBusy: () => boolean): Promise<void> {
  while (isBusy()) await new Promise<void>((resolve) => startIdleTimer(resolve, POLL_MS));
}
