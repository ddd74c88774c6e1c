// The `Mcp-Name` and `Mcp-Param-*` headers, which repeat parts of a request's body so that proxies can route on them.

import { fromBase64, toBase64, utf8 } from '../util/bytes.js';
import { memoize } from '../util/memo.js';

/** The body field that `Mcp-Name` repeats, for the methods that have one. */
export function nameOf(method: string, params: Record<string, unknown> | undefined): string | undefined {
  let name: unknown;
  if (method === 'tools/call' || method === 'prompts/get') name = params?.name;
  else if (method === 'resources/read') name = params?.uri;
  else if (/^tasks\/(?:get|update|cancel)$/.test(method)) name = params?.taskId;
  return typeof name === 'string' ? name : undefined;
}

const PLAIN = /^[\t\x20-\x7e]*$/;
const WRAPPED = /^=\?base64\?(.*)\?=$/;

/** Makes any text safe as the value of an `Mcp-Name` or `Mcp-Param-*` header. */
export function encodeHeaderValue(text: string): string {
  const isSafe = PLAIN.test(text) && text === text.trim() && !WRAPPED.test(text);
  return isSafe ? text : `=?base64?${toBase64(utf8(text))}?=`;
}

/** Reverses `encodeHeaderValue`. Returns undefined for a malformed value. */
export function decodeHeaderValue(value: string): string | undefined {
  const base64 = WRAPPED.exec(value)?.[1];
  if (base64 === undefined) return PLAIN.test(value) ? value : undefined;
  if (base64.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(base64)) return undefined;
  return new TextDecoder('utf-8', { ignoreBOM: true }).decode(fromBase64(base64));
}

/** A tool argument that is repeated in a header. */
export interface HeaderParameter {
  header: string;
  path: string[];
}

const TOKEN = /^[!#$%&'*+.^_`|~0-9A-Za-z-]+$/;
const HEADER_TYPES = ['string', 'integer', 'boolean'];
/** JSON Schema keywords whose values are data and not schemas, so they are not searched. */
export const DATA_KEYWORDS = ['const', 'default', 'enum', 'examples'];
/** JSON Schema keywords whose values map user-chosen names to schemas. */
export const NAMING_KEYWORDS = ['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions'];

/** Finds the `x-mcp-header` annotations of an input schema, and throws on one that the specification forbids. */
export const headerParameters: (inputSchema: object) => HeaderParameter[] = /* @__PURE__ */ memoize(findParameters);

function findParameters(inputSchema: object): HeaderParameter[] {
  const found = new Map<string, HeaderParameter>();
  const visit = (node: unknown, path: string[] | undefined): void => {
    if (typeof node !== 'object' || node === null) return;
    for (const [keyword, value] of Object.entries(node)) {
      if (keyword === 'x-mcp-header') {
        const parameter = toParameter(value, path, (node as { type?: unknown }).type);
        if (found.has(parameter.header.toLowerCase())) throw new TypeError(`x-mcp-header "${value}" is used twice`);
        found.set(parameter.header.toLowerCase(), parameter);
      } else if (NAMING_KEYWORDS.includes(keyword)) {
        for (const [name, child] of Object.entries(value ?? {})) {
          visit(child, path && keyword === 'properties' ? [...path, name] : undefined);
        }
      } else if (!DATA_KEYWORDS.includes(keyword)) visit(value, undefined);
    }
  };
  visit(inputSchema, []);
  return [...found.values()];
}

function toParameter(name: unknown, path: string[] | undefined, type: unknown): HeaderParameter {
  const label = `x-mcp-header ${JSON.stringify(name)}`;
  if (typeof name !== 'string' || !TOKEN.test(name)) throw new TypeError(`${label} is not a valid header name`);
  if (!path?.length) throw new TypeError(`${label} is not on a property that is reached through "properties" alone`);
  const types = [type].flat().filter((each) => each !== 'null');
  if (types.length === 0 || !types.every((each) => HEADER_TYPES.includes(each as string))) {
    throw new TypeError(`${label} is on "${path.join('.')}", which is not a string, an integer or a boolean`);
  }
  return { header: `Mcp-Param-${name}`, path };
}

/** The value of the argument that a header mirrors, or undefined if no header should be sent. */
export function parameterValue({ path }: HeaderParameter, args: unknown): string | number | boolean | undefined {
  let value = args;
  for (const key of path) value = Object.hasOwn(Object(value), key) ? Object(value)[key] : undefined;
  return typeof value === 'object' ? undefined : (value as string | number | boolean | undefined);
}

/** The `Mcp-Param-*` headers of a call, if it has any. */
export function parameterHeaders(inputSchema: object, args: unknown): Record<string, string> | undefined {
  let headers: Record<string, string> | undefined;
  for (const parameter of headerParameters(inputSchema)) {
    const value = parameterValue(parameter, args);
    if (value !== undefined) headers = { ...headers, [parameter.header]: encodeHeaderValue(String(value)) };
  }
  return headers;
}

/** Whether a `Content-Type` header names JSON, with any parameters. */
export function isJsonContentType(header: string | null | undefined): boolean {
  return header === 'application/json' || /^\s*application\/json\s*(?:;|$)/i.test(header ?? '');
}
