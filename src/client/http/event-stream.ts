import { toError } from '../../protocol/errors.js';
import { SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import { Backoff, STEADY_AFTER_MS } from '../backoff.js';
import type { Lifetime, ReconnectionScheduler } from '../lifetime.js';
import { statusOf } from '../transport.js';
import { brokenOff, httpError, isEventStream, isSuccess, readEvents, readRefusal, unexpectedContent } from './body.js';
import type { Endpoint } from './endpoint.js';
import type { HttpResponse } from './sender.js';

export interface EventStreamOptions {
  endpoint: Endpoint;
  lifetime: Lifetime;
  /** The session that the stream belongs to. */
  headers: Record<string, string>;
  lastEventId?: string;
  scheduler?: ReconnectionScheduler;
  /** Whether a stream that has ended should be opened again. */
  shouldResume(lastEventId: string | undefined): boolean;
  onmessage(text: string): void;
  onresumptiontoken?: (token: string) => void;
  /** The stream is open again, with no event to go on from. */
  ongap?: () => void;
}

/** One stream of events, over as many connections as it takes. */
export class EventStream {
  readonly #options: EventStreamOptions;
  #lastEventId: string | undefined;
  #retryMs: number | undefined;

  constructor(options: EventStreamOptions) {
    this.#options = options;
    this.#lastEventId = options.lastEventId;
  }

  /** Opens the stream with a GET, from its last event. */
  async open(): Promise<HttpResponse> {
    const { endpoint, lifetime } = this.#options;
    const headers: Record<string, string> = { ...this.#options.headers, accept: 'text/event-stream' };
    if (this.#lastEventId) headers['last-event-id'] = this.#lastEventId;
    const response = await endpoint.exchange({ method: 'GET', url: endpoint.url, headers, repeatable: true }, lifetime);
    if (!isSuccess(response)) {
      throw httpError(response, await readRefusal(response), SdkErrorCode.ClientHttpFailedToOpenStream);
    }
    if (!isEventStream(response)) throw unexpectedContent(response, 'an event stream');
    return response;
  }

  /** Reads until the stream is no longer wanted. Rejects with what stopped it, if that was a failure. */
  async follow(first: HttpResponse): Promise<void> {
    const { endpoint, lifetime, shouldResume } = this.#options;
    const backoff = new Backoff(endpoint.reconnection);
    for (let response = first; ; ) {
      const startedAt = performance.now();
      const failure = await this.#read(response, backoff).then(undefined, brokenOff);
      // Resuming would only fetch the same oversized event again.
      const isOversized = failure instanceof SdkError && failure.code === SdkErrorCode.InvalidResult;
      if (lifetime.endedBy || isOversized || !shouldResume(this.#lastEventId)) {
        if (failure) throw failure;
        return;
      }
      if (performance.now() - startedAt > STEADY_AFTER_MS) backoff.reset();
      response = await this.#reopen(backoff, failure ?? new Error('The server keeps ending it'));
      if (!this.#lastEventId) this.#options.ongap?.();
    }
  }

  #read(response: HttpResponse, backoff: Backoff): Promise<void> {
    const { endpoint, onmessage, onresumptiontoken } = this.#options;
    return readEvents(response, endpoint.maxMessageSize, {
      onRetry: (delayMs) => {
        this.#retryMs = delayMs;
      },
      onEvent: ({ id, event = 'message', data }) => {
        backoff.reset();
        if (id) {
          this.#lastEventId = id;
          onresumptiontoken?.(id);
        }
        if (data && event === 'message') onmessage(data);
      },
    });
  }

  async #reopen(backoff: Backoff, firstCause: Error): Promise<HttpResponse> {
    const { lifetime, scheduler } = this.#options;
    for (let cause = firstCause, askedMs = this.#retryMs; ; askedMs = undefined) {
      const delay = backoff.next(askedMs);
      if (delay === undefined) {
        const message = `The stream was lost, and ${backoff.attempts} attempts did not bring it back: ${cause.message}`;
        throw new SdkError(SdkErrorCode.ConnectionClosed, message, undefined, { cause });
      }
      await lifetime.sleep(delay, backoff.attempts - 1, scheduler);
      try {
        return await this.open();
      } catch (error) {
        if (lifetime.endedBy || !mayPass(error)) throw error;
        cause = toError(error);
      }
    }
  }
}

/** A 409 comes from a server that has not yet noticed the end of the previous connection. */
export function mayPass(error: unknown): boolean {
  const status = statusOf(error);
  if (status === undefined) return error instanceof SdkError;
  return status >= 500 || status === 408 || status === 409 || status === 429;
}
