// Reads a document, and the others that it may refer to.
import { hasProperties, isRecord } from '../../../util/record.js';
import { fixedValues } from '../http/credentials.js';
import { DEFAULT_TIMEOUT_MS, reasonOf, send } from '../http/send.js';
import type { OpenApiOptions, OpenApiSource } from '../options.js';
import { ApiDocument, type DocumentNode } from './document.js';

const MAX_DOCUMENT_BYTES = 128 * 1024 * 1024;
const MAX_DOCUMENTS = 5000;
const MAX_YAML_ALIASES = 10_000;

export async function loadDocument(source: OpenApiSource, options: OpenApiOptions): Promise<ApiDocument> {
  const isText = typeof source === 'string' && /^\s*\{|[\r\n]/.test(source);
  const url = source instanceof URL || (typeof source === 'string' && !isText) ? toUrl(source) : undefined;
  const root = url ? await read(url, options) : isText ? await parse(source, 'The document') : source;
  if (!isRecord(root) || !/^[23](?:\.|$)/.test(String(root.openapi ?? root.swagger))) {
    const name = url ? nameOf(url) : 'The document';
    throw new TypeError(`${name} is not OpenAPI 3 or Swagger 2: it needs a field such as "openapi": "3.1.0"`);
  }
  const Document = root.openapi === undefined ? (await import('./swagger.js')).SwaggerDocument : ApiDocument;
  return new Document(root, url, options.externalRefs ? await readReferenced(root, url, options) : new Map());
}

function toUrl(source: string | URL): URL {
  if (source instanceof URL || /^(?:https?|file):\/\//i.test(source)) return new URL(source);
  return process.getBuiltinModule('node:url').pathToFileURL(source);
}

/** Names a document in error messages. A URL's query is left out, since it may hold an API key. */
function nameOf(url: URL): string {
  return url.protocol === 'file:' ? process.getBuiltinModule('node:url').fileURLToPath(url) : url.origin + url.pathname;
}

async function read(url: URL, options: OpenApiOptions): Promise<unknown> {
  let text: string;
  try {
    const { readFile } = url.protocol === 'file:' ? process.getBuiltinModule('node:fs/promises') : {};
    const bytes = await (readFile ? readFile(url) : download(url, options));
    if (bytes.includes(0)) throw new Error('it is not UTF-8 text');
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new Error(`Cannot read ${nameOf(url)}: ${reasonOf(cause)}`, { cause });
  }
  return parse(text, nameOf(url));
}

/** Downloads a document. The fixed `headers` and `query` are sent only if it is at the origin of `baseUrl`. */
async function download(url: URL, options: OpenApiOptions): Promise<Uint8Array> {
  const { baseUrl, timeoutMs = DEFAULT_TIMEOUT_MS, fetch } = options;
  const own = baseUrl && new URL(baseUrl).origin === url.origin ? options : {};
  const request = { method: 'GET', url, headers: new Headers(fixedValues(own.headers)), query: fixedValues(own.query) };
  const response = await send(request, { signal: AbortSignal.timeout(timeoutMs), maxBytes: MAX_DOCUMENT_BYTES, fetch });
  if (!response.ok) throw new Error(`the server answered HTTP ${response.status}`);
  if (response.isTruncated) throw new Error(`it is larger than ${MAX_DOCUMENT_BYTES} bytes`);
  return response.bytes;
}

async function parse(text: string, name: string): Promise<unknown> {
  try {
    return JSON.parse(text);
  } catch {
    // Fall back to YAML. It is a superset of JSON and reports an error's line, but is too slow to try first.
    const { default: yaml } = await import('yaml');
    try {
      return yaml.parse(text.replace(/\r\n?/g, '\n'), {
        merge: true,
        maxAliasCount: MAX_YAML_ALIASES,
        logLevel: 'error',
      });
    } catch (cause) {
      throw new SyntaxError(`${name} is not valid JSON or YAML: ${reasonOf(cause).split(':\n')[0]}`, { cause });
    }
  }
}

/** Each allowed document by its URL, or the error that reading it gave. Their own references are made absolute. */
async function readReferenced(
  root: DocumentNode,
  rootUrl: URL | undefined,
  options: OpenApiOptions,
): Promise<Map<string, unknown>> {
  const { externalRefs } = options;
  const isAllowed = (url: URL, from: URL | undefined): boolean => {
    if (url.protocol === 'file:' ? from && from.protocol !== 'file:' : !/^https?:$/.test(url.protocol)) return false;
    if (typeof externalRefs === 'function') return externalRefs(url);
    return url.protocol === (rootUrl?.protocol ?? 'file:') && url.host === (rootUrl?.host ?? '');
  };
  const documents = new Map<string, unknown>([[rootUrl?.href ?? '', root]]);
  // A Map's iterator also visits the entries that are added meanwhile.
  for (const [href, document] of documents) {
    const base = href ? new URL(href) : undefined;
    for (const node of referencesIn(document)) {
      if (!URL.canParse(node.$ref, base)) continue;
      const url = new URL(node.$ref, base);
      if (document !== root) node.$ref = url.href;
      url.hash = '';
      if (documents.has(url.href) || !isAllowed(url, base)) continue;
      if (documents.size >= MAX_DOCUMENTS) throw new RangeError(`The document refers to over ${MAX_DOCUMENTS} others`);
      documents.set(url.href, await read(url, options).catch((error) => error));
    }
  }
  return documents;
}

function referencesIn(document: unknown): { $ref: string }[] {
  const nodes = new Set([document].filter(hasProperties));
  for (const node of nodes) for (const child of Object.values(node)) if (hasProperties(child)) nodes.add(child);
  return [...nodes].filter((node): node is { $ref: string } => typeof node.$ref === 'string');
}
