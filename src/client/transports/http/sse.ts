import { BrandedError } from '../../../protocol/errors.js';
import { stringifyMessage } from '../../../protocol/messages/serialize.js';
import { connectionClosed, SdkError, SdkErrorCode } from '../../../protocol/sdk-errors.js';
import type { FetchLike } from '../../../protocol/transport/transport.js';
import type { JSONRPCMessage, RequestId } from '../../../protocol/types.js';
import type { Lifetime } from '../lifetime.js';
import { type ClientSendOptions, statusOf } from '../transport.js';
import { readEvents } from './body.js';
import type { ExchangeOptions, HttpOptions } from './endpoint.js';
import { EventStream } from './event-stream.js';
import { type HttpResponse, sessionHeaders } from './messages.js';
import { RemoteTransport } from './remote-transport.js';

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

/**
 * Connects over the HTTP+SSE transport of 2024-11-05. The transport closes when its event stream ends.
 * @example
 * await client.connect(new SSEClientTransport('https://example.com/sse'));
 */
export class SSEClientTransport extends RemoteTransport {
  readonly legacyOnly = true;

  #stream: Lifetime | undefined;
  #postUrl: URL | undefined;

  constructor(url: URL | string, options: SSEClientTransportOptions = {}) {
    const { fetch: streamFetch, withCredentials } = options.eventSourceInit ?? {};
    const either: FetchLike = (target, init) => {
      const isStream = new Headers(init?.headers).get('accept') === 'text/event-stream';
      return ((isStream && streamFetch) || options.fetch || fetch)(target, init);
    };
    super(url, {
      ...options,
      fetch: streamFetch ? either : options.fetch,
      requestInit: withCredentials ? { credentials: 'include', ...options.requestInit } : options.requestInit,
    });
  }

  async start(options?: ExchangeOptions): Promise<void> {
    if (this.#stream) return;
    const stream = this.endpoint.track(this);
    this.#stream = stream;
    this.closeReason = undefined;
    try {
      await this.#read(await new EventStream(this.endpoint, stream).open(options), stream);
    } catch (cause) {
      if (this.#stream === stream) this.#reset();
      const status = statusOf(cause) ?? 0;
      throw status >= 300 ? new SseError(status, (cause as Error).message, { cause }) : cause;
    }
  }

  async send(message: JSONRPCMessage, options?: ClientSendOptions): Promise<void> {
    if (!this.#postUrl) throw new SdkError(SdkErrorCode.NotConnected, 'Not connected');
    const headers = sessionHeaders(this, { 'content-type': 'application/json' });
    const request = { method: 'POST', url: this.#postUrl, headers, body: stringifyMessage(message) } as const;
    await this.endpoint.deliver(request, options, 'method' in message && 'id' in message ? message.id : request);
  }

  endRequest(id: RequestId): void {
    this.endpoint.end(id);
  }

  async close(): Promise<void> {
    if (!this.#stream) return;
    this.#reset();
    this.onclose?.();
  }

  #reset(): void {
    this.#stream = this.#postUrl = undefined;
    this.endpoint.close();
  }

  /** Reads the event stream until it ends. Resolves early, once the `endpoint` event has given the URL for POSTs. */
  #read(response: HttpResponse, stream: Lifetime): Promise<void> {
    return new Promise((resolve, reject) => {
      const reading = readEvents(response, this.endpoint.maxMessageSize, {
        onEvent: ({ event = 'message', data }) => {
          if (event === 'message' && data) this.receive(data);
          if (event !== 'endpoint') return;
          const url = new URL(data, this.endpoint.url);
          const isForeign = url.origin !== this.endpoint.url.origin;
          if (isForeign) throw connectionClosed(`The server named an endpoint at another origin: ${url.origin}`);
          this.#postUrl = url;
          resolve();
        },
      });
      void reading.then((reason = connectionClosed('The server ended the event stream')) => {
        reject(reason);
        if (this.#stream !== stream || !this.#postUrl) return;
        this.closeReason = reason;
        return this.close();
      });
    });
  }
}
