// Helpers with which a handler returns images, audio, files and links.

import { describeIssues } from '../../protocol/messages/issues.js';
import type { ContentBlock, ResourceLink } from '../../protocol/types.js';
import { toJsonValue } from '../../schema/json-value.js';
import { toBase64 } from '../../util/bytes.js';
import { DeveloperError } from '../request/result.js';

export type Bytes = Uint8Array | ArrayBuffer;

/** What `image`, `audio`, `file`, `link` and `content` make, for a handler to return. */
export class ResultContent {
  readonly #blocks: ContentBlock[];

  constructor(blocks: ContentBlock[]) {
    this.#blocks = blocks;
  }

  get blocks(): ContentBlock[] {
    return [...this.#blocks];
  }

  toJSON(): never {
    throw new DeveloperError(
      'An image, audio, file or link cannot be a part of data. Return content(first, second) instead',
    );
  }
}

export function isBytes(value: unknown): value is Bytes {
  return value instanceof Uint8Array || value instanceof ArrayBuffer;
}

/** Data as JSON, by the rules for a tool's structured content. */
export function jsonText(data: unknown): string {
  const json = toJsonValue(data);
  if (json.issues)
    throw new DeveloperError(`The handler's data cannot be sent as JSON: ${describeIssues(json.issues)}`);
  return JSON.stringify(json.value);
}

function encode(bytes: Bytes, mimeType: string): string {
  if (!isBytes(bytes)) throw new TypeError('Expected bytes: a Uint8Array, a Buffer or an ArrayBuffer');
  if (typeof mimeType !== 'string') throw new TypeError("Expected a MIME type after the bytes, such as 'image/png'");
  return toBase64(bytes instanceof Uint8Array ? bytes : new Uint8Array(bytes));
}

/**
 * An image for the model to see.
 *
 * @example
 * const chart = defineTool('chart', {}, async () => image(await readFile('chart.png'), 'image/png'));
 */
export function image(bytes: Bytes, mimeType: string): ResultContent {
  return new ResultContent([{ type: 'image', data: encode(bytes, mimeType), mimeType }]);
}

/** A sound for the model to hear. */
export function audio(bytes: Bytes, mimeType: string): ResultContent {
  return new ResultContent([{ type: 'audio', data: encode(bytes, mimeType), mimeType }]);
}

/**
 * A document that is sent whole, as an embedded resource. `name` is a file name or a URI.
 *
 * @example
 * const report = defineTool('report', {}, () => file('id,title\n1,Crash', 'text/csv', 'issues.csv'));
 */
export function file(data: string | Bytes, mimeType = 'application/octet-stream', name = 'file'): ResultContent {
  const uri = URL.canParse(name) ? name : `file:///${encodeURIComponent(name)}`;
  const body = typeof data === 'string' ? { text: data } : { blob: encode(data, mimeType) };
  return new ResultContent([{ type: 'resource', resource: { uri, mimeType, ...body } }]);
}

/** A link to a resource, which the client reads if it wants to. Its name is its URI by default. */
export function link(uri: string | URL, details: Partial<Omit<ResourceLink, 'type' | 'uri'>> = {}): ResultContent {
  const name = details.name ?? String(uri);
  return new ResultContent([{ ...details, type: 'resource_link', uri: String(uri), name }]);
}

/**
 * Several parts as one result: texts, what the other helpers make, and the protocol's content blocks.
 *
 * @example
 * const sales = defineTool('sales', {}, () => content('Sales rose.', image(png, 'image/png')));
 */
export function content(...parts: (string | ResultContent | ContentBlock)[]): ResultContent {
  const blocks = parts.flatMap((part): ContentBlock | ContentBlock[] => {
    if (typeof part === 'string') return { type: 'text', text: part };
    return part instanceof ResultContent ? part.blocks : part;
  });
  return new ResultContent(blocks);
}
