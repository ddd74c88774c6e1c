import { toError } from '../../protocol/errors.js';
import { connectionClosed } from '../../protocol/sdk-errors.js';
import { STEADY_AFTER_MS } from '../backoff.js';
import type { Lifetime } from '../lifetime.js';
import { statusOf } from '../transport.js';
import type { Endpoint } from './endpoint.js';
import { type EventStream, type EventStreamOptions, mayPass } from './event-stream.js';

type Start = Pick<EventStreamOptions, 'lastEventId' | 'onresumptiontoken'>;

export interface StandaloneHost {
  endpoint: Endpoint;
  createStream(lifetime: Lifetime, options: Start & Pick<EventStreamOptions, 'shouldResume' | 'ongap'>): EventStream;
  /** Messages may have been missed. */
  ongap(): void;
  onexpired(error: Error): void;
  onerror(error: Error): void;
}

/** The GET stream of a legacy session, for messages that belong to no request. */
export class StandaloneStream {
  readonly #host: StandaloneHost;
  #lifetime: Lifetime | undefined;
  /** A 404 to the first GET may only mean that the server has no such stream. Later it is about the session. */
  #hasBeenOpen = false;
  /** When a lost stream may be tried again. */
  #dueAt: number | undefined;

  constructor(host: StandaloneHost) {
    this.#host = host;
  }

  get isOpen(): boolean {
    return this.#lifetime !== undefined;
  }

  /** Opens it for a new session. */
  open(start?: Start): Promise<void> {
    this.#hasBeenOpen = false;
    return this.#connect(start);
  }

  /** Has it opened once the server has answered something. */
  openLater(): void {
    this.#dueAt = 0;
  }

  /** The server is answering, so a stream that was lost may come back. */
  revive(): void {
    if (this.#dueAt !== undefined && this.#dueAt <= performance.now()) this.#connect().catch(() => undefined);
  }

  stop(): void {
    if (this.#lifetime) this.#host.endpoint.release(this.#lifetime);
    this.#lifetime?.end(connectionClosed('The stream is no longer needed'));
    this.#lifetime = this.#dueAt = undefined;
  }

  async #connect(start?: Start): Promise<void> {
    this.stop();
    const { endpoint, createStream, ongap } = this.#host;
    const lifetime = endpoint.track();
    this.#lifetime = lifetime;
    const stream = createStream(lifetime, { ...start, shouldResume: () => true, ongap });
    try {
      const response = await stream.open();
      if (this.#hasBeenOpen) ongap();
      this.#hasBeenOpen = true;
      stream.follow(response).catch((error) => this.#lose(lifetime, toError(error), 0));
    } catch (error) {
      this.#lose(lifetime, toError(error), STEADY_AFTER_MS);
      throw error;
    }
  }

  #lose(lifetime: Lifetime, error: Error, restMs: number): void {
    if (this.#lifetime !== lifetime) return;
    this.stop();
    if (mayPass(error)) this.#dueAt = performance.now() + restMs;
    if (this.#hasBeenOpen && statusOf(error) === 404) this.#host.onexpired(error);
    else if (this.#hasBeenOpen || mayPass(error)) this.#host.onerror(error);
  }
}
