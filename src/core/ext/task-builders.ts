import * as z from 'zod';
import { error, jsonrpcNotification, jsonrpcRequest } from '../jsonrpc.js';
import { once } from '../once.js';
import { dictionary, optionalDictionary, optionalString, optionalStrings, string } from '../parts.js';

export const TASKS_EXTENSION_ID = 'io.modelcontextprotocol/tasks';

export const TASK_STATUSES = ['working', 'input_required', 'completed', 'failed', 'cancelled'] as const;

export const tasksExtensionCapability = once(() => z.strictObject({}));

export const taskStatus = once(() => z.enum(TASK_STATUSES));

// Questions and answers are checked in full by whoever handles their method.
export const inputRequest = once(() => z.looseObject({ method: string(), params: optionalDictionary() }));
export const inputRequests = once(() => z.record(string(), inputRequest()));
export const inputResponse = dictionary;
export const inputResponses = once(() => z.record(string(), inputResponse()));

export const task = once(() =>
  z.looseObject({
    taskId: string(),
    status: taskStatus(),
    statusMessage: optionalString(),
    createdAt: string(),
    lastUpdatedAt: string(),
    ttlMs: z.int().nullable(),
    pollIntervalMs: z.int().optional(),
  }),
);

export const workingTask = once(() => task().extend({ status: z.literal('working') }));
export const inputRequiredTask = once(() =>
  task().extend({ status: z.literal('input_required'), inputRequests: inputRequests() }),
);
export const completedTask = once(() => task().extend({ status: z.literal('completed'), result: dictionary() }));
export const failedTask = once(() => task().extend({ status: z.literal('failed'), error: error() }));
export const cancelledTask = once(() => task().extend({ status: z.literal('cancelled') }));

export const detailedTask = once(() =>
  z.discriminatedUnion('status', [workingTask(), inputRequiredTask(), completedTask(), failedTask(), cancelledTask()]),
);

export const createTaskResult = once(() =>
  task().extend({ resultType: z.literal('task'), _meta: optionalDictionary() }),
);

const acknowledgement = once(() => z.looseObject({ resultType: z.literal('complete'), _meta: optionalDictionary() }));

export const getTaskParams = once(() => z.looseObject({ taskId: string(), _meta: optionalDictionary() }));

export const getTaskRequest = once(() =>
  z.looseObject({ ...jsonrpcRequest().shape, method: z.literal('tasks/get'), params: getTaskParams() }),
);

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

export const updateTaskParams = once(() => getTaskParams().extend({ inputResponses: inputResponses() }));

export const updateTaskRequest = once(() =>
  z.looseObject({ ...jsonrpcRequest().shape, method: z.literal('tasks/update'), params: updateTaskParams() }),
);

export const updateTaskResult = acknowledgement;

export const cancelTaskParams = getTaskParams;

export const cancelTaskRequest = once(() =>
  z.looseObject({ ...jsonrpcRequest().shape, method: z.literal('tasks/cancel'), params: cancelTaskParams() }),
);

export const cancelTaskResult = acknowledgement;

export const taskStatusNotificationParams = detailedTask;

export const taskStatusNotification = once(() =>
  z.looseObject({
    ...jsonrpcNotification().shape,
    method: z.literal('notifications/tasks'),
    params: taskStatusNotificationParams(),
  }),
);

/** What the extension adds to the filter of `subscriptions/listen`, and to its acknowledgement. */
export const taskSubscriptionNotifications = once(() => z.looseObject({ taskIds: optionalStrings() }));
export const taskSubscriptionAcknowledgedNotifications = taskSubscriptionNotifications;
