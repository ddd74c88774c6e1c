import type { OutgoingRequest } from '../../protocol/rpc/connection.js';
import { SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import type { Result, Task } from '../../protocol/types.js';
import { LruMap } from '../../util/lru.js';
import type { ClientConnection, SendOptions, ServerProfile } from '../connection/connection.js';
import { sessionReplaced } from '../connection/request-sessions.js';

const MAX_REMEMBERED = 10_000;

type Send = (request: OutgoingRequest, options: SendOptions) => Promise<Result>;

interface LegacyTask extends Pick<Task, 'taskId' | 'createdAt'> {
  /** The latest session in which `taskId` is known to name this task. Each negotiation makes a new profile. */
  server: ServerProfile | undefined;
  /** The server has given its id out in two sessions, so it names this task in only one. */
  isReused: boolean;
}

/**
 * Sends the requests that name a task. A legacy server may number its tasks anew in each session, so a task is used in
 * a later session only if the task with its id there was created at the same time.
 */
export class TaskRequests {
  readonly #connection: ClientConnection;
  readonly #send: Send;
  /** The legacy tasks that this client has started, by the id that the application has. */
  readonly #tasks = new LruMap<string, LegacyTask>(MAX_REMEMBERED);
  #reuses = 0;

  constructor(connection: ClientConnection, send: Send) {
    this.#connection = connection;
    this.#send = send;
  }

  /** Records a new legacy task. Returns its id for the application, with a suffix if another session has used it. */
  add({ taskId, createdAt }: Task, server: ServerProfile | undefined): string {
    const other = this.#tasks.get(taskId);
    const isReused = !!other && other.server !== server;
    if (isReused) other.isReused = true;
    const id = isReused ? `${taskId}~${++this.#reuses}` : taskId;
    this.#tasks.set(id, { taskId, createdAt, server, isReused });
    return id;
  }

  async send(method: string, params: Record<string, unknown>, options: SendOptions): Promise<Result> {
    const task = this.#tasks.get(params.taskId as string);
    if (!task) return this.#send({ method, params }, options);
    const { taskId } = task;
    let server = task.server;
    let refusal: Error | undefined;
    const onsend = (): void => {
      if (this.#connection.server === task.server) return;
      refusal = sessionReplaced();
      throw refusal;
    };
    const send = (): Promise<Result> => this.#send({ method, params: { ...params, taskId } }, { ...options, onsend });
    try {
      return await send();
    } catch (error) {
      if (error !== refusal) throw error;
    }
    const asking = { ...options, onsend: () => (server = this.#connection.server) };
    const { createdAt } = await this.#send({ method: 'tasks/get', params: { taskId } }, asking);
    if (task.isReused || !createdAt || createdAt !== task.createdAt) {
      throw new SdkError(SdkErrorCode.InvalidResult, 'The server has forgotten the session of this task');
    }
    task.server = server;
    return send();
  }
}
