// Helpers for applications that route legacy and modern HTTP requests to different handlers.

import { LIMITS } from '../../protocol/limits.js';
import { parseFrame } from '../../protocol/messages/frames.js';
import { claimsModern, findRevision } from '../../protocol/revisions.js';
import { DEFAULT_MAX_REQUEST_BODY_SIZE } from '../http/body.js';
import { type CreateMcpHandlerOptions, createMcpHandler } from '../http/handler.js';
import { type FetchHandler, WebRequest } from '../http/web.js';
import type { ServerSource } from '../source.js';

export type LegacyHttpHandler = FetchHandler;
export type PerRequestResponseMode = NonNullable<CreateMcpHandlerOptions['responseMode']>;

/** Reads a body as text, and stops as soon as it is known to be too large. */
export async function readRequestBody(
  request: Request,
  maxBytes: number = DEFAULT_MAX_REQUEST_BODY_SIZE,
): Promise<{ tooLarge: true } | { tooLarge: false; text: string }> {
  if (Number(request.headers.get('content-length')) > maxBytes) return { tooLarge: true };
  const text = await new WebRequest(request).readText(maxBytes);
  return text === undefined ? { tooLarge: true } : { tooLarge: false, text };
}

/** Whether nothing in a request claims a modern revision. Its body stays readable. One that is too large gives false. */
export async function isLegacyRequest(
  request: Request,
  parsedBody?: unknown,
  { maxRequestBodySize }: { maxRequestBodySize?: number } = {},
): Promise<boolean> {
  if (request.method !== 'POST') return true;
  if (findRevision(request.headers.get('mcp-protocol-version'))?.era === 'modern') return false;
  let frame = parsedBody;
  if (frame === undefined) {
    const body = await readRequestBody(request.clone(), maxRequestBodySize);
    if (body.tooLarge) return false;
    frame = parseFrame(body.text, LIMITS);
  }
  return ![frame].flat().some((message) => claimsModern(Object(message).params?._meta));
}

/** A `fetch` function that serves legacy clients with no sessions. */
export function legacyStatelessFallback(
  source: ServerSource,
  onerror?: (error: Error) => void,
  options?: CreateMcpHandlerOptions,
): LegacyHttpHandler {
  return createMcpHandler(source, { ...options, onerror, legacy: 'stateless' }).fetch;
}
