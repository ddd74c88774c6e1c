import { randomId } from '../../util/bytes.js';
import { detached } from '../../util/detached.js';
import { settlesWithin } from '../../util/timers.js';
import { BackendError, type JobDetails, type JobQueue, type JobWorker, type RunJob } from '../backend.js';
import { type JobOptions, Permit, RETRY_MS, retryDelay, Semaphore } from '../scheduling.js';
import { type Database, every } from './database.js';
import { SqliteQuota } from './quota.js';
import type { SqliteStore } from './store.js';

const CLOSE_MS = 1000;
const DAY_MS = 24 * 3600 * 1000;
const FOR_EVER_MS = 100 * 365 * DAY_MS;
const USED_KEY = 'v1:jobs-used';

interface JobRow {
  id: string;
  owner: string;
  created_at: number;
}

/** A job queue in a SQLite table, with payloads in the store. A job is available whenever no worker holds its lease. */
export class SqliteJobs implements JobQueue {
  readonly leaseMs: number;
  readonly #db: Database;
  readonly #store: SqliteStore;
  readonly #waiting: SqliteQuota;
  readonly #concurrency: number;
  /** Callbacks that wake this process's workers when a job is added. Workers of other processes poll. */
  readonly #wakers = new Set<() => void>();

  constructor(db: Database, store: SqliteStore, { concurrency, leaseMs, maxQueued }: JobOptions) {
    this.leaseMs = leaseMs;
    this.#db = db;
    this.#store = store;
    this.#waiting = new SqliteQuota(db, store, 'queue', maxQueued);
    this.#concurrency = concurrency;
  }

  async add(id: string, payload: string, details: JobDetails = { owner: '', ttlMs: DAY_MS }): Promise<void> {
    const { owner, ttlMs, isClaimed } = details;
    this.#db.transaction(() => {
      // Priority falls with the number of jobs that the user has waiting, so a backlog delays only its owner.
      const priority = isClaimed ? 1 : this.#waiting.chargeSync(id, { owner, amount: 1, ttlMs });
      if (priority === 0) throw new BackendError('full', 'Too many tasks are already waiting for a worker (maxQueued)');
      const now = Date.now();
      const dueAt = isClaimed ? now + this.leaseMs : now;
      this.#db.run('INSERT INTO mcpwire_jobs VALUES (?, ?, ?, ?, ?, NULL)', id, owner, priority, now, dueAt);
      this.#store.writeSync(payloadKey(id), { payload }, ttlMs);
      this.#store.writeSync(USED_KEY, { used: '1' }, FOR_EVER_MS);
    });
    for (const wake of this.#wakers) wake();
  }

  async wasUsed(): Promise<boolean> {
    return 'used' in this.#store.readSync(USED_KEY);
  }

  work(run: RunJob): JobWorker {
    const lease = randomId(9);
    const semaphore = new Semaphore(this.#concurrency);
    const active = new Map<string, Promise<unknown>>();
    let isStopped = this.#concurrency === 0;

    const takeJobs = (): void => {
      while (!isStopped && semaphore.hasFreePermit) {
        const job = this.#leaseNext(lease, semaphore.ownersOverShare());
        if (!job) return;
        // This process still runs it, and only failed to renew the lease in time.
        if (active.has(job.id)) continue;
        const running = this.#run(job, lease, new Permit(semaphore, job.owner), run).catch((error) => {
          if (!(error instanceof BackendError)) this.#db.onerror?.(error);
        });
        active.set(job.id, running);
        void running.then(() => active.delete(job.id) && wake());
      }
    };
    // A failure has been reported, and the next poll tries again.
    const wake = (): void => void detached(() => Promise.resolve().then(takeJobs)).catch(() => undefined);
    const renew = (): void => {
      const sql = 'UPDATE mcpwire_jobs SET due_at = ? WHERE id = ? AND lease = ?';
      if (active.size === 0) return;
      this.#db.transaction(() =>
        [...active.keys()].map((id) => this.#db.run(sql, Date.now() + this.leaseMs, id, lease)),
      );
    };
    const timers = detached(() => [every(RETRY_MS, takeJobs), every(this.leaseMs / 3, renew)]);
    this.#wakers.add(wake);
    wake();

    const stop = (): void => {
      isStopped = true;
      this.#wakers.delete(wake);
    };
    return {
      stop,
      async close() {
        stop();
        await settlesWithin(Promise.all(active.values()), CLOSE_MS);
        for (const clear of timers) clear();
      },
    };
  }

  #leaseNext(lease: string, skippedOwners: string[]): JobRow | undefined {
    const now = Date.now();
    const select = `SELECT id, owner, created_at FROM mcpwire_jobs
      WHERE due_at <= ? AND owner NOT IN (SELECT value FROM json_each(?)) ORDER BY priority, rowid LIMIT 1`;
    const [job] = this.#db.all<JobRow>(select, now, JSON.stringify(skippedOwners));
    const sql = 'UPDATE mcpwire_jobs SET due_at = ?, lease = ? WHERE id = ? AND due_at <= ?';
    // Another process may have been quicker.
    if (!job || this.#db.run(sql, now + this.leaseMs, lease, job.id, now)) return job;
    return this.#leaseNext(lease, skippedOwners);
  }

  async #run({ id, created_at }: JobRow, lease: string, permit: Permit, run: RunJob): Promise<void> {
    let isDone = false;
    await permit.acquire();
    try {
      await this.#waiting.release(id);
      const { payload } = this.#store.readSync(payloadKey(id));
      isDone = payload === undefined || (await run({ id, payload, idle: (waiting) => permit.releaseDuring(waiting) }));
    } finally {
      permit.release();
      const dueAt = Date.now() + retryDelay(Number(created_at), this.leaseMs);
      if (!isDone) this.#db.run('UPDATE mcpwire_jobs SET due_at = ? WHERE id = ? AND lease = ?', dueAt, id, lease);
      else if (this.#db.run('DELETE FROM mcpwire_jobs WHERE id = ? AND lease = ?', id, lease)) {
        this.#store.removeSync(payloadKey(id));
      }
    }
  }
}

function payloadKey(id: string): string {
  return `v1:job:${id}`;
}
