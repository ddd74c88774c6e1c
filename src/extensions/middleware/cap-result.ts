import type { CallToolResult, ContentBlock } from '../../protocol/types.js';
import type { ToolMiddleware } from './types.js';

export interface CapResultOptions {
  /** How many characters of text and base64 a result may have. 100,000 by default, which is about 25,000 tokens. */
  maxCharacters?: number;
}

/**
 * Cuts a result that is too large for a model, and says in it what was cut. Cut data no longer fits the tool's output
 * schema, so a result that loses its `structuredContent` is marked as an error.
 *
 * @example
 * server.use('tools/call', capResult({ maxCharacters: 40_000 }));
 */
export function capResult({ maxCharacters = 100_000 }: CapResultOptions = {}): ToolMiddleware {
  if (!(maxCharacters > 0)) throw new RangeError('capResult() needs a maxCharacters above 0');
  return async (_request, _ctx, next) => {
    const result = await next();
    const { content = [], structuredContent, ...rest } = result as Partial<CallToolResult>;
    const dataSize = JSON.stringify(structuredContent)?.length ?? 0;
    const { kept, cuts } = keepWhatFits(content, maxCharacters);
    const losesData = dataSize > maxCharacters;
    if (losesData) cuts.push(`its structured content (${dataSize} characters)`);
    if (cuts.length === 0) return result;
    const text =
      `[The tool ran, but its result is over the limit of ${maxCharacters} characters. Left out: ${cuts.join('; ')}. ` +
      'To see the rest, ask for less, such as with a filter or a smaller page.]';
    const data = losesData ? { isError: true } : { structuredContent };
    return { ...rest, ...data, content: [...kept, { type: 'text', text }] } as never;
  };
}

/** Keeps blocks in order while they fit, and the start of the first text that does not. */
function keepWhatFits(content: ContentBlock[], max: number): { kept: ContentBlock[]; cuts: string[] } {
  const kept: ContentBlock[] = [];
  const dropped = new Map<string, number>();
  let room = max;
  let cutCharacters = 0;
  for (const block of content) {
    const size = block.type === 'text' ? block.text.length : JSON.stringify(block).length;
    if (size <= room) {
      kept.push(block);
      room -= size;
    } else if (block.type === 'text') {
      // Drop a trailing half of a surrogate pair, which is not valid text.
      const text = block.text.slice(0, room).replace(/[\ud800-\udbff]$/, '');
      if (text) kept.push({ ...block, text });
      cutCharacters += size - text.length;
      room = 0;
    } else dropped.set(block.type, (dropped.get(block.type) ?? 0) + 1);
  }
  const cuts = Array.from(dropped, ([type, count]) => `${count} ${type} ${count === 1 ? 'block' : 'blocks'}`);
  return { kept, cuts: cutCharacters > 0 ? [`the last ${cutCharacters} characters of text`, ...cuts] : cuts };
}
