import * as z from 'zod';
import { notificationParams, requestParams, result } from './base.js';
import { once } from './once.js';
import { call, open, optionalDictionary, optionalString, string } from './parts.js';

export const root = once(() =>
  open({ uri: string().startsWith('file://'), name: optionalString(), _meta: optionalDictionary() }),
);

export const listRootsRequest = once(() => call('roots/list', requestParams().optional()));

export const listRootsResult = once(() => z.looseObject({ ...result().shape, roots: z.array(root()) }));

export const rootsListChangedNotification = once(() =>
  call('notifications/roots/list_changed', notificationParams().optional()),
);
