// What the Redis and SQLite job queues share: their options, the retry delay, and the limit on concurrent jobs.
import { addTo } from '../util/record.js';
import { ShareRule } from '../util/share.js';

export interface JobOptions {
  /** Tasks that this process runs at once, not counting those that wait for an answer. 100 by default; 0 for none. */
  concurrency: number;
  /** Tasks that may wait for a worker before more are refused. 100,000 by default. */
  maxQueued: number;
  /** How long a worker may go without renewing its lease before its tasks are recovered. Ten seconds by default. */
  leaseMs: number;
}

export const RETRY_MS = 250;

export function withJobDefaults({
  concurrency = 100,
  maxQueued = 100_000,
  leaseMs = 10_000,
}: Partial<JobOptions>): JobOptions {
  if (![concurrency, maxQueued, leaseMs - 1].every((count) => Number.isSafeInteger(count) && count >= 0)) {
    throw new RangeError('concurrency, maxQueued and leaseMs must be whole numbers, and leaseMs above 0');
  }
  return { concurrency, maxQueued, leaseMs };
}

/** The delay before a requeued job runs again: a tenth of its age, between `RETRY_MS` and one lease. */
export function retryDelay(createdAt: number, leaseMs: number): number {
  return Math.round(Math.max(RETRY_MS, Math.min((Date.now() - createdAt) / 10, leaseMs)));
}

/** Limits how many jobs run at once, first come, first served, and counts the permits that each user holds. */
export class Semaphore {
  readonly #waiting: (() => void)[] = [];
  readonly #heldBy = new Map<string, number>();
  readonly #rule = new ShareRule();
  #free: number;

  constructor(count: number) {
    this.#free = count;
  }

  get hasFreePermit(): boolean {
    return this.#free > 0;
  }

  ownersOverShare(): string[] {
    return [...this.#heldBy.keys()].filter((owner) => !this.hasShare(owner));
  }

  /** Whether one more permit, free now or the next to be released, would be within this user's share. */
  hasShare(owner: string): boolean {
    return this.#rule.allows(owner, this.#heldBy.get(owner) ?? 0, 1, Math.max(this.#free, 1));
  }

  /** Waits for a permit, and resolves with the function that releases it. */
  async acquire(owner: string): Promise<() => void> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    addTo(this.#heldBy, owner, 1);
    return () => {
      addTo(this.#heldBy, owner, -1);
      const next = this.#waiting.shift();
      if (next) next();
      else this.#free++;
    };
  }
}

/** One job's permit. The job gives it up while it waits for input, and acquires it again afterwards. */
export class Permit {
  readonly #acquire: () => Promise<() => void>;
  #release: (() => void) | undefined;
  /** How many waits are in progress. A final `release` adds one that never ends, so nothing is acquired after it. */
  #waits = 0;

  constructor(semaphore: Semaphore, owner: string) {
    this.#acquire = () => semaphore.acquire(owner);
  }

  async acquire(): Promise<void> {
    const release = await this.#acquire();
    if (this.#release || this.#waits > 0) release();
    else this.#release = release;
  }

  releaseDuring<T>(waiting: Promise<T>): Promise<T> {
    this.release();
    return waiting.finally(() => --this.#waits === 0 && this.acquire());
  }

  release(): void {
    this.#waits++;
    this.#release?.();
    this.#release = undefined;
  }
}
