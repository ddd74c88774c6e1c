// The checks that decide whether a tool call may run as a task. They are loaded even if no task ever runs.

import { TASKS_EXTENSION_ID } from '../../core/ext/task-builders.js';
import { MissingRequiredClientCapabilityError } from '../../protocol/errors.js';
import type { TaskSettings } from '../providers/provider.js';
import type { Invocation } from '../request/invocation.js';
import type { RunningTask } from '../request/origin.js';

export const TASK_METHODS: readonly string[] = ['tasks/get', 'tasks/update', 'tasks/cancel'];

/** Whether the client has declared the tasks extension. */
export function supportsTasks({ current: { client } }: Invocation): boolean {
  return client.revision.tasksExtension && client.capabilities.extensions?.[TASKS_EXTENSION_ID] !== undefined;
}

/** Whether a task can be queued for a worker, which takes a backend with a job queue. */
export function hasQueue({ runtime }: Invocation): boolean {
  return runtime.cluster !== undefined && runtime.options.backend?.jobs !== undefined;
}

/** Set if a worker is about to run a tool whose guards and `before` ran when its task was accepted. */
export function admittedTaskOf({ current, state }: Invocation): RunningTask['admitted'] {
  const admitted = current.origin.task?.admitted;
  return admitted && admitted.tool === state.toolName && !state.hasBegun ? admitted : undefined;
}

/** The error for a client without tasks that asks for what needs them. */
export function tasksRequired(): Error {
  const requiredCapabilities = { extensions: { [TASKS_EXTENSION_ID]: {} } };
  return new MissingRequiredClientCapabilityError({ requiredCapabilities });
}

export function checkDurations(subject: string, { ttlMs = 1, pollIntervalMs = 1 }: TaskSettings): void {
  if ([ttlMs, pollIntervalMs].every((ms) => Number.isSafeInteger(ms) && ms > 0)) return;
  throw new RangeError(`The ttlMs and pollIntervalMs of ${subject} must be whole numbers above 0`);
}
