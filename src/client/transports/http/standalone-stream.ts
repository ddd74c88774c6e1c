import { toError } from '../../../protocol/errors.js';
import { findRevision } from '../../../protocol/revisions.js';
import { STEADY_AFTER_MS } from '../../../util/backoff.js';
import { detached } from '../../../util/detached.js';
import { startIdleTimer, type Timer } from '../../../util/timers.js';
import { isRetryable } from '../retry.js';
import { type ClientTransport, isSessionLost, statusOf } from '../transport.js';
import type { Endpoint } from './endpoint.js';
import { EventStream } from './event-stream.js';
import { sessionHeaders } from './messages.js';

/** The GET stream of a legacy session, for messages that belong to no request. */
export class StandaloneStream {
  /** When a stream that is not open may be tried again. */
  dueAt: number | undefined;
  readonly #transport: ClientTransport;
  readonly #endpoint: Endpoint;
  readonly #onmessage: (text: string) => void;
  #stream: EventStream | undefined;
  /** Once it has been open, a 404 means that the session expired. Before, the server may just have no such stream. */
  #hasBeenOpen = false;
  #retry: Timer | undefined;
  /** A failure has been reported, and the stream has not been open since. */
  #isFailing = false;

  constructor(transport: ClientTransport, endpoint: Endpoint, onmessage: (text: string) => void) {
    this.#transport = transport;
    this.#endpoint = endpoint;
    this.#onmessage = onmessage;
  }

  get isOpen(): boolean {
    return this.#stream !== undefined;
  }

  /** Opens it for a new session. */
  open(): Promise<void> {
    this.#hasBeenOpen = false;
    return this.#connect();
  }

  /** Called after each response: the server is reachable, so a lost stream can be opened again. */
  reopenIfDue(): void {
    if (this.dueAt !== undefined && this.dueAt <= performance.now()) void this.#connect();
  }

  stop(): void {
    clearTimeout(this.#retry);
    this.#stream = this.dueAt = undefined;
    this.#endpoint.end(this);
  }

  #connect(): Promise<void> {
    return detached(() => this.#openAndFollow());
  }

  async #openAndFollow(): Promise<void> {
    this.stop();
    const stream = new EventStream(this.#endpoint, this.#endpoint.track(this), sessionHeaders(this.#transport));
    const listener = {
      shouldResume: () => true,
      onmessage: this.#onmessage,
      ongap: () => this.#transport.ongap?.(),
      reconnection: this.#endpoint.listenerReconnection,
    };
    this.#stream = stream;
    try {
      const response = await stream.open();
      if (this.#hasBeenOpen) listener.ongap();
      this.#hasBeenOpen = true;
      this.#isFailing = false;
      void stream.follow(response, listener).then((failure) => this.#lose(stream, failure, 0));
    } catch (error) {
      this.#lose(stream, error, STEADY_AFTER_MS);
    }
  }

  #lose(stream: EventStream, error: unknown, restMs: number): void {
    if (this.#stream !== stream) return;
    this.stop();
    const transport = this.#transport;
    const status = statusOf(error);
    // The server cannot resume from this event id, so open a new stream without it.
    if (status === 400 && stream.lastEventId) return void this.#connect();
    if (isRetryable(error)) this.dueAt = performance.now() + restMs;
    const isExpired = this.#hasBeenOpen && isSessionLost(error) && transport.sessionId && transport.onsessionexpired;
    // Retry on a timer, since an idle client makes no call that would reopen the stream or renew the session.
    const retriesForever = this.#endpoint.listenerReconnection.maxRetries === Number.POSITIVE_INFINITY;
    if (retriesForever && (isExpired || isRetryable(error))) {
      this.#retry = startIdleTimer(() => this.#tryAgain(Boolean(isExpired)), STEADY_AFTER_MS);
    }
    if (isExpired) transport.onsessionexpired?.();
    else if (this.#hasBeenOpen || isRetryable(error)) {
      if (!this.#isFailing) transport.onerror?.(toError(error));
      this.#isFailing = isRetryable(error);
    }
  }

  #tryAgain(isExpired: boolean): void {
    if (!isExpired) return void this.#connect();
    // Stop if the client is now modern. A renewal that stays legacy opens a new stream, which clears the timer.
    if (findRevision(this.#transport.protocolVersion)?.sessions === false) return;
    this.#retry = startIdleTimer(() => this.#tryAgain(true), STEADY_AFTER_MS);
    this.#transport.onsessionexpired?.();
  }
}
