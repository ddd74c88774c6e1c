import { startTimer, type Timer } from '../../util/timers.js';

interface Deadline {
  leftMs: number;
  expire(): void;
  timer?: Timer;
  startedAt?: number;
}

/** The time limits of one call. Their timers are paused while the call waits for the answer to a question. */
export class Deadlines {
  readonly #running = new Set<Deadline>();
  #waits = 0;

  /** Returns a function that cancels it. */
  add(limitMs: number, expire: () => void): () => void {
    const deadline: Deadline = { leftMs: limitMs, expire };
    this.#running.add(deadline);
    if (this.#waits === 0) start(deadline);
    return () => {
      this.#running.delete(deadline);
      stop(deadline);
    };
  }

  async pausedDuring<T>(wait: Promise<T>): Promise<T> {
    if (this.#waits++ === 0) this.#running.forEach(stop);
    try {
      return await wait;
    } finally {
      if (--this.#waits === 0) this.#running.forEach(start);
    }
  }
}

function start(deadline: Deadline): void {
  deadline.startedAt = performance.now();
  deadline.timer = startTimer(deadline.expire, Math.max(deadline.leftMs, 0));
}

function stop(deadline: Deadline): void {
  clearTimeout(deadline.timer);
  deadline.leftMs -= performance.now() - (deadline.startedAt ?? 0);
}

export function checkTimeout(subject: string, timeoutMs: number | undefined): void {
  if (timeoutMs === undefined || (typeof timeoutMs === 'number' && timeoutMs > 0)) return;
  throw new RangeError(`The timeoutMs of ${subject} must be a number above 0`);
}
