// Supports calling a tool as a plain function: its signature types, and reading its return value from a result.

import { isRecord } from '../../util/record.js';
import type { CallToolResult } from '../types.js';

/**
 * Says how to read an ambiguous result. `'value'`: for a legacy client the data is wrapped as `{ result }`.
 * `'content'`: the data is the list of content blocks itself, even if that is empty or one text block.
 */
export const DATA_META_KEY = 'mcpwire/data';

/** What a tool takes and gives, as JSON. */
export interface ToolSignature {
  input: unknown;
  output: unknown;
}

/**
 * A server's tools by name, for `new Client<Tools>(info)`. Write one by hand, or generate it.
 * @example
 * type Tools = ToolTypes<{ add: { input: { a: number; b: number }; output: { sum: number } } }>;
 */
export type ToolTypes<Tools extends Record<keyof Tools, ToolSignature> = Record<string, ToolSignature>> = Tools;

/** Returns a tool's structured content, or else its only text, its content blocks, or undefined if it has none. */
export function dataOf({ content, structuredContent: data, _meta }: CallToolResult): unknown {
  const form = _meta?.[DATA_META_KEY];
  const text = content.length === 1 && content[0]?.type === 'text' ? content[0].text : undefined;
  if (data === undefined) return form === 'content' ? content : (text ?? (content.length > 0 ? content : undefined));
  // Unwrap `{ result }` unless the text is the JSON of that whole object, which makes `result` a real field.
  const isWrapped =
    form === 'value' && isRecord(data) && `${Object.keys(data)}` === 'result' && text !== JSON.stringify(data);
  return isWrapped ? data.result : data;
}

/** The text of a failed result. */
export function textOf({ content = [] }: Partial<CallToolResult>): string {
  return content.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n');
}
