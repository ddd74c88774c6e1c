import * as z from 'zod';
import { notificationParams, requestId, requestParams, result, resultMetaObject } from './base.js';
import { once } from './once.js';
import { call, open, optionalBoolean, optionalStrings } from './parts.js';
import { resourceRequestParams } from './resources.js';

export const subscribeRequestParams = resourceRequestParams;

export const subscribeRequest = once(() => call('resources/subscribe', subscribeRequestParams()));

export const unsubscribeRequestParams = resourceRequestParams;

export const unsubscribeRequest = once(() => call('resources/unsubscribe', unsubscribeRequestParams()));

export const subscriptionFilter = once(() =>
  open({
    toolsListChanged: optionalBoolean(),
    promptsListChanged: optionalBoolean(),
    resourcesListChanged: optionalBoolean(),
    resourceSubscriptions: optionalStrings(),
  }),
);

export const subscriptionsListenRequestParams = once(() =>
  open({ ...requestParams().shape, notifications: subscriptionFilter() }),
);

export const subscriptionsListenRequest = once(() => call('subscriptions/listen', subscriptionsListenRequestParams()));

export const subscriptionsListenResultMetaObject = once(() =>
  z.looseObject({ ...resultMetaObject().shape, 'io.modelcontextprotocol/subscriptionId': requestId() }),
);

export const subscriptionsListenResultMeta = subscriptionsListenResultMetaObject;

export const subscriptionsListenResult = once(() =>
  z.looseObject({ ...result().shape, _meta: subscriptionsListenResultMetaObject() }),
);

export const subscriptionsAcknowledgedNotificationParams = once(() =>
  open({ ...notificationParams().shape, notifications: subscriptionFilter() }),
);

export const subscriptionsAcknowledgedNotification = once(() =>
  call('notifications/subscriptions/acknowledged', subscriptionsAcknowledgedNotificationParams()),
);
