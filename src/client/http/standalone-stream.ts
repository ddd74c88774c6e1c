import { toError } from '../../protocol/errors.js';
import { mayPass, STEADY_AFTER_MS } from '../backoff.js';
import { type ClientTransport, statusOf } from '../transport.js';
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
  /** A 404 to the first GET may only mean that the server has no such stream. Later it is about the session. */
  #hasBeenOpen = false;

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

  /** The server is answering, so a stream that was lost may come back. */
  revive(): void {
    if (this.dueAt !== undefined && this.dueAt <= performance.now()) void this.#connect();
  }

  stop(): void {
    this.#stream = this.dueAt = undefined;
    this.#endpoint.end(this);
  }

  async #connect(): Promise<void> {
    this.stop();
    const stream = new EventStream(this.#endpoint, this.#endpoint.track(this), sessionHeaders(this.#transport));
    const listener = { shouldResume: () => true, onmessage: this.#onmessage, ongap: () => this.#transport.ongap?.() };
    this.#stream = stream;
    try {
      const response = await stream.open();
      if (this.#hasBeenOpen) listener.ongap();
      this.#hasBeenOpen = true;
      void stream.follow(response, listener).then((failure) => this.#lose(stream, failure, 0));
    } catch (error) {
      this.#lose(stream, error, STEADY_AFTER_MS);
    }
  }

  #lose(stream: EventStream, error: unknown, restMs: number): void {
    if (this.#stream !== stream) return;
    this.stop();
    const transport = this.#transport;
    if (mayPass(error)) this.dueAt = performance.now() + restMs;
    const isExpired = this.#hasBeenOpen && statusOf(error) === 404 && transport.sessionId;
    if (isExpired && transport.onsessionexpired) transport.onsessionexpired();
    else if (this.#hasBeenOpen || mayPass(error)) transport.onerror?.(toError(error));
  }
}
