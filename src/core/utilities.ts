import * as z from 'zod';
import { notificationParams, progressToken, requestId, requestParams } from './base.js';
import { once } from './once.js';
import { call, open, optionalNumber, optionalString } from './parts.js';

export const pingRequest = once(() => call('ping', requestParams().optional()));

export const cancelledNotificationParams = once(() =>
  open({ ...notificationParams().shape, requestId: requestId().optional(), reason: optionalString() }),
);

export const cancelledNotification = once(() => call('notifications/cancelled', cancelledNotificationParams()));

export const progress = once(() => open({ progress: z.number(), total: optionalNumber(), message: optionalString() }));

export const progressNotificationParams = once(() =>
  open({ ...notificationParams().shape, progressToken: progressToken(), ...progress().shape }),
);

export const progressNotification = once(() => call('notifications/progress', progressNotificationParams()));

export const loggingLevel = once(() =>
  z.enum(['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency']),
);

export const setLevelRequestParams = once(() => open({ ...requestParams().shape, level: loggingLevel() }));

export const setLevelRequest = once(() => call('logging/setLevel', setLevelRequestParams()));

export const loggingMessageNotificationParams = once(() =>
  open({ ...notificationParams().shape, level: loggingLevel(), logger: optionalString(), data: z.unknown() }),
);

export const loggingMessageNotification = once(() => call('notifications/message', loggingMessageNotificationParams()));
