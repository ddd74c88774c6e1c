import { OAuthError, OAuthErrorCode } from '../../protocol/oauth.js';
import type { FetchLike } from '../../protocol/transport.js';
import { parseWire, type WireSchema } from '../../protocol/wire.js';
import { OAuthClientFlowError } from './errors.js';

const TIMEOUT_MS = 30_000;
const MAX_REPLY_BYTES = 1024 * 1024;
const MAX_REDIRECTS = 5;

export interface Reply {
  status: number;
  ok: boolean;
  headers: Headers;
  text: string;
  /** The body, if it is a JSON object. Members that are `null` are left out. */
  json: Record<string, unknown> | undefined;
}

/** One request of an OAuth flow: bounded in time and size, and never redirected to another origin. */
export async function request(url: URL, init: RequestInit, fetchFn: FetchLike = fetch): Promise<Reply> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  let target = url;
  try {
    for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
      const response = await fetchFn(target, { ...init, signal, redirect: 'manual' });
      const { status, ok, headers } = response;
      const text = await readText(response);
      const location = status >= 300 && status < 400 && headers.get('location');
      if (!location) return { status, ok, headers, text, json: parseObject(text) };
      target = new URL(location, target);
      if (target.origin !== url.origin) throw new Error(`it redirects to another origin, ${target.origin}`);
      if (init.body && status < 307) throw new Error(`it redirects with status ${status}, which drops the body`);
    }
    throw new Error('it redirects too often');
  } catch (cause) {
    throw new OAuthClientFlowError(`The request to ${url.origin}${url.pathname} failed: ${describe(cause)}`, { cause });
  }
}

async function readText(response: Response): Promise<string> {
  let size = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, stream): void {
      size += chunk.length;
      if (size > MAX_REPLY_BYTES) throw new Error('its reply is larger than 1 MiB');
      stream.enqueue(chunk);
    },
  });
  return new Response(response.body?.pipeThrough(limit)).text();
}

function describe(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.cause instanceof Error ? `${error.message} (${error.cause.message})` : error.message;
}

function parseObject(text: string): Reply['json'] {
  try {
    const value: unknown = JSON.parse(text);
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return undefined;
    return Object.fromEntries(Object.entries(value).filter(([, member]) => member !== null));
  } catch {
    return undefined;
  }
}

/** The body of a reply as its schema types it, or an error that names what is wrong with it. */
export function parseReply<T>(schema: WireSchema<T>, json: unknown, what: string): T {
  const result = parseWire(schema, json);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new OAuthClientFlowError(`${what} is not valid: ${issue?.path.join('.') || 'body'}: ${issue?.message}`);
}

/** The OAuth error that a body holds, or else one that stands for the HTTP status. */
export function errorOf({ json, text, status }: Pick<Reply, 'json' | 'text'> & { status?: number }): OAuthError {
  const member = (name: string): string | undefined => (typeof json?.[name] === 'string' ? json[name] : undefined);
  const error = member('error');
  if (error) return new OAuthError(error, member('error_description') || error, member('error_uri'));
  const source = status === undefined ? 'The reply' : `The reply (HTTP ${status})`;
  return new OAuthError(OAuthErrorCode.ServerError, `${source} is not an OAuth response: ${text.slice(0, 200)}`);
}

/** Reads an OAuth error response. Anything else becomes a `server_error` that quotes it. */
export async function parseErrorResponse(input: Response | string): Promise<OAuthError> {
  const [text, status] = typeof input === 'string' ? [input] : [await readText(input), input.status];
  return errorOf({ text, status, json: parseObject(text) });
}
