import type { Job as BullJob, JobsOptions, Queue, Worker } from 'bullmq';
import type { Redis } from 'ioredis';
import { randomId } from '../../util/bytes.js';
import { detached } from '../../util/detached.js';
import { settlesWithin, sleep } from '../../util/timers.js';
import { BackendError, type Job, type JobDetails, type JobQueue, type JobWorker, type RunJob } from '../backend.js';
import { type JobOptions, Permit, RETRY_MS, retryDelay, Semaphore } from '../scheduling.js';
import { ignore, type RedisConnection } from './connection.js';
import { RedisQuota } from './quota.js';

type BullMq = typeof import('bullmq');

const QUEUE = 'tasks';
/** The most jobs that a worker holds, including those that wait for an answer and so use no permit. */
const MAX_ACTIVE = 10_000;
const CLOSE_MS = 1000;
/** The pause after a job whose owner has no share left, so that a queue full of them is not read in a tight loop. */
const OVER_SHARE_MS = 25;
/** A BullMQ job's name is its owner. This name is used when there is no owner. */
const NO_OWNER = 'task';
const LOWEST_PRIORITY = 2 ** 20;
const DAY_MS = 24 * 3600 * 1000;

async function loadBullMq(): Promise<BullMq> {
  try {
    return await import('bullmq');
  } catch (cause) {
    throw new Error('Tasks on Redis need BullMQ: npm install bullmq', { cause });
  }
}

/** Jobs on BullMQ, which is loaded when the first is added or worked on. */
export function redisJobs(connection: RedisConnection, options: JobOptions): JobQueue {
  const prefix = `${connection.prefix}v1:jobs`;
  const queues = new WeakMap<Redis, Queue>();
  const waiting = new RedisQuota(connection, 'queue', options.maxQueued);

  /** Charges a job to the queue's quota. Its priority falls with its owner's backlog, so others are not delayed. */
  async function schedule(id: string, { owner, ttlMs, isClaimed }: JobDetails): Promise<JobsOptions> {
    if (isClaimed) return { delay: options.leaseMs };
    const count = await waiting.chargeAndCount(id, { owner, amount: 1, ttlMs });
    if (count === 0) throw new BackendError('full', 'Too many tasks are already waiting for a worker (maxQueued)');
    return { priority: Math.min(count, LOWEST_PRIORITY) };
  }

  async function enqueue(redis: Redis, { Queue }: BullMq, ...job: Parameters<Queue['add']>): Promise<void> {
    const known = queues.get(redis);
    const settings = { connection: redis, prefix, skipWaitingForReady: true, skipVersionCheck: true };
    const queue = known ?? new Queue(QUEUE, settings).on('error', ignore);
    queues.set(redis, queue);
    try {
      if (!known) await redis.set(`${prefix}-used`, '1');
      await queue.add(...job);
    } catch (error) {
      // A BullMQ queue whose initialization failed never recovers, so the next job creates a new one.
      if (!known && queues.delete(redis)) void queue.close().catch(ignore);
      throw error;
    }
  }

  return {
    leaseMs: options.leaseMs,
    async add(id, payload, details = { owner: '', ttlMs: DAY_MS }) {
      const bullMq = await loadBullMq();
      const settings = { ...(await schedule(id, details)), jobId: id, removeOnComplete: true, removeOnFail: true };
      try {
        await connection.run((redis) => enqueue(redis, bullMq, details.owner || NO_OWNER, payload, settings));
      } catch (error) {
        await waiting.release(id).catch(ignore);
        throw error;
      }
    },
    wasUsed: () => connection.run(async (redis) => (await redis.exists(`${prefix}-used`)) > 0),
    work(run) {
      const start: RunJob = (job) => waiting.release(job.id).then(() => run(job));
      return detached(() => new RedisWorker(connection, prefix, options, start));
    },
  };
}

/** Runs jobs from the queue. It fetches them itself, since BullMQ's loop would count idle jobs against the limit. */
class RedisWorker implements JobWorker {
  readonly #connection: RedisConnection;
  readonly #leaseMs: number;
  readonly #semaphore: Semaphore;
  readonly #run: RunJob;
  readonly #active = new Map<BullJob, Promise<void>>();
  #disconnect: (() => Promise<void>) | undefined;
  #stopped = false;

