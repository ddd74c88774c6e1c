import type { CallToolResult } from '../../protocol/types.js';
import type { JsonSchema } from '../../schema/types.js';
import { IMAGE_TYPES, isMedia, isText, type Media, PDF, partsOf } from './parts.js';
import { toStrictSchema } from './strict-schema.js';
import { type ModelTools, type ModelToolsOptions, Toolbox, type ToolClient } from './toolbox.js';

export interface OpenAiToolsOptions extends ModelToolsOptions {
  /** Holds the model to each schema. A tool whose schema has no strict form is declared without it. */
  strict?: boolean;
}

export interface OpenAiFunction {
  name: string;
  description?: string;
  parameters: JsonSchema;
  strict: boolean;
}

export type OpenAiTool = OpenAiFunction & { type: 'function' };

type OutputPart =
  | { type: 'input_text'; text: string }
  | { type: 'input_image'; image_url: string }
  | { type: 'input_file'; filename: string; file_data: string };

export interface OpenAiToolOutput {
  type: 'function_call_output';
  call_id: string;
  output: string | OutputPart[];
}

export interface OpenAiChatTool {
  type: 'function';
  function: OpenAiFunction;
}

type ChatPart = { type: 'text'; text: string } | { type: 'image_url'; image_url: { url: string } };

export type OpenAiChatMessage =
  { role: 'tool'; tool_call_id: string; content: string } | { role: 'user'; content: ChatPart[] };

type OutputItem = { type: string; call_id?: string | null; name?: string; arguments?: unknown };
type ChatReply = { tool_calls?: readonly { id: string; function?: { name: string; arguments: string } }[] | null };

/**
 * A client's tools for OpenAI's Responses API. `run` takes a response's `output`, and gives the next items of `input`.
 *
 * @example
 * const { tools, run } = await openAiTools(client, { strict: true });
 * const response = await openai.responses.create({ model, input, tools });
 * await openai.responses.create({ model, tools, previous_response_id: response.id, input: await run(response.output) });
 */
export async function openAiTools(
  client: ToolClient,
  options: OpenAiToolsOptions = {},
): Promise<ModelTools<OpenAiTool, readonly OutputItem[], OpenAiToolOutput>> {
  const toolbox = await Toolbox.of(client, options);
  return {
    tools: declare(toolbox, options).map((each) => ({ type: 'function', ...each })),
    run(items, callOptions) {
      const calls = items.filter(({ type }) => type === 'function_call');
      const outputs = calls.map(async ({ call_id, name, arguments: args }): Promise<OpenAiToolOutput> => {
        const parts = partsWithError(await toolbox.call(name, args, callOptions), [...IMAGE_TYPES, PDF]);
        const output = parts.every(isText) ? parts.join('\n') : parts.map(toOutputPart);
        return { type: 'function_call_output', call_id: call_id ?? '', output };
      });
      return Promise.all(outputs);
    },
  };
}

/**
 * A client's tools for the Chat Completions API. `run` takes the assistant's message, and gives the messages that follow
 * it. A tool's message holds only text, so images come after the last one, in a user message.
 *
 * @example
 * const { tools, run } = await openAiChatTools(client);
 * const { message } = (await openai.chat.completions.create({ model, messages, tools })).choices[0];
 * messages.push(message, ...(await run(message)));
 */
export async function openAiChatTools(
  client: ToolClient,
  options: OpenAiToolsOptions = {},
): Promise<ModelTools<OpenAiChatTool, ChatReply, OpenAiChatMessage>> {
  const toolbox = await Toolbox.of(client, options);
  return {
    tools: declare(toolbox, options).map((each) => ({ type: 'function', function: each })),
    async run({ tool_calls }, callOptions) {
      const running = (tool_calls ?? []).flatMap(({ id, function: call }) =>
        call ? toolbox.call(call.name, call.arguments, callOptions).then((result) => ({ id, result })) : [],
      );
      const messages: OpenAiChatMessage[] = [];
      const images: ChatPart[] = [];
      for (const { id, result } of await Promise.all(running)) {
        const parts = partsWithError(result, IMAGE_TYPES);
        const content = parts.map((part) => (isText(part) ? part : '[An image, in the next user message]')).join('\n');
        messages.push({ role: 'tool', tool_call_id: id, content });
        for (const image of parts.filter(isMedia)) {
          images.push({ type: 'text', text: `Output of the tool call ${id}:` });
          images.push({ type: 'image_url', image_url: { url: dataUrl(image) } });
        }
      }
      return images.length > 0 ? [...messages, { role: 'user', content: images }] : messages;
    },
  };
}

function declare({ tools }: Toolbox, options: OpenAiToolsOptions): OpenAiFunction[] {
  return tools.map((tool) => {
    const strict = options.strict ? toStrictSchema(tool.schema) : undefined;
    if (strict) tool.decode = strict.decode;
    const { name, description, schema } = tool;
    return { name, description, parameters: strict?.schema ?? schema, strict: strict !== undefined };
  });
}

/** A result's parts, with "Error:" in front if it failed, since these APIs have no field that marks a failure. */
function partsWithError(result: CallToolResult, mediaTypes: readonly string[]): (string | Media)[] {
  const parts = partsOf(result, mediaTypes);
  return result.isError ? ['Error:', ...parts] : parts;
}

function toOutputPart(part: string | Media): OutputPart {
  if (isText(part)) return { type: 'input_text', text: part };
  if (part.mimeType === PDF) return { type: 'input_file', filename: 'output.pdf', file_data: dataUrl(part) };
  return { type: 'input_image', image_url: dataUrl(part) };
}

function dataUrl({ mimeType, data }: Media): string {
  return `data:${mimeType};base64,${data}`;
}
