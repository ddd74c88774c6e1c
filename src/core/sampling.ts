import * as z from 'zod';
import { result, taskAugmentedRequestParams } from './base.js';
import { audioContent, contentBlock, imageContent, textContent } from './content.js';
import { role } from './metadata.js';
import { once } from './once.js';
import { dictionary, extend, message, openObject, optional, settings, string } from './parts.js';
import { tool } from './tools.js';

export const modelHint = openObject(() => ({ name: optional.string() }));

export const modelPreferences = openObject(() => ({
  hints: z.array(modelHint()).optional(),
  costPriority: optional.fraction(),
  speedPriority: optional.fraction(),
  intelligencePriority: optional.fraction(),
}));

export const toolChoice = openObject(() => ({ mode: z.enum(['auto', 'required', 'none']).optional() }));

export const toolUseContent = openObject(() => ({
  type: z.literal('tool_use'),
  id: string(),
  name: string(),
  input: dictionary(),
  _meta: optional.dictionary(),
}));

export const toolResultContent = openObject(() => ({
  type: z.literal('tool_result'),
  toolUseId: string(),
  content: z.array(contentBlock()),
  structuredContent: optional.unknown(),
  isError: optional.boolean(),
  _meta: optional.dictionary(),
}));

/** The content of a sampling result when no tools were offered. */
export const samplingContent = once(() =>
  z.discriminatedUnion('type', [textContent(), imageContent(), audioContent()]),
);

export const samplingMessageContentBlock = once(() =>
  z.discriminatedUnion('type', [textContent(), imageContent(), audioContent(), toolUseContent(), toolResultContent()]),
);

export const samplingMessage = openObject(() => ({
  role: role(),
  content: z.union([samplingMessageContentBlock(), z.array(samplingMessageContentBlock())]),
  _meta: optional.dictionary(),
}));

export const createMessageRequestParams = extend(taskAugmentedRequestParams, () => ({
  messages: z.array(samplingMessage()),
  maxTokens: z.int(),
  modelPreferences: modelPreferences().optional(),
  systemPrompt: optional.string(),
  includeContext: z.enum(['none', 'thisServer', 'allServers']).optional(),
  temperature: optional.number(),
  stopSequences: optional.strings(),
  metadata: settings().optional(),
  tools: z.array(tool()).optional(),
  toolChoice: toolChoice().optional(),
}));

export const createMessageRequest = message('sampling/createMessage', createMessageRequestParams);

export const createMessageResult = extend(result, () => ({
  role: role(),
  content: samplingMessage().shape.content,
  model: string(),
  stopReason: optional.string(),
}));

export const createMessageResultWithTools = createMessageResult;
