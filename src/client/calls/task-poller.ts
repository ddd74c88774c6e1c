import { createTaskResult, detailedTask } from '../../core/ext/task-builders.js';
import type { CreateTaskResult, DetailedTask } from '../../core/ext/tasks.js';
import { TASK_PROGRESS_META_KEY, urlRequiredIn } from '../../protocol/conventions/meta-keys.js';
import { type InputOutcome, isParked, withCancel, withOutcomes } from '../../protocol/conventions/parked.js';
import { BrandedError, receivedError, toError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { invalidResult, readWire } from '../../protocol/messages/check.js';
import { keepDigits } from '../../protocol/messages/json.js';
import { SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import type * as Spec from '../../protocol/types.js';
import { Backoff, DEFAULT_RECONNECTION } from '../../util/backoff.js';
import { isRecord } from '../../util/record.js';
import { settlesWithin } from '../../util/timers.js';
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
const WITHDRAWN = 'The task no longer waits for this answer';
/** Retries a failed poll for about half a minute, to outlast a restart of the server or its backend. */
const POLL_RETRIES = { ...DEFAULT_RECONNECTION, maxReconnectionDelay: 5000, maxRetries: 9 };

/** Polls the task that a call was answered with, until it ends. Aborting the call cancels the task. */
export function followTask(call: Call, handle: Spec.Result): Promise<Spec.Result> {
  const { taskId, status, pollIntervalMs = DEFAULT_POLL_MS } = readHandle(handle);
  return pollTask(call, taskId, { ownsTask: true, firstPauseMs: status === 'working' ? pollIntervalMs : 0 });
}

/** Polls one task, reports its progress and answers its questions. With `ownsTask`, a failure cancels the task. */
export async function pollTask(
  call: Call,
  taskId: string,
  { ownsTask = false, firstPauseMs = 0 } = {},
): Promise<Spec.Result> {
  const { session, options } = call;
  const { onstatus, onprogress, resetTimeoutOnProgress, timeout = Infinity }: WaitForTaskOptions = options;
  const cancelRequest = { method: 'tasks/cancel', params: withCancel({ taskId }, new Error('The call was given up')) };
  const lifetime = new Lifetime();
  /** False once the task has ended, or the server cannot be reached. */
  let canCancel = true;
  /** Set while a question is open. */
  let asking: WaitingCall | undefined;
  /** The keys of the listed questions that have gone to a handler. A task may list one even after its answer. */
  let asked = new Set<string>();
  /** Aborts the handler of each open question, by its key. */
  const open = new Map<string, AbortController>();
  const unsent: InputOutcome[] = [];
  /** Ends the present pause. */
  let wake: (() => void) | undefined;
  let lastReport: Spec.Progress = { progress: -Infinity };
  let quietSince = performance.now();

  try {
    return await session.connection.guard(withoutTimeout(options), poll);
  } catch (thrown) {
    const error = toError(thrown);
    lifetime.end(error);
    if (asking) asking.cancel(error);
    else if (ownsTask && canCancel)
      session.tasks.send('tasks/cancel', cancelRequest.params, forTask(options)).catch(() => undefined);
    for (const key of open.keys()) close(key, error);
    if (!ownsTask) throw thrown;
    Reflect.set(error, 'taskId', taskId);
    throw error;
  }

  async function poll(signal: AbortSignal): Promise<Spec.Result> {
    for (let pauseMs = firstPauseMs; ; ) {
      if (unsent.length === 0) await pause(pauseMs);
      if (unsent.length > 0) await sendAnswers(signal);
      const task = await retry(signal, (sending) => getTask(session, taskId, sending, options));
      onstatus?.(task);
      for (const report of newReports(task)) {
        lastReport = { ...report };
        if (resetTimeoutOnProgress) quietSince = performance.now();
        onprogress?.(report);
      }
      const listed = task.status === 'input_required' ? task.inputRequests : {};
      for (const key of open.keys()) {
        if (!Object.hasOwn(listed, key)) close(key, new SdkError(SdkErrorCode.RequestAborted, WITHDRAWN));
      }
      if (task.status !== 'working' && task.status !== 'input_required') {
        canCancel = false;
        return resultOf(task);
      }
      if (task.status === 'input_required') ask(listed, isParked(task as Spec.Result));
      pauseMs = task.pollIntervalMs ?? DEFAULT_POLL_MS;
    }
  }

  /** Returns the progress reports not seen before. Without progress numbers, each new status message is one step. */
  function newReports({ _meta, status, statusMessage: message }: DetailedTask): Spec.Progress[] {
    const reports = isRecord(_meta) && _meta[TASK_PROGRESS_META_KEY];
    if (Array.isArray(reports)) {
      return reports.filter((report) => typeof report?.progress === 'number' && report.progress > lastReport.progress);
    }
    const isRunning = status === 'working' || status === 'input_required';
    if (!isRunning || message === undefined || message === lastReport.message) return [];
    return [{ progress: Math.max(lastReport.progress, 0) + 1, message }];
  }

  /** Starts the handlers of new questions. Polling goes on meanwhile, since the task may stop waiting for them. */
  function ask(listed: Record<string, unknown>, takesErrors: boolean): void {
    const fresh = Object.entries(listed).filter(([key]) => !asked.has(key));
    asked = new Set(Object.keys(listed));
    if (fresh.length === 0) return;
    const urlRequired = urlRequiredIn(Object(fresh[0]?.[1]).params?._meta);
    if (urlRequired) throw urlRequired;
    if (fresh.length > LIMITS.batch) throw invalidResult('tasks/get')(`it asks more than ${LIMITS.batch} questions`);
    if (session.connection.config.options.inputRequired?.autoFulfill === false) {
      throw unsupportedResult('tools/call', { resultType: 'input_required' });
    }
    // Closing the client normally leaves a task running. While a question is open, it cancels the task instead.
    if (ownsTask) asking ??= session.cancellations.add(() => cancelRequest, forTask(options));
    const answers = fresh.map(([key, question]) => answer(key, question as Spec.InputRequest, takesErrors));
    Promise.all(answers).then(
      (outcomes) => {
        for (const outcome of outcomes.flat().filter(({ key }) => open.has(key))) {
          close(outcome.key);
          unsent.push(outcome);
          wake?.();
        }
      },
      (error) => lifetime.end(toError(error)),
    );
  }

  /** Resolves with no outcome once the question is withdrawn, even if its handler ignores the signal. */
  function answer(key: string, question: Spec.InputRequest, takesErrors: boolean): Promise<InputOutcome[]> {
    const controller = new AbortController();
    open.set(key, controller);
    return new Promise((resolve, reject) => {
      controller.signal.addEventListener('abort', () => resolve([]));
      answerAll(call, { [key]: question }, controller.signal, takesErrors).then(resolve, reject);
    });
  }

  /** Closes a question that has its answer or, with a `reason`, one that needs none any more. */
  function close(key: string, reason?: Error): void {
    if (reason) {
      open.get(key)?.abort(reason);
      asked.delete(key);
    }
    open.delete(key);
    quietSince = performance.now();
    if (open.size > 0) return;
    asking?.forget();
    asking = undefined;
  }

  async function sendAnswers(signal: AbortSignal): Promise<void> {
    const params = withOutcomes({ taskId }, unsent.splice(0));
    await retry(signal, (sending) => session.tasks.send('tasks/update', params, sending));
    quietSince = performance.now();
    await pause(0);
  }

  /** Retries a poll or an answer. Both are safe to repeat, and one failure should not lose a long task. */
  async function retry<T>(signal: AbortSignal, send: (options: ClientRequestOptions) => Promise<T>): Promise<T> {
    const backoff = new Backoff(POLL_RETRIES);
    for (;;) {
      try {
        return await send({ ...forTask(options), signal });
      } catch (error) {
        // A transport of another SDK may report a network failure as a plain error.
        const isForeign = !(error instanceof BrandedError) && statusOf(error) === undefined;
        if (signal.aborted || !(isRetryable(error) || isForeign)) throw error;
        // An outage that is over before the user has answered does not lose the task, however long it was.
        const pauseMs = open.size > 0 ? POLL_RETRIES.maxReconnectionDelay : backoff.next();
        canCancel = pauseMs !== undefined;
        if (pauseMs === undefined) throw error;
        await pause(pauseMs);
      }
    }
  }

  /** Waits between polls, and enforces the caller's `timeout` unless a question is open. No default timeout applies. */
  async function pause(ms: number): Promise<void> {
    const leftMs = open.size > 0 ? Infinity : quietSince + timeout - performance.now();
    if (leftMs <= 0) {
      throw new SdkError(SdkErrorCode.RequestTimeout, `Request timed out after ${timeout} ms`, { timeout });
    }
    const woken = new Promise<void>((resolve) => {
      wake = () => resolve();
      lifetime.begin(wake);
    });
    await settlesWithin(woken, Math.max(Math.min(ms, leftMs), MIN_POLL_MS));
    if (lifetime.endedBy) throw lifetime.endedBy;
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
  const task = await session.tasks.send('tasks/get', { taskId }, options);
  return readWire(detailedTask, task, invalidResult('tasks/get'));
}

export function readHandle(result: Spec.Result): CreateTaskResult {
  return readWire(createTaskResult, result, invalidResult('tools/call'));
}

function resultOf(task: DetailedTask): Spec.Result {
  if (task.status === 'failed') throw urlRequiredIn(task.error.data) ?? receivedError(task.error);
  if (task.status !== 'completed') throw new SdkError(SdkErrorCode.RequestAborted, 'The task was cancelled');
  const { resultType: _type, ...result } = task.result;
  return keepDigits(result, task.result);
}

/** Picks the options of a call that also apply to its `tasks/*` requests. */
function forTask({ headers = {}, timeout, clientCapabilities }: ClientRequestOptions): ClientRequestOptions {
  const own = Object.entries(headers).filter(([name]) => !/^mcp-param-/i.test(name));
  return { headers: Object.fromEntries(own), timeout, clientCapabilities };
}
