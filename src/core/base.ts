import * as z from 'zod';
import { implementation } from './metadata.js';
import { once } from './once.js';
import { dictionary, hint, open, optionalDictionary, optionalNumber, optionalString, string } from './parts.js';

export const requestId = once(() => z.union([string(), z.int()]));
export const progressToken = requestId;
export const cursor = string;
export const resultType = string;
export const metaObject = dictionary;

export const taskMetadata = once(() => open({ ttl: optionalNumber() }));

export const relatedTaskMetadata = once(() => open({ taskId: string() }));

const sharedMeta = once(() =>
  z.looseObject({
    progressToken: progressToken().optional(),
    'io.modelcontextprotocol/related-task': relatedTaskMetadata().optional(),
  }),
);

/** The `_meta` of a request of any revision. `requestMetaObject` is the stricter one of 2026-07-28. */
export const requestMeta = once(() => {
  // Left for `requestMetaObject` to check. They are listed because a known field is copied quicker than an unknown one.
  const unchecked = z.unknown().optional();
  return z.looseObject({
    ...sharedMeta().shape,
    'io.modelcontextprotocol/protocolVersion': unchecked,
    'io.modelcontextprotocol/clientInfo': unchecked,
    'io.modelcontextprotocol/clientCapabilities': unchecked,
  });
});

export const notificationMetaObject = once(() =>
  z.looseObject({ ...sharedMeta().shape, 'io.modelcontextprotocol/subscriptionId': hint(requestId()) }),
);

export const resultMetaObject = once(() =>
  z.looseObject({ 'io.modelcontextprotocol/serverInfo': hint(implementation()) }),
);

export const requestParams = once(() => open({ _meta: requestMeta().optional() }));

export const notificationParams = once(() => open({ _meta: notificationMetaObject().optional() }));

export const taskAugmentedRequestParams = once(() =>
  open({ ...requestParams().shape, task: taskMetadata().optional() }),
);

/** Each answer is checked against its own question later, since answers that nobody asked for are ignored. */
export const inputResponseRequestParams = once(() =>
  open({ ...requestParams().shape, inputResponses: optionalDictionary(), requestState: optionalString() }),
);

export const request = once(() =>
  z.object({ method: string(), params: z.looseObject(requestParams().shape).optional() }),
);

export const notification = request;

export const result = once(() => z.looseObject({ _meta: resultMetaObject().optional(), resultType: hint(string()) }));

export const emptyResult = once(() => open(result().shape));

export const cacheableResult = once(() =>
  z.looseObject({ ...result().shape, ttlMs: hint(z.number()), cacheScope: hint(z.enum(['public', 'private'])) }),
);

export const paginatedRequestParams = once(() => open({ ...requestParams().shape, cursor: optionalString() }));

export const paginatedRequest = once(() => z.object({ method: string(), params: paginatedRequestParams().optional() }));

export const paginatedResult = once(() => z.looseObject({ ...result().shape, nextCursor: optionalString() }));
