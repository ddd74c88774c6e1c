import * as z from 'zod';
import { requestParams, result } from './base.js';
import { baseMetadata } from './metadata.js';
import { once } from './once.js';
import { call, open, optionalBoolean, string, strings } from './parts.js';

export const promptReference = once(() => open({ type: z.literal('ref/prompt'), ...baseMetadata().shape }));

export const resourceTemplateReference = once(() => open({ type: z.literal('ref/resource'), uri: string() }));

/** The name of `resourceTemplateReference` before 2025-06-18. */
export const resourceReference = resourceTemplateReference;

export const completeRequestParams = once(() =>
  open({
    ...requestParams().shape,
    ref: z.discriminatedUnion('type', [promptReference(), resourceTemplateReference()]),
    argument: open({ name: string(), value: string() }),
    context: open({ arguments: z.record(string(), string()).optional() }).optional(),
  }),
);

export const completeRequest = once(() => call('completion/complete', completeRequestParams()));

export const completeResult = once(() =>
  z.looseObject({
    ...result().shape,
    completion: z.looseObject({ values: strings().max(100), total: z.int().optional(), hasMore: optionalBoolean() }),
  }),
);
