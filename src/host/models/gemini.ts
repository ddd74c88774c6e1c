import { hasKeyword, listOf, mapSubschemas } from '../../schema/json/walk.js';
import type { JsonSchema } from '../../schema/types.js';
import { keepKeywords } from './common-schema.js';
import { isMedia, isText, type Media, PDF, partsOf } from './parts.js';
import { type ModelTools, type ModelToolsOptions, Toolbox, type ToolClient } from './toolbox.js';

export interface GeminiTool {
  functionDeclarations: { name: string; description?: string; parametersJsonSchema: JsonSchema }[];
}

export interface GeminiFunctionResponse {
  functionResponse: {
    id?: string;
    name: string;
    response: { output: string } | { error: string };
    parts?: { inlineData: Media }[];
  };
}

type Reply = { parts?: readonly { functionCall?: { id?: string; name?: string; args?: unknown } }[] } | undefined;

/** The keywords sent to Gemini. Not `maxItems`: it refuses a request in which they add up to about 1,000. */
const KEYWORDS =
  /^(type|format|description|anyOf|(additionalP|p)roperties|required|(prefixI|i|minI)tems|m(in|ax)imum|\$defs)$/;
const MEDIA_TYPES = ['image/png', 'image/jpeg', 'image/webp', PDF];

/**
 * A client's tools for the Gemini API. `run` takes a candidate's `content`, and gives the `parts` of the next user turn.
 *
 * @example
 * const { tools, run } = await geminiTools(client);
 * const content = (await ai.models.generateContent({ model, contents, config: { tools } })).candidates?.[0]?.content;
 * if (content) contents.push(content, { role: 'user', parts: await run(content) });
 */
export async function geminiTools(
  client: ToolClient,
  options: ModelToolsOptions = {},
): Promise<ModelTools<GeminiTool, Reply, GeminiFunctionResponse>> {
  const toolbox = await Toolbox.of(client, options);
  const functionDeclarations = toolbox.tools.map(({ name, description, schema }) => {
    return { name, description, parametersJsonSchema: toGeminiSchema(schema) };
  });
  return {
    tools: functionDeclarations.length > 0 ? [{ functionDeclarations }] : [],
    run(content, callOptions) {
      const calls = (content?.parts ?? []).flatMap(({ functionCall }) => functionCall ?? []);
      const responses = calls.map(async ({ id, name = '', args }): Promise<GeminiFunctionResponse> => {
        const result = await toolbox.call(name, args, callOptions);
        const all = partsOf(result, MEDIA_TYPES);
        const text = all.filter(isText).join('\n');
        const parts = all.filter(isMedia).map((inlineData) => ({ inlineData }));
        const response = result.isError ? { error: text } : { output: text };
        return { functionResponse: { id, name, response, ...(parts.length > 0 && { parts }) } };
      });
      return Promise.all(responses);
    },
  };
}

function toGeminiSchema({ const: only, ...schema }: JsonSchema): JsonSchema {
  if (schema.$ref) return { $ref: schema.$ref };
  const isChoice = (value: unknown): boolean => typeof value === 'string' || typeof value === 'number';
  const kept = keepKeywords(only === undefined ? schema : { ...schema, enum: [only] }, (keyword, value) =>
    keyword === 'enum' ? listOf(value).every(isChoice) : KEYWORDS.test(keyword),
  );
  // Make properties with a `$ref` optional, as Gemini needs for recursion. The server still requires them.
  const isPlain = (name: unknown): boolean => {
    const property = Object(schema.properties)[name as string];
    return property !== undefined && !hasKeyword(property, '$ref');
  };
  if (kept.required) kept.required = listOf(kept.required).filter(isPlain);
  return mapSubschemas(kept, toGeminiSchema);
}
