import type { DetailedTask, Task } from '../core/ext/tasks.js';
import { readResult } from '../protocol/messages/check.js';
import { withDeadline } from '../protocol/rpc/connection.js';
import type * as Spec from '../protocol/types.js';
import { getTask, pollTask, readHandle, type WaitForTaskOptions } from './calls/task-poller.js';
import type { CallToolRequestOptions, ClientRequestOptions } from './options.js';
import type { Session } from './session/session.js';

/** The outcome of `tasks.start`: a task to wait for, or the result itself. */
export type StartedCall = { task: Task; result?: undefined } | { task?: undefined; result: Spec.CallToolResult };

/**
 * Starts and manages tasks by id, as `client.tasks`. Any client of the same user can use an id, in any process.
 * @example
 * const { task, result } = await client.tasks.start({ name: 'build' });
 * console.log(task ? await client.tasks.wait(task.taskId) : result);
 */
export class ClientTasks {
  readonly #session: () => Session;

  /** @internal */
  constructor(session: () => Session) {
    this.#session = session;
  }

  /** Calls a tool, and does not wait for a task to end. */
  async start(params: Spec.CallToolRequestParams, options?: CallToolRequestOptions): Promise<StartedCall> {
    const result = await this.#session().callTool(params, { ...options, allowTask: true });
    if (result.resultType !== 'task') return { result };
    const { resultType: _type, ...task } = readHandle(result);
    return { task };
  }

  async get(taskId: string, options: ClientRequestOptions = {}): Promise<DetailedTask> {
    return getTask(this.#session(), taskId, options);
  }

  /** Answers questions of the task, by the keys of its `inputRequests`. */
  async update(taskId: string, inputResponses: Record<string, unknown>, options?: ClientRequestOptions): Promise<void> {
    await this.#session().tasks.send('tasks/update', { taskId, inputResponses }, options ?? {});
  }

  async cancel(taskId: string, options: ClientRequestOptions = {}): Promise<void> {
    await this.#session().tasks.send('tasks/cancel', { taskId }, options);
  }

  /** Follows a task to its result, and answers its questions. Giving up on the wait leaves the task running. */
  async wait(taskId: string, options: WaitForTaskOptions = {}): Promise<Spec.CallToolResult> {
    const session = this.#session();
    const call = { session, request: { method: 'tools/call' }, options: withDeadline(options), rounds: 0 };
    return readResult('tools/call', await pollTask(call, taskId)) as Spec.CallToolResult;
  }
}
