// Converts the tasks of 2025-11-25 to the shape of the tasks extension, so that `pollTask` can follow both.

import { createTaskResult, getTaskResult } from '../../core/builders.js';
import type { DetailedTask, Task } from '../../core/ext/tasks.js';
import { errorResponse, ProtocolError } from '../../protocol/errors.js';
import { invalidResult, readWire } from '../../protocol/messages/check.js';
import type { OutgoingRequest } from '../../protocol/rpc/connection.js';
import type * as Spec from '../../protocol/types.js';
import type { ClientConnection } from '../connection/connection.js';
import type { CallToolRequestOptions, ClientRequestOptions } from '../options.js';
import type { Call, CallSession } from './call.js';
import type { Lists } from './lists.js';

/** Whether a request is a plain tool call to a legacy server that has tools which may run as tasks. */
export function mayNeedLegacyTask(connection: ClientConnection, { method, params }: OutgoingRequest): boolean {
  const { server, isModern } = connection;
  return !isModern && !!server?.capabilities?.tasks?.requests?.tools?.call && method === 'tools/call' && !params?.task;
}

/** Sends a tool call, as a task if the tool requires one. Only the list of tools says whether it does. */
export async function callWithLegacyTask({ session, request, options }: Call, lists: Lists): Promise<Spec.Result> {
  const { toolDefinition, signal, timeout, deadline, maxTotalTimeout, headers }: CallToolRequestOptions = options;
  const name = String(request.params?.name);
  if (!toolDefinition && !lists.tools.get(name)) {
    // Ignore a failure to list the tools, since the call may not need a task at all.
    const limits = { signal, timeout, deadline, maxTotalTimeout, headers };
    await lists.fetch('tools/list', undefined, limits).catch(() => undefined);
  }
  const isRequired = (toolDefinition ?? lists.tools.get(name))?.execution?.taskSupport === 'required';
  if (!isRequired) return session.connection.call(request, options);
  const { connection } = session;
  let { server } = connection;
  const sending = { ...options, onsend: () => (server = connection.server) };
  const result = await connection.call({ ...request, params: { ...request.params, task: {} } }, sending);
  if (!result.task) return result;
  const { task } = readWire(createTaskResult, result, invalidResult('tools/call'));
  return { ...toTask(task), taskId: session.tasks.add(task, server), resultType: 'task' };
}

/**
 * Fetches a task's status, and its result if it has ended. A legacy server sends a task's questions only during a
 * `tasks/result` request, so with `answering` a task that needs input is awaited to its end, under those options.
 */
export async function getLegacyTask(
  session: CallSession,
  taskId: string,
  options: ClientRequestOptions,
  answering?: ClientRequestOptions,
): Promise<DetailedTask> {
  const polled = await session.tasks.send('tasks/get', { taskId }, options);
  const task = toTask({ ...readWire(getTaskResult, polled, invalidResult('tasks/get')), taskId });
  const { status } = task;
  if (status === 'working' || status === 'cancelled') return { ...task, status };
  if (status === 'input_required' && !answering) return { ...task, status, inputRequests: {} };
  const { onquestion, onnotification, timeout = Number.POSITIVE_INFINITY } = answering ?? {};
  const waiting = status === 'input_required' ? { ...options, onquestion, onnotification, timeout } : options;
  try {
    const result = await session.tasks.send('tasks/result', { taskId }, waiting);
    return { ...task, status: 'completed', result };
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    return { ...task, status: 'failed', error: errorResponse(undefined, error).error };
  }
}

function toTask({ ttl, pollInterval, ...task }: Spec.Task): Task {
  const ttlMs = ttl === null ? null : Math.ceil(ttl);
  return { ...task, ttlMs, ...(pollInterval !== undefined && { pollIntervalMs: Math.ceil(pollInterval) }) };
}
