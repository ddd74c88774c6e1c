import type { ParserCallbacks } from 'eventsource-parser';
import { toError } from '../../../protocol/errors.js';
import { SdkErrorCode } from '../../../protocol/sdk-errors.js';
import type { ReconnectionOptions } from '../../../util/backoff.js';
import type { Lifetime } from '../lifetime.js';
import { StreamBackoff } from '../retry.js';
import { codeOf } from '../transport.js';
import { httpError, isEventStream, isSuccess, readEvents, readRefusal, unexpectedContent } from './body.js';
import type { Endpoint, ExchangeOptions } from './endpoint.js';
import type { HttpResponse } from './messages.js';

export interface EventStreamListener {
  /** Whether a stream that has ended should be opened again. */
  shouldResume(): boolean;
  onmessage(text: string): void;
  onresumptiontoken?: (token: string) => void;
  /** Called after reconnecting without a `Last-Event-ID`, when events may have been missed. */
  ongap?: () => void;
  /** Overrides the endpoint's reconnection options. */
  reconnection?: ReconnectionOptions;
}

/** Reads a server-sent event stream, and reconnects with `Last-Event-ID` when it drops. */
export class EventStream {
  lastEventId: string | undefined;
  readonly #endpoint: Endpoint;
  readonly #lifetime: Lifetime;
  readonly #headers: Record<string, string>;

  /** `headers` name the session that the stream belongs to. */
  constructor(endpoint: Endpoint, lifetime: Lifetime, headers: Record<string, string> = {}) {
    this.#endpoint = endpoint;
    this.#lifetime = lifetime;
    this.#headers = headers;
  }

  /** Opens the stream with a GET, from its last event. */
  async open(options?: ExchangeOptions): Promise<HttpResponse> {
    const headers: Record<string, string> = { ...this.#headers, accept: 'text/event-stream' };
    if (this.lastEventId) headers['last-event-id'] = this.lastEventId;
    const request = { method: 'GET', url: this.#endpoint.url, headers, repeatable: true } as const;
    const response = await this.#endpoint.exchange(request, this.#lifetime, options);
    if (!isSuccess(response)) {
      throw httpError(response, await readRefusal(response), SdkErrorCode.ClientHttpFailedToOpenStream);
    }
    if (!isEventStream(response)) throw unexpectedContent(response, 'an event stream');
    return response;
  }

  /** Reads until the stream is no longer wanted. Resolves with what stopped it, if that was a failure. */
  async follow(
    first: HttpResponse,
    listener: EventStreamListener,
    options?: ExchangeOptions,
  ): Promise<Error | undefined> {
    const backoff = new StreamBackoff(listener.reconnection ?? this.#endpoint.reconnection);
    let retryMs: number | undefined;
    const handlers: ParserCallbacks = {
      onRetry: (delayMs) => {
        retryMs = delayMs;
      },
      onEvent: ({ id, event = 'message', data }) => {
        backoff.reset();
        if (id) {
          this.lastEventId = id;
          listener.onresumptiontoken?.(id);
        }
        if (data && event === 'message') listener.onmessage(data);
      },
    };
    for (let response = first; ; ) {
      const failure = await readEvents(response, this.#endpoint.maxMessageSize, handlers);
      // Resuming would only fetch the same oversized event again.
      const isOversized = codeOf(failure) === SdkErrorCode.InvalidResult;
      if (this.#lifetime.endedBy || isOversized || !listener.shouldResume()) return failure;
      try {
        response = await backoff.reopen(this.#lifetime, failure, () => this.open(options), retryMs);
      } catch (error) {
        return toError(error);
      }
      if (!this.lastEventId) listener.ongap?.();
    }
  }
}
