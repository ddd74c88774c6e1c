import * as z from 'zod';
import { result, taskAugmentedRequestParams } from './base.js';
import { audioContent, contentBlock, imageContent, textContent } from './content.js';
import { role } from './metadata.js';
import { once } from './once.js';
import {
  call,
  dictionary,
  open,
  optionalBoolean,
  optionalDictionary,
  optionalFraction,
  optionalNumber,
  optionalString,
  optionalStrings,
  settings,
  string,
} from './parts.js';
import { tool } from './tools.js';

export const modelHint = once(() => open({ name: optionalString() }));

export const modelPreferences = once(() =>
  open({
    hints: z.array(modelHint()).optional(),
    costPriority: optionalFraction(),
    speedPriority: optionalFraction(),
    intelligencePriority: optionalFraction(),
  }),
);

export const toolChoice = once(() => open({ mode: z.enum(['auto', 'required', 'none']).optional() }));

export const toolUseContent = once(() =>
  open({ type: z.literal('tool_use'), id: string(), name: string(), input: dictionary(), _meta: optionalDictionary() }),
);

export const toolResultContent = once(() =>
  open({
    type: z.literal('tool_result'),
    toolUseId: string(),
    content: z.array(contentBlock()),
    structuredContent: z.unknown().optional(),
    isError: optionalBoolean(),
    _meta: optionalDictionary(),
  }),
);

/** What a model answers when it was offered no tools. */
export const samplingContent = once(() =>
  z.discriminatedUnion('type', [textContent(), imageContent(), audioContent()]),
);

export const samplingMessageContentBlock = once(() =>
  z.discriminatedUnion('type', [textContent(), imageContent(), audioContent(), toolUseContent(), toolResultContent()]),
);

export const samplingMessage = once(() =>
  open({
    role: role(),
    content: z.union([samplingMessageContentBlock(), z.array(samplingMessageContentBlock())]),
    _meta: optionalDictionary(),
  }),
);

export const createMessageRequestParams = once(() =>
  open({
    ...taskAugmentedRequestParams().shape,
    messages: z.array(samplingMessage()),
    maxTokens: z.int(),
    modelPreferences: modelPreferences().optional(),
    systemPrompt: optionalString(),
    includeContext: z.enum(['none', 'thisServer', 'allServers']).optional(),
    temperature: optionalNumber(),
    stopSequences: optionalStrings(),
    metadata: settings().optional(),
    tools: z.array(tool()).optional(),
    toolChoice: toolChoice().optional(),
  }),
);

export const createMessageRequest = once(() => call('sampling/createMessage', createMessageRequestParams()));

export const createMessageResult = once(() =>
  z.looseObject({
    ...result().shape,
    role: role(),
    content: samplingMessage().shape.content,
    model: string(),
    stopReason: optionalString(),
  }),
);

export const createMessageResultWithTools = createMessageResult;
