import type { FetchLike } from '../../protocol/transport.js';
import type { Lifetime } from '../lifetime.js';
import type { HttpRequest, HttpResponse, Sender } from './sender.js';

export class FetchSender implements Sender {
  readonly #fetch: FetchLike;
  readonly #init: RequestInit | undefined;
  readonly #followsBlindly: boolean;

  /** A browser hides where a redirect leads, so only `followsBlindly` lets it be followed there. */
  constructor(fetch: FetchLike, init: RequestInit | undefined, followsBlindly: boolean) {
    this.#fetch = fetch;
    this.#init = init;
    this.#followsBlindly = followsBlindly;
  }

  async send({ method, url, headers, body }: HttpRequest, lifetime: Lifetime): Promise<HttpResponse> {
    const controller = new AbortController();
    lifetime.begin((reason) => controller.abort(reason));
    const { signal } = controller;
    const init: RequestInit = {
      redirect: 'manual',
      ...this.#init,
      method,
      headers: new Headers(headers),
      body,
      signal,
    };
    const fetch = this.#fetch;
    let response = await fetch(url, init);
    if (response.type === 'opaqueredirect' && this.#followsBlindly) {
      response = await fetch(url, { ...init, redirect: 'follow' });
    }
    return {
      status: response.status,
      statusText: response.statusText,
      header: (name) => response.headers.get(name),
      read: (take) => readBody(response, take, signal),
      discard: () => void response.body?.cancel().catch(() => undefined),
    };
  }
}

async function readBody({ body }: Response, take: (text: string) => void, signal: AbortSignal): Promise<void> {
  if (!body) return;
  const reader = body.getReader();
  const decoder = new TextDecoder();
  // A `fetch` that calls a handler in this process does not tie the body to the signal.
  const cancel = (): void => void reader.cancel().catch(() => undefined);
  signal.addEventListener('abort', cancel);
  try {
    signal.throwIfAborted();
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      take(decoder.decode(chunk.value, { stream: true }));
    }
    signal.throwIfAborted();
  } catch (error) {
    cancel();
    throw error;
  }
}

/** A `fetch` whose requests start from `baseInit`. Headers are merged, and the request's own win. */
export function createFetchWithInit(baseFetch?: FetchLike, baseInit?: RequestInit): FetchLike {
  return (url, init) => {
    const headers = new Headers(baseInit?.headers);
    for (const [name, value] of new Headers(init?.headers)) headers.set(name, value);
    return (baseFetch ?? fetch)(url, { ...baseInit, ...init, headers });
  };
}
