// Schemas for the protocol's utilities: ping, cancellation, progress and logging.
import * as z from 'zod';
import { notificationParams, progressToken, requestId, requestParams } from './base.js';
import { once } from './once.js';
import { extend, message, openObject, optional } from './parts.js';

export const pingRequest = message('ping', () => requestParams().optional());

export const cancelledNotificationParams = extend(notificationParams, () => ({
  requestId: requestId().optional(),
  reason: optional.string(),
}));

export const cancelledNotification = message('notifications/cancelled', cancelledNotificationParams);

export const progress = openObject(() => ({
  progress: z.number(),
  total: optional.number(),
  message: optional.string(),
}));

export const progressNotificationParams = extend(notificationParams, () => ({
  progressToken: progressToken(),
  ...progress().shape,
}));

export const progressNotification = message('notifications/progress', progressNotificationParams);

export const loggingLevel = once(() =>
  z.enum(['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency']),
);

export const setLevelRequestParams = extend(requestParams, () => ({ level: loggingLevel() }));

export const setLevelRequest = message('logging/setLevel', setLevelRequestParams);

export const loggingMessageNotificationParams = extend(notificationParams, () => ({
  level: loggingLevel(),
  logger: optional.string(),
  data: z.unknown(),
}));

export const loggingMessageNotification = message('notifications/message', loggingMessageNotificationParams);
