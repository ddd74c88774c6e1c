import type { Job, JobQueue, JobWorker } from '../../backend/backend.js';
import { INTERNAL_ERROR, ProtocolError, toError } from '../../protocol/errors.js';
import { randomId } from '../../util/bytes.js';
import { sleep } from '../../util/timers.js';
import { drain } from '../connections/drain.js';
import { knownTask } from '../providers/route.js';
import { dispatchMessage } from '../request/dispatch.js';
import { errorForCaller } from '../request/failure.js';
import type { RequestOrigin } from '../request/origin.js';
import type { ServerCore } from '../request/server-core.js';
import { persist } from '../runtime/backend.js';
import type { ServerRuntime } from '../runtime/runtime.js';
import { engineOf, type ServerSource } from '../source.js';
import { readJob, storedCaller, type TaskJob } from './job.js';
import { FIELD, type Outcome, TaskRecord } from './record.js';
import { failure, READS_PER_LEASE, TaskRun, type Work } from './run.js';

interface QueuedWork extends Work {
  server: ServerCore;
}

/** Limits the reruns of an idempotent task, since the task itself may be what crashes its workers. */
const MAX_ATTEMPTS = 5;
const LOST = 'The worker that ran this task was lost. It may have done part of its work, so it is not run again.';
const LATE_START_MS = 50;
const LATE_DRAIN_MS = 1000;

/** Runs the tasks of a job queue. The record, not the queue, decides whether one may start. */
export class TaskWorker {
  readonly #source: ServerSource;
  readonly #runtime: ServerRuntime;
  readonly #readEveryMs: number;
  readonly #worker: JobWorker;
  #stopped = false;

  constructor(source: ServerSource, runtime: ServerRuntime, jobs: JobQueue) {
    this.#source = source;
    this.#runtime = runtime;
    this.#readEveryMs = jobs.leaseMs / READS_PER_LEASE;
    this.#worker = jobs.work((job) => this.#take(job));
  }

  stop(): void {
    this.#stopped = true;
    this.#worker.stop();
  }

  async close(): Promise<void> {
    // A task that was claimed as the shutdown began may have started only after the drain.
    await sleep(LATE_START_MS);
    await drain(this.#runtime, LATE_DRAIN_MS);
    await this.#worker.close();
  }

  /** Runs one job. The job returns to the queue if this resolves with false or rejects, as when the backend is down. */
  async #take(job: Job): Promise<boolean> {
    const task = await TaskRecord.find(this.#runtime, job.id);
    if (!task) return true;
    if (attemptsOf(task) > 0) await job.idle(this.#waitWhileAlive(task));
    if (task.isOver) return true;

    const attempt = attemptsOf(task) + 1;
    const payload = readJob(job.payload);
    const work = payload && (await this.#prepare(task, payload, attempt));
    if (!work || this.#stopped) return false;
    if ('status' in work) return task.end(work).then(() => true);
    const me = randomId();
    const isMine = await persist(
      () => task.claim(FIELD.run(attempt), me),
      () => !this.#stopped,
    );
    if (!isMine) return false;
    if (attempt > 1) {
      const stale = [...[...task.questions.keys()].map(FIELD.question), FIELD.probe, FIELD.message, FIELD.progress];
      await task.write(Object.fromEntries(stale.map((field) => [field, undefined])));
    }
    return new TaskRun(task, work, job, attempt).run((...call) => dispatchMessage(work.server, ...call));
  }

  /** Waits while the task's worker answers liveness probes, since a job is also redelivered after a short outage. */
  async #waitWhileAlive(task: TaskRecord): Promise<void> {
    let unanswered = 0;
    let probedAttempt = -1;
    while (unanswered < READS_PER_LEASE && !task.isOver && !this.#stopped) {
      if (FIELD.probe in task.fields && probedAttempt === attemptsOf(task)) unanswered++;
      else {
        await task.write({ [FIELD.probe]: '1' });
        [unanswered, probedAttempt] = [0, attemptsOf(task)];
      }
      await sleep(this.#readEveryMs);
      await task.reload();
    }
  }

  /** What to run, or how the task ends without running. Undefined if it is for another version of the server. */
  async #prepare(task: TaskRecord, job: TaskJob, attempt: number): Promise<QueuedWork | Outcome | undefined> {
    const exclusive = typeof this.#source === 'function';
    const origin: RequestOrigin = { runtime: this.#runtime, remote: true, exclusive, ...storedCaller(job.auth) };
    let work: QueuedWork | undefined;
    try {
      work = await this.#findWork(task, job, origin);
    } catch (error) {
      return { status: 'failed', error: errorForCaller({ origin }, toError(error)) };
    }
    if (!work || attempt === 1) return work;
    if (!work.mayRunAgain) return failure(LOST);
    return attempt > MAX_ATTEMPTS ? failure(`This task lost its worker ${MAX_ATTEMPTS} times`) : work;
  }

  async #findWork(task: TaskRecord, job: TaskJob, origin: RequestOrigin): Promise<QueuedWork | undefined> {
    const { server: name, call, prepared, unchecked, isUnlisted, isSecondPass = false } = job;
    const source = this.#source;
    const { authInfo, http } = origin;
    const about = { era: 'modern', authInfo, requestInfo: http?.webRequest(), taskId: task.id } as const;
    const server = engineOf(typeof source === 'function' ? await source(about) : source);
    await server.ready;
    if (server.info.name !== name) {
      const message = `A worker of "${server.info.name}" took this task of "${name}": each needs its own backend prefix`;
      throw new ProtocolError(INTERNAL_ERROR, message);
    }
    const { tool } = task.facts;
    const settings = isUnlisted ? task.facts : knownTask(server.router, tool);
    if (!settings) return undefined;
    const admitted = unchecked ? undefined : { tool, prepared };
    return { server, call, origin, admitted, showsId: isSecondPass, mayRunAgain: settings.idempotent === true };
  }
}

function attemptsOf({ fields }: TaskRecord): number {
  let attempts = 0;
  while (FIELD.run(attempts + 1) in fields) attempts++;
  return attempts;
}
