import type { OutgoingRequest } from '../../protocol/rpc/connection.js';
import { settlesWithin } from '../../util/timers.js';
import type { ClientRequestOptions } from '../options.js';
import type { ClientConnection } from './connection.js';

const ID_PREFIX = 'cancel-';

/** Whether a message is the response to one of our cancellation requests. Those responses are ignored. */
export function answersCancellation({ id }: { id?: unknown }): boolean {
  return typeof id === 'string' && id.startsWith(ID_PREFIX);
}

/** A call whose server-side handler is waiting for this client's answer. */
export interface WaitingCall {
  /** Tells the server, once, that no answer will come. */
  cancel(reason: Error): void;
  forget(): void;
}

/** How long `close` waits for the cancellations to be delivered. */
const DELIVERY_MS = 1000;

/** Cancels calls that wait for our answer. No request of theirs is in flight, so each cancellation is a new request. */
export class Cancellations {
  readonly #connection: ClientConnection;
  readonly #waiting = new Set<WaitingCall>();
  readonly #sending = new Set<Promise<void>>();
  #sent = 0;

  constructor(connection: ClientConnection) {
    this.#connection = connection;
  }

  add(cancellation: (reason: Error) => OutgoingRequest, options: ClientRequestOptions): WaitingCall {
    const call: WaitingCall = {
      cancel: (reason) => {
        if (!this.#waiting.delete(call) || this.#connection.closed) return;
        const sending = this.#send(cancellation(reason), options).finally(() => this.#sending.delete(sending));
        this.#sending.add(sending);
      },
      forget: () => void this.#waiting.delete(call),
    };
    this.#waiting.add(call);
    return call;
  }

  /** Cancels every waiting call before a close. Returns a promise if cancellations are still being sent. */
  cancelAll(reason: Error): Promise<unknown> | undefined {
    for (const call of this.#waiting) call.cancel(reason);
    return this.#sending.size > 0 ? settlesWithin(Promise.all(this.#sending), DELIVERY_MS) : undefined;
  }

  /** Sends a cancellation without tracking it as pending, since closing the connection would then abort it. */
  async #send(request: OutgoingRequest, { headers, clientCapabilities }: ClientRequestOptions): Promise<void> {
    const message = { ...request, jsonrpc: '2.0', id: `${ID_PREFIX}${++this.#sent}` } as const;
    try {
      await this.#connection.transmit(message, { headers, clientCapabilities }, this.#connection.revision);
    } catch (error) {
      this.#connection.warn(error);
    }
  }
}
