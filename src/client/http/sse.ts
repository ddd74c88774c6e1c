import { BrandedError } from '../../protocol/errors.js';
import { connectionClosed, SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import { TextTransport } from '../../protocol/text-transport.js';
import { startTimer } from '../../protocol/timers.js';
import type { FetchLike } from '../../protocol/transport.js';
import type { JSONRPCMessage } from '../../protocol/types.js';
import type { Lifetime } from '../lifetime.js';
import type { ClientSendOptions, ClientTransport } from '../transport.js';
import { brokenOff, httpError, isEventStream, isSuccess, readEvents, readRefusal, unexpectedContent } from './body.js';
import { Endpoint, type HttpOptions } from './endpoint.js';
import { sessionHeaders } from './message-headers.js';
import type { HttpRequest, HttpResponse } from './sender.js';

export interface SSEClientTransportOptions extends HttpOptions {
  eventSourceInit?: { fetch?: FetchLike; withCredentials?: boolean };
}

/** The server refused the event stream. `code` is the HTTP status. */
export class SseError extends BrandedError {
  static override readonly brand: string = 'SseError';
  readonly code: number | undefined;

  constructor(code: number | undefined, message: string | undefined, options?: ErrorOptions) {
    super(`SSE error: ${message}`, options);
    this.code = code;
  }
}

const ENDPOINT_EVENT_MS = 10_000;

/** The HTTP+SSE transport of 2024-11-05. Its session is its stream, so it closes when that ends. */
export class SSEClientTransport extends TextTransport implements ClientTransport {
  readonly remote = true;
  readonly legacyOnly = true;
  closeReason: Error | undefined;

  readonly #endpoint: Endpoint;
  #stream: Lifetime | undefined;
  #postUrl: URL | undefined;
  #version: string | undefined;

  constructor(url: URL | string, options: SSEClientTransportOptions = {}) {
    super();
    const { fetch: streamFetch, withCredentials } = options.eventSourceInit ?? {};
    const either: FetchLike = (target, init) =>
      ((init?.headers as Headers | undefined)?.get('accept') === 'text/event-stream' && streamFetch
        ? streamFetch
        : (options.fetch ?? fetch))(target, init);
    this.#endpoint = new Endpoint(url, {
      ...options,
      fetch: streamFetch ? either : options.fetch,
      requestInit: withCredentials ? { credentials: 'include', ...options.requestInit } : options.requestInit,
    });
  }

  get serverKey(): string {
    return this.#endpoint.url.href;
  }

  setProtocolVersion(version: string): void {
    this.#version = version;
  }

  principalKey(): Promise<string> {
    return this.#endpoint.principalKey();
  }

  /** Completes a login with the query of its callback, or with the code and issuer from it. */
  finishAuth(callback: URLSearchParams | string, iss?: string): Promise<void> {
    return this.#endpoint.finishAuth(callback, iss);
  }

  async start(): Promise<void> {
    if (this.#stream) return;
    const stream = this.#endpoint.track();
    this.#stream = stream;
    this.closeReason = undefined;
    try {
      const { url } = this.#endpoint;
      const request: HttpRequest = { method: 'GET', url, headers: { accept: 'text/event-stream' }, repeatable: true };
      const response = await this.#endpoint.exchange(request, stream, { timed: true });
      if (!isSuccess(response)) {
        const cause = httpError(response, await readRefusal(response));
        throw new SseError(response.status, cause.message, { cause });
      }
      if (!isEventStream(response)) throw unexpectedContent(response, 'an event stream');
      await this.#read(response, stream);
    } catch (error) {
      this.#reset();
      throw error;
    }
  }

  async send(message: JSONRPCMessage, options?: ClientSendOptions): Promise<void> {
    if (!this.#postUrl) throw new SdkError(SdkErrorCode.NotConnected, 'Not connected');
    const headers = sessionHeaders({ id: undefined, version: this.#version }, { 'content-type': 'application/json' });
    await this.#endpoint.deliver(
      { method: 'POST', url: this.#postUrl, headers, body: JSON.stringify(message) },
      options,
    );
  }

  async close(): Promise<void> {
    if (!this.#stream) return;
    this.#reset();
    this.onclose?.();
  }

  #reset(): void {
    this.#stream = this.#postUrl = undefined;
    this.#endpoint.close();
  }

  /** Resolves once the server has said where messages go, and reads on. */
  #read(response: HttpResponse, stream: Lifetime): Promise<void> {
    return new Promise((resolve, reject) => {
      const ended = (reason: Error): void => {
        clearTimeout(timer);
        reject(reason);
        if (this.#stream !== stream || !this.#postUrl) return;
        this.closeReason = reason;
        void this.close();
      };
      const timer = startTimer(() => ended(connectionClosed('The stream named no endpoint')), ENDPOINT_EVENT_MS);
      readEvents(response, this.#endpoint.maxMessageSize, {
        onEvent: ({ event = 'message', data }) => {
          if (event === 'message' && data) this.receive(data);
          if (event !== 'endpoint') return;
          this.#postUrl = this.#ownUrl(data);
          clearTimeout(timer);
          resolve();
        },
      }).then(
        () => ended(connectionClosed('The server ended the event stream')),
        (error) => ended(brokenOff(error)),
      );
    });
  }

  #ownUrl(location: string): URL {
    const url = new URL(location, this.#endpoint.url);
    if (url.origin === this.#endpoint.url.origin) return url;
    throw connectionClosed(`The server named an endpoint at another origin: ${url.origin}`);
  }
}
