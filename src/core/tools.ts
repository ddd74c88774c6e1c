import * as z from 'zod';
import {
  cacheableResult,
  inputResponseRequestParams,
  notificationParams,
  paginatedRequest,
  paginatedResult,
  result,
  taskAugmentedRequestParams,
} from './base.js';
import { contentBlock } from './content.js';
import { baseMetadata, icons } from './metadata.js';
import { once } from './once.js';
import {
  call,
  open,
  optionalBoolean,
  optionalDictionary,
  optionalString,
  optionalStrings,
  settings,
  string,
} from './parts.js';

export const toolAnnotations = once(() =>
  open({
    title: optionalString(),
    readOnlyHint: optionalBoolean(),
    destructiveHint: optionalBoolean(),
    idempotentHint: optionalBoolean(),
    openWorldHint: optionalBoolean(),
  }),
);

export const toolExecution = once(() =>
  open({ taskSupport: z.enum(['forbidden', 'optional', 'required']).optional() }),
);

export const tool = once(() =>
  open({
    ...baseMetadata().shape,
    description: optionalString(),
    inputSchema: z.looseObject({
      type: z.literal('object'),
      properties: settings().optional(),
      required: optionalStrings(),
    }),
    outputSchema: z.looseObject({ $schema: optionalString() }).optional(),
    annotations: toolAnnotations().optional(),
    execution: toolExecution().optional(),
    ...icons().shape,
    _meta: optionalDictionary(),
  }),
);

export const listToolsRequest = once(() => call('tools/list', paginatedRequest().shape.params));

export const listToolsResult = once(() =>
  z.looseObject({ ...paginatedResult().shape, ...cacheableResult().shape, tools: z.array(tool()) }),
);

export const callToolRequestParams = once(() =>
  open({
    name: string(),
    arguments: optionalDictionary(),
    ...taskAugmentedRequestParams().shape,
    ...inputResponseRequestParams().shape,
  }),
);

export const callToolRequest = once(() => call('tools/call', callToolRequestParams()));

export const callToolResult = once(() =>
  z.looseObject({
    content: z.array(contentBlock()).default(() => []),
    structuredContent: z.unknown().optional(),
    isError: optionalBoolean(),
    ...result().shape,
  }),
);

/** Also takes the `toolResult` of servers older than the first published revision. */
export const compatibilityCallToolResult = once(() =>
  z.union([callToolResult(), z.looseObject({ ...result().shape, toolResult: z.unknown() })]),
);

export const toolListChangedNotification = once(() =>
  call('notifications/tools/list_changed', notificationParams().optional()),
);
