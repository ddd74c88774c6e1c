// With no job queue, a task is the call that was accepted, going on inside its middleware.
import { BackendError } from '../../backend/backend.js';
import type { AuthInfo } from '../../protocol/auth-info.js';
import { TextTransport } from '../../protocol/text-transport.js';
import type { Channel } from '../channel.js';
import { Exchange } from '../exchange.js';
import type { Hub } from '../hub.js';
import { Link } from '../link.js';
import { FROZEN, takePulse } from '../pulse.js';
import { finishResult } from '../result.js';
import type { TaskRecord } from './record.js';
import { failure, TaskRun } from './run.js';

/** The pulses of the tasks that run in this process, by id. */
const runningOn = new WeakMap<Hub, Map<string, () => Promise<boolean>>>();

export function answerWithHandle(exchange: Exchange, task: TaskRecord): void {
  const result = finishResult(exchange, { resultType: 'task', ...task.describe() });
  exchange.carrier.answer({ jsonrpc: '2.0', id: exchange.carrier.id, result });
}

/** Creates the task and answers the caller. From then on, the call's progress, questions and result go to the task. */
export async function continueAsTask(
  task: TaskRecord,
  exchange: Exchange,
  prepared: unknown,
  authInfo: AuthInfo | undefined,
): Promise<void> {
  const { server, carrier } = exchange;
  const { hub, remote, http } = carrier.channel;
  const running = runningOn.get(hub) ?? new Map();
  if (running.size >= hub.limits.runningCalls) {
    throw new BackendError('full', `${running.size} tasks are already running (limits.runningCalls)`);
  }
  runningOn.set(hub, running.set(task.id, takePulse()));
  const channel: Channel = {
    hub,
    remote,
    authInfo,
    http: http && { webRequest: () => http.webRequest() },
    connection: hostOf(carrier.channel),
  };
  const _meta = carrier.request.params?._meta;
  const run = new TaskRun(task, { call: { name: task.facts.tool, _meta }, channel, prepared });
  try {
    await task.create();
    if (exchange.ended) throw new DOMException('The call was given up', 'AbortError');
  } catch (error) {
    running.delete(task.id);
    await task.remove();
    throw error;
  }
  const outcome = run.run((request, ownChannel, respond) => {
    const next = new Exchange(server, request, ownChannel, carrier.caller, respond);
    answerWithHandle(exchange, task);
    next.track();
    exchange.follow(next);
    return next;
  });
  void outcome
    .then((ended) => run.record(ended))
    .catch((error) => server._report(error))
    .finally(() => running.delete(task.id));
}

/** Ends a task whose handler the runtime has stopped, which would otherwise be polled until it expires. */
export async function failIfFrozen(hub: Hub, task: TaskRecord): Promise<void> {
  const isAlive = runningOn.get(hub)?.get(task.id);
  if (!isAlive || (await isAlive())) return;
  runningOn.get(hub)?.delete(task.id);
  await task.end(failure(FROZEN));
  await task.reload();
}

/** Tasks outlive any connection but that of the host that started the process, which does not come back. */
function hostOf({ connection, remote }: Channel): Channel['connection'] {
  return connection instanceof Link && connection.transport instanceof TextTransport && !remote
    ? connection
    : undefined;
}
