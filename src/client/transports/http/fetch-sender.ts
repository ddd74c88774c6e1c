import type { FetchLike } from '../../../protocol/transport/transport.js';
import type { Lifetime } from '../lifetime.js';
import type { HttpRequest, HttpResponse } from './messages.js';

/** Sends one HTTP request with `fetch`. Ending `lifetime` aborts it at any point. */
export async function sendWithFetch(
  fetch: FetchLike,
  init: RequestInit | undefined,
  { method, url, headers, body }: HttpRequest,
  lifetime: Lifetime,
): Promise<HttpResponse> {
  const controller = new AbortController();
  lifetime.begin((reason) => controller.abort(reason));
  const { signal } = controller;
  const request = { method, headers: new Headers(headers), body, signal };
  const response = await fetch(url, { redirect: 'manual', ...init, ...request });
  // If `fetch` has followed a redirect to another origin, the cookies are not those of `url`.
  const isForeign = response.redirected && new URL(response.url).origin !== url.origin;
  return {
    status: response.status,
    statusText: response.statusText,
    // Trim, since Node's `fetch` keeps trailing spaces in a header value.
    header: (name) => (isForeign && name === 'set-cookie' ? undefined : response.headers.get(name)?.trim()),
    read: (take) => readBody(response, take, signal),
    discard: () => void response.body?.cancel().catch(() => undefined),
  };
}

async function readBody({ body }: Response, take: (text: string) => void, signal: AbortSignal): Promise<void> {
  if (!body) return;
  const reader = body.getReader();
  const decoder = new TextDecoder();
  // Cancel the reader on abort, since a `fetch` that calls a handler in this process does not do so itself.
  const cancel = (): void => void reader.cancel().catch(() => undefined);
  signal.addEventListener('abort', cancel);
  try {
    signal.throwIfAborted();
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      take(decoder.decode(chunk.value, { stream: true }));
    }
    signal.throwIfAborted();
    const unfinished = decoder.decode();
    if (unfinished) take(unfinished);
  } catch (error) {
    cancel();
    throw error;
  }
}