  constructor(connection: RedisConnection, prefix: string, { concurrency, leaseMs }: JobOptions, run: RunJob) {
    this.#connection = connection;
    this.#leaseMs = leaseMs;
    this.#semaphore = new Semaphore(concurrency);
    this.#run = run;
    if (concurrency > 0) this.#work(prefix).catch((error) => connection.report(error));
  }

  stop(): void {
    this.#stopped = true;
  }

  async close(): Promise<void> {
    this.stop();
    await settlesWithin(Promise.all(this.#active.values()), CLOSE_MS);
    await this.#disconnect?.();
  }

  async #work(prefix: string): Promise<void> {
    const worker = await this.#open(prefix);
    while (worker && !this.#stopped) {
      // Fetch a job only once a permit is free.
      await this.#semaphore.acquire('').then((release) => release());
      if (this.#stopped) return;
      const token = randomId();
      const isFull = this.#active.size >= MAX_ACTIVE;
      const job = isFull ? null : await worker.getNextJob(token).catch((error) => this.#failed(error));
      if (job === null) await sleep(RETRY_MS);
      else if (job) await this.#take(job, token);
    }
  }

  /** Resolves when the job has a permit, or has been handed back. */
  async #take(job: BullJob, token: string): Promise<void> {
    const owner = job.name === NO_OWNER ? '' : job.name;
    if (this.#semaphore.hasShare(owner)) {
      return new Promise((onstarted) => this.#active.set(job, this.#process(job, token, owner, onstarted)));
    }
    await Promise.all([job.moveToDelayed(Date.now() + RETRY_MS, token).catch(ignore), sleep(OVER_SHARE_MS)]);
  }

  async #open(prefix: string): Promise<Worker | undefined> {
    const { Worker } = await loadBullMq();
    const redis = await this.#connection.connectWorker();
    this.#disconnect = async () => redis.disconnect();
    // BullMQ reads the version with INFO, which an access list may deny. Without it, waits are in whole seconds.
    const hasInfo = !this.#stopped && (await redis.info('server').then(Boolean, () => false));
    if (this.#stopped) return void redis.disconnect();
    const worker = new Worker(QUEUE, null, {
      connection: redis,
      prefix,
      skipVersionCheck: !hasInfo,
      lockDuration: this.#leaseMs,
      stalledInterval: Math.ceil(this.#leaseMs / 2),
      // The `run` callback decides whether a stalled job may run again, so BullMQ must never fail it.
      maxStalledCount: Number.MAX_SAFE_INTEGER,
    }).on('error', (error) => this.#failed(error));
    const renewals = setInterval(() => redis.status === 'ready' && this.#renew(), this.#leaseMs / 3);
    this.#disconnect = async () => {
      clearInterval(renewals);
      await settlesWithin(worker.close(true), CLOSE_MS);
      redis.disconnect();
    };
    await worker.startStalledCheckTimer();
    return worker;
  }

  async #process(job: BullJob, token: string, owner: string, onstarted: () => void): Promise<void> {
    const permit = new Permit(this.#semaphore, owner);
    await permit.acquire();
    onstarted();
    const given: Job = { id: job.id as string, payload: job.data, idle: (waiting) => permit.releaseDuring(waiting) };
    const isDone = !this.#stopped && (await this.#run(given).catch((error) => this.#failed(error)));
    permit.release();
    // If the lease has expired, this fails and the job is delivered again.
    const retryAt = Date.now() + retryDelay(job.timestamp, this.#leaseMs);
    await (isDone ? job.moveToCompleted(null, token, false) : job.moveToDelayed(retryAt, token)).catch(ignore);
    this.#active.delete(job);
  }

  #renew(): void {
    for (const job of this.#active.keys()) job.extendLock(job.token as string, this.#leaseMs).catch(ignore);
  }

  #failed(error: unknown): null {
    if (!this.#stopped && !(error instanceof BackendError)) this.#connection.report(error);
    return null;
  }
}
