// Constants and schema builders of the tasks extension. `tasks.ts` exports the built schemas.
import * as z from 'zod';
import { error, jsonrpcNotification, jsonrpcRequest } from '../jsonrpc.js';
import { once } from '../once.js';
import { dictionary, extend, looseObject, optional, string } from '../parts.js';

export const TASKS_EXTENSION_ID = 'io.modelcontextprotocol/tasks';

export const TASK_STATUSES = ['working', 'input_required', 'completed', 'failed', 'cancelled'] as const;

export const tasksExtensionCapability = once(() => z.strictObject({}));

export const taskStatus = once(() => z.enum(TASK_STATUSES));

// Questions and answers are checked in full by whoever handles their method.
export const inputRequest = looseObject(() => ({ method: string(), params: optional.dictionary() }));
export const inputRequests = once(() => z.record(string(), inputRequest()));
export const inputResponse = dictionary;
export const inputResponses = once(() => z.record(string(), inputResponse()));

export const task = looseObject(() => ({
  taskId: string(),
  status: taskStatus(),
  statusMessage: optional.string(),
  createdAt: string(),
  lastUpdatedAt: string(),
  ttlMs: z.int().nullable(),
  pollIntervalMs: z.int().optional(),
}));

export const workingTask = extend(task, () => ({ status: z.literal('working') }));
export const inputRequiredTask = extend(task, () => ({
  status: z.literal('input_required'),
  inputRequests: inputRequests(),
}));
export const completedTask = extend(task, () => ({ status: z.literal('completed'), result: dictionary() }));
export const failedTask = extend(task, () => ({ status: z.literal('failed'), error: error() }));
export const cancelledTask = extend(task, () => ({ status: z.literal('cancelled') }));

export const detailedTask = once(() =>
  z.discriminatedUnion('status', [workingTask(), inputRequiredTask(), completedTask(), failedTask(), cancelledTask()]),
);

export const createTaskResult = extend(task, () => ({ resultType: z.literal('task'), _meta: optional.dictionary() }));

const request = looseObject(() => jsonrpcRequest().shape);

const acknowledgement = looseObject(() => ({ resultType: z.literal('complete'), _meta: optional.dictionary() }));

export const getTaskParams = looseObject(() => ({ taskId: string(), _meta: optional.dictionary() }));

export const getTaskRequest = extend(request, () => ({ method: z.literal('tasks/get'), params: getTaskParams() }));

export const getTaskResult = once(() => {
  const { shape } = acknowledgement();
  return z.discriminatedUnion('status', [
    workingTask().extend(shape),
    inputRequiredTask().extend(shape),
    completedTask().extend(shape),
    failedTask().extend(shape),
    cancelledTask().extend(shape),
  ]);
});

export const updateTaskParams = extend(getTaskParams, () => ({ inputResponses: inputResponses() }));

export const updateTaskRequest = extend(request, () => ({
  method: z.literal('tasks/update'),
  params: updateTaskParams(),
}));

export const updateTaskResult = acknowledgement;

export const cancelTaskParams = getTaskParams;

export const cancelTaskRequest = extend(request, () => ({
  method: z.literal('tasks/cancel'),
  params: cancelTaskParams(),
}));

export const cancelTaskResult = acknowledgement;

export const taskStatusNotificationParams = detailedTask;

export const taskStatusNotification = looseObject(() => ({
  ...jsonrpcNotification().shape,
  method: z.literal('notifications/tasks'),
  params: taskStatusNotificationParams(),
}));

/** What the extension adds to the filter of `subscriptions/listen`, and to its acknowledgement. */
export const taskSubscriptionNotifications = looseObject(() => ({ taskIds: optional.strings() }));
export const taskSubscriptionAcknowledgedNotifications = taskSubscriptionNotifications;
