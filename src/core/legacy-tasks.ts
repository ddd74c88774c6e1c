// Tasks as 2025-11-25 defined them. The extension that replaced them is in ext/tasks.ts.
import * as z from 'zod';
import { notificationParams, paginatedRequest, paginatedResult, requestParams, result } from './base.js';
import { once } from './once.js';
import { call, open, optionalNumber, optionalString, string } from './parts.js';

const taskParams = once(() => open({ ...requestParams().shape, taskId: string() }));

export const taskStatus = once(() => z.enum(['working', 'input_required', 'completed', 'failed', 'cancelled']));

export const taskCreationParams = once(() => z.looseObject({ ttl: optionalNumber(), pollInterval: optionalNumber() }));

export const task = once(() =>
  open({
    taskId: string(),
    status: taskStatus(),
    statusMessage: optionalString(),
    createdAt: string(),
    lastUpdatedAt: string(),
    ttl: z.number().nullable(),
    pollInterval: optionalNumber(),
  }),
);

export const createTaskResult = once(() => z.looseObject({ ...result().shape, task: task() }));

export const getTaskRequest = once(() => call('tasks/get', taskParams()));

export const getTaskResult = once(() => open({ ...result().shape, ...task().shape }));

export const getTaskPayloadRequest = once(() => call('tasks/result', taskParams()));

export const getTaskPayloadResult = result;

export const cancelTaskRequest = once(() => call('tasks/cancel', taskParams()));

export const cancelTaskResult = getTaskResult;

export const listTasksRequest = once(() => call('tasks/list', paginatedRequest().shape.params));

export const listTasksResult = once(() => z.looseObject({ ...paginatedResult().shape, tasks: z.array(task()) }));

export const taskStatusNotificationParams = once(() => open({ ...notificationParams().shape, ...task().shape }));

export const taskStatusNotification = once(() => call('notifications/tasks/status', taskStatusNotificationParams()));
