import * as z from 'zod';
import {
  cacheableResult,
  inputResponseRequestParams,
  notificationParams,
  paginatedRequest,
  paginatedResult,
  requestParams,
} from './base.js';
import { annotated, baseMetadata, icons } from './metadata.js';
import { once } from './once.js';
import { base64, call, open, optionalDictionary, optionalNumber, optionalString, string } from './parts.js';

const listing = once(() =>
  open({
    ...baseMetadata().shape,
    description: optionalString(),
    mimeType: optionalString(),
    ...icons().shape,
    ...annotated().shape,
    _meta: optionalDictionary(),
  }),
);

export const resource = once(() => open({ uri: string(), ...listing().shape, size: optionalNumber() }));

export const resourceTemplate = once(() => open({ uriTemplate: string(), ...listing().shape }));

export const resourceContents = once(() =>
  open({ uri: string(), mimeType: optionalString(), _meta: optionalDictionary() }),
);

// These two drop unknown fields. Programs tell them apart by `'text' in contents`, which `text: null` would fool.
export const textResourceContents = once(() => z.object({ ...resourceContents().shape, text: string() }));

export const blobResourceContents = once(() => z.object({ ...resourceContents().shape, blob: base64() }));

export const listResourcesRequest = once(() => call('resources/list', paginatedRequest().shape.params));

export const listResourcesResult = once(() =>
  z.looseObject({ ...paginatedResult().shape, ...cacheableResult().shape, resources: z.array(resource()) }),
);

export const listResourceTemplatesRequest = once(() =>
  call('resources/templates/list', paginatedRequest().shape.params),
);

export const listResourceTemplatesResult = once(() =>
  z.looseObject({
    ...paginatedResult().shape,
    ...cacheableResult().shape,
    resourceTemplates: z.array(resourceTemplate()),
  }),
);

export const resourceRequestParams = once(() => open({ ...requestParams().shape, uri: string() }));

export const readResourceRequestParams = once(() => open({ ...inputResponseRequestParams().shape, uri: string() }));

export const readResourceRequest = once(() => call('resources/read', readResourceRequestParams()));

export const readResourceResult = once(() =>
  z.looseObject({
    ...cacheableResult().shape,
    contents: z.array(z.union([textResourceContents(), blobResourceContents()])),
  }),
);

export const resourceListChangedNotification = once(() =>
  call('notifications/resources/list_changed', notificationParams().optional()),
);

export const resourceUpdatedNotificationParams = once(() => open({ ...notificationParams().shape, uri: string() }));

export const resourceUpdatedNotification = once(() =>
  call('notifications/resources/updated', resourceUpdatedNotificationParams()),
);
