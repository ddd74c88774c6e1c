import * as z from 'zod';
import {
  cacheableResult,
  inputResponseRequestParams,
  notificationParams,
  paginatedRequest,
  paginatedResult,
  result,
} from './base.js';
import { contentBlock } from './content.js';
import { baseMetadata, icons, role } from './metadata.js';
import { once } from './once.js';
import { call, open, optionalBoolean, optionalDictionary, optionalString, string } from './parts.js';

export const promptArgument = once(() =>
  open({ ...baseMetadata().shape, description: optionalString(), required: optionalBoolean() }),
);

export const prompt = once(() =>
  open({
    ...baseMetadata().shape,
    description: optionalString(),
    arguments: z.array(promptArgument()).optional(),
    ...icons().shape,
    _meta: optionalDictionary(),
  }),
);

export const promptMessage = once(() => open({ role: role(), content: contentBlock() }));

export const listPromptsRequest = once(() => call('prompts/list', paginatedRequest().shape.params));

export const listPromptsResult = once(() =>
  z.looseObject({ ...paginatedResult().shape, ...cacheableResult().shape, prompts: z.array(prompt()) }),
);

export const getPromptRequestParams = once(() =>
  open({ ...inputResponseRequestParams().shape, name: string(), arguments: z.record(string(), string()).optional() }),
);

export const getPromptRequest = once(() => call('prompts/get', getPromptRequestParams()));

export const getPromptResult = once(() =>
  z.looseObject({ ...result().shape, description: optionalString(), messages: z.array(promptMessage()) }),
);

export const promptListChangedNotification = once(() =>
  call('notifications/prompts/list_changed', notificationParams().optional()),
);
