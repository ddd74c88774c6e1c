import { createTaskResult, detailedTask } from '../../core/ext/task-builders.js';
import type { CreateTaskResult, DetailedTask } from '../../core/ext/tasks.js';
import { TASK_PROGRESS_META_KEY } from '../../protocol/conventions/meta-keys.js';
import { isParked, withCancel, withOutcomes } from '../../protocol/conventions/parked.js';
import { BrandedError, receivedError, toError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { invalidResult, readWire } from '../../protocol/messages/check.js';
import { keepDigits } from '../../protocol/messages/json.js';
import type { OutgoingRequest } from '../../protocol/rpc/connection.js';
import { SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import type * as Spec from '../../protocol/types.js';
import { Backoff, DEFAULT_RECONNECTION } from '../../util/backoff.js';
import { isRecord } from '../../util/record.js';
import type { WaitingCall } from '../connection/cancellations.js';
import { withoutTimeout } from '../connection/connection.js';
import type { ClientRequestOptions } from '../options.js';
import { Lifetime } from '../transports/lifetime.js';
import { isRetryable } from '../transports/retry.js';
import { statusOf } from '../transports/transport.js';
import { answerAll, type Call, type CallSession, unsupportedResult } from './call.js';
import { getLegacyTask } from './legacy-tasks.js';

export interface WaitForTaskOptions extends ClientRequestOptions {
  /** Gets the task each time it is polled. */
  onstatus?: (task: DetailedTask) => void;
}

const DEFAULT_POLL_MS = 1000;
const MIN_POLL_MS = 10;
/** Retries a failed poll for about half a minute, to outlast a restart of the server or its backend. */
const POLL_RETRIES = { ...DEFAULT_RECONNECTION, maxReconnectionDelay: 5000, maxRetries: 9 };

/** Polls the task that a call was answered with, until it ends. Aborting the call cancels the task. */
export function followTask(call: Call, handle: Spec.Result): Promise<Spec.Result> {
  const { taskId, status, pollIntervalMs = DEFAULT_POLL_MS } = readHandle(handle);
  return new TaskPoller(call, taskId, true).run(status === 'working' ? pollIntervalMs : 0);
}

/** Polls one task, reports its progress and answers its questions. */
export class TaskPoller {
  readonly #call: Call;
  readonly #taskId: string;
  /** Whether a failure of the call cancels the task. */
  readonly #ownsTask: boolean;
  readonly #cancelRequest: OutgoingRequest;
  readonly #lifetime = new Lifetime();
  /** False once the task has ended, or the server cannot be reached. */
  #canCancel = true;
  /** Set while a question is open. */
  #asking: WaitingCall | undefined;
  #answered = new Set<string>();
  #message: string | undefined;
  #progress = Number.NEGATIVE_INFINITY;
  #quietSince = performance.now();

  constructor(call: Call, taskId: string, ownsTask: boolean) {
    this.#call = call;
    this.#taskId = taskId;
    this.#ownsTask = ownsTask;
    this.#cancelRequest = {
      method: 'tasks/cancel',
      params: withCancel({ taskId }, new Error('The call was given up')),
    };
  }

  async run(firstPauseMs: number): Promise<Spec.Result> {
    const { session, options } = this.#call;
    try {
      return await session.connection.guard(withoutTimeout(options), (signal) => this.#poll(firstPauseMs, signal));
    } catch (thrown) {
      const error = toError(thrown);
      this.#lifetime.end(error);
      if (!this.#ownsTask) throw thrown;
      if (this.#asking) this.#asking.cancel(error);
      else if (this.#canCancel) session.connection.call(this.#cancelRequest, forTask(options)).catch(() => undefined);
      Reflect.set(error, 'taskId', this.#taskId);
      throw error;
    }
  }

  async #poll(firstPauseMs: number, signal: AbortSignal): Promise<Spec.Result> {
    const { session, options } = this.#call;
    const { onstatus, onprogress, resetTimeoutOnProgress }: WaitForTaskOptions = options;
    for (let pauseMs = firstPauseMs; ; ) {
      await this.#pause(pauseMs);
      const task = await this.#retry(signal, (sending) => getTask(session, this.#taskId, sending, options));
      onstatus?.(task);
      for (const report of this.#newReports(task)) {
        this.#progress = report.progress;
        this.#message = report.message;
        if (resetTimeoutOnProgress) this.#quietSince = performance.now();
        onprogress?.(report);
      }
      if (task.status !== 'working' && task.status !== 'input_required') {
        this.#canCancel = false;
        return resultOf(task);
      }
      const hasAnswered =
        task.status === 'input_required' &&
        (await this.#answer(task.inputRequests, isParked(task as Spec.Result), signal));
      pauseMs = hasAnswered ? 0 : (task.pollIntervalMs ?? DEFAULT_POLL_MS);
    }
  }

  /** Returns the progress reports not seen before. Without progress numbers, each new status message is one step. */
  #newReports({ _meta, status, statusMessage: message }: DetailedTask): Spec.Progress[] {
    const reports = isRecord(_meta) && _meta[TASK_PROGRESS_META_KEY];
    if (Array.isArray(reports)) {
      return reports.filter((report) => typeof report?.progress === 'number' && report.progress > this.#progress);
    }
    const isRunning = status === 'working' || status === 'input_required';
    if (!isRunning || message === undefined || message === this.#message) return [];
    return [{ progress: Math.max(this.#progress, 0) + 1, message }];
  }

  /** Answers each question once, although the task lists it until the server has processed the answer. */
  async #answer(listed: Record<string, unknown>, takesErrors: boolean, signal: AbortSignal): Promise<boolean> {
    const { session, options } = this.#call;
    const fresh = Object.entries(listed).filter(([key]) => !this.#answered.has(key));
    this.#answered = new Set(Object.keys(listed));
    if (fresh.length === 0) return false;
    if (fresh.length > LIMITS.batch) throw invalidResult('tasks/get')(`it asks more than ${LIMITS.batch} questions`);
    if (session.connection.config.options.inputRequired?.autoFulfill === false) {
      throw unsupportedResult('tools/call', { resultType: 'input_required' });
    }
    const taskId = this.#taskId;
    const questions = Object.fromEntries(fresh) as Spec.InputRequests;
    // Closing the client normally leaves a task running. While a question is open, it cancels the task instead.
    if (this.#ownsTask) this.#asking = session.cancellations.add(() => this.#cancelRequest, forTask(options));
    const params = withOutcomes({ taskId }, await answerAll(this.#call, questions, signal, takesErrors));
    this.#asking?.forget();
    this.#asking = undefined;
    await this.#retry(signal, (sending) => session.request({ method: 'tasks/update', params }, sending));
    this.#quietSince = performance.now();
    return true;
  }

  /** Retries a poll or an answer. Both are safe to repeat, and one failure should not lose a long task. */
  async #retry<T>(signal: AbortSignal, send: (options: ClientRequestOptions) => Promise<T>): Promise<T> {
    const backoff = new Backoff(POLL_RETRIES);
    for (;;) {
      try {
        return await send({ ...forTask(this.#call.options), signal });
      } catch (error) {
        // A transport of another SDK may report a network failure as a plain error.
        const isForeign = !(error instanceof BrandedError) && statusOf(error) === undefined;
        if (signal.aborted || !(isRetryable(error) || isForeign)) throw error;
        const pauseMs = backoff.next();
        this.#canCancel = pauseMs !== undefined;
        if (pauseMs === undefined) throw error;
        await this.#pause(pauseMs);
      }
    }
  }

  /** Waits between polls, and enforces the caller's `timeout`. The default timeout does not apply to a task. */
  #pause(ms: number): Promise<void> {
    const { timeout = Number.POSITIVE_INFINITY } = this.#call.options;
    const leftMs = this.#quietSince + timeout - performance.now();
    if (leftMs > 0) return this.#lifetime.sleep(Math.max(Math.min(ms, leftMs), MIN_POLL_MS));
    throw new SdkError(SdkErrorCode.RequestTimeout, `Request timed out after ${timeout} ms`, { timeout });
  }
}

export async function getTask(
  session: CallSession,
  taskId: string,
  options: ClientRequestOptions,
  answering?: ClientRequestOptions,
): Promise<DetailedTask> {
  const { isModern, server } = session.connection;
  if (!isModern && server?.capabilities?.tasks) return getLegacyTask(session, taskId, options, answering);
  const task = await session.request({ method: 'tasks/get', params: { taskId } }, options);
  return readWire(detailedTask, task, invalidResult('tasks/get'));
}

export function readHandle(result: Spec.Result): CreateTaskResult {
  return readWire(createTaskResult, result, invalidResult('tools/call'));
}

function resultOf(task: DetailedTask): Spec.Result {
  if (task.status === 'failed') throw receivedError(task.error);
  if (task.status !== 'completed') throw new SdkError(SdkErrorCode.RequestAborted, 'The task was cancelled');
  const { resultType: _type, ...result } = task.result;
  return keepDigits(result, task.result);
}

/** Picks the options of a call that also apply to its `tasks/*` requests. */
function forTask({ headers = {}, timeout, clientCapabilities }: ClientRequestOptions): ClientRequestOptions {
  const own = Object.entries(headers).filter(([name]) => !/^mcp-param-/i.test(name));
  return { headers: Object.fromEntries(own), timeout, clientCapabilities };
}
