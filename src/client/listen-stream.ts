import { toError } from '../protocol/errors.js';
import { connectionClosed, SdkError, SdkErrorCode } from '../protocol/sdk-errors.js';
import type { SubscriptionFilter } from '../protocol/types.js';
import { Backoff, STEADY_AFTER_MS } from './backoff.js';
import { Lifetime } from './lifetime.js';
import { codeOf } from './negotiate.js';
import type { ClientRequestOptions } from './options.js';
import type { Session } from './session.js';

/** `'local'`: you closed it. `'graceful'`: the server ended it. `'remote'`: it was lost and could not be reopened. */
export type SubscriptionEnd = 'local' | 'graceful' | 'remote';

export interface McpSubscription {
  /** The part of the filter that the server agreed to. */
  readonly honoredFilter: SubscriptionFilter;
  readonly closed: Promise<SubscriptionEnd>;
  close(): Promise<void>;
}

/** What the subscriptions of both eras share. */
export class Subscription implements McpSubscription {
  honoredFilter: SubscriptionFilter = {};
  readonly closed: Promise<SubscriptionEnd>;
  protected readonly lifetime: Lifetime = new Lifetime();
  #settle: ((how: SubscriptionEnd) => void) | undefined;

  constructor() {
    this.closed = new Promise((resolve) => {
      this.#settle = resolve;
    });
  }

  async close(): Promise<void> {
    this.end('local');
  }

  /** @internal */
  end(how: SubscriptionEnd): void {
    this.lifetime.end(connectionClosed('The subscription was closed'));
    this.#settle?.(how);
  }
}

/** A `subscriptions/listen` request, which is sent again whenever its stream drops. */
export class ListenStream extends Subscription {
  readonly #session: Session;
  readonly #filter: SubscriptionFilter;
  readonly #options: ClientRequestOptions;
  readonly #isStanding: boolean;

  /** A standing stream is one that the application cannot see. It is also reopened after the server has ended it. */
  constructor(session: Session, filter: SubscriptionFilter, options: ClientRequestOptions, isStanding: boolean) {
    super();
    this.#session = session;
    this.#filter = filter;
    this.#options = options;
    this.#isStanding = isStanding;
  }

  /** Resolves when the server has acknowledged the filter. */
  async open(): Promise<void> {
    try {
      const { ended } = await this.#attempt(this.#options.signal);
      void this.#keepOpen(ended);
    } catch (error) {
      this.end('remote');
      throw error;
    }
  }

  /** `ended` resolves with the failure that ends the stream, if one does. `signal` counts until the acknowledgement. */
  #attempt(signal?: AbortSignal): Promise<{ ended: Promise<Error | undefined> }> {
    return new Promise((resolve, reject) => {
      const controller = new AbortController();
      const onabort = (): void => controller.abort(signal?.reason);
      this.lifetime.begin((reason) => controller.abort(reason));
      if (signal?.aborted) onabort();
      signal?.addEventListener('abort', onabort);
      const { timeout, headers, clientCapabilities, onnotification } = this.#options;
      const onacknowledged = (honored: SubscriptionFilter): void => {
        this.honoredFilter = honored;
        signal?.removeEventListener('abort', onabort);
        // The acknowledgement may come before `call` has returned.
        queueMicrotask(() => resolve({ ended }));
      };
      const options = { timeout, headers, clientCapabilities, onnotification, onacknowledged, logLevel: null };
      const ended = this.#session
        .call(
          { method: 'subscriptions/listen', params: { notifications: this.#filter } },
          { ...options, signal: controller.signal },
        )
        .then(() => undefined, toError);
      void ended.then((failure) => {
        signal?.removeEventListener('abort', onabort);
        reject(failure ?? connectionClosed('The server ended the subscription without acknowledging it'));
      });
    });
  }

  async #keepOpen(first: Promise<Error | undefined>): Promise<void> {
    const { link, changes } = this.#session;
    const backoff = new Backoff(link.transport.reconnectionOptions);
    for (let ended = first; ; ) {
      const openedAt = performance.now();
      const failure = await ended;
      if (this.lifetime.endedBy) return;
      const isDeliberate = !failure || codeOf(failure) === SdkErrorCode.RequestAborted;
      if (isDeliberate && !this.#isStanding) return this.end(failure ? 'remote' : 'graceful');
      if (performance.now() - openedAt > STEADY_AFTER_MS) backoff.reset();
      const delay = backoff.next();
      if (delay === undefined) {
        link.client.report(lost(backoff.attempts, failure));
        return this.end('remote');
      }
      try {
        await this.lifetime.sleep(delay);
        ({ ended } = await this.#attempt());
        changes.resync();
      } catch (error) {
        ended = Promise.resolve(toError(error));
      }
    }
  }
}

function lost(attempts: number, cause: Error | undefined): SdkError {
  const why = cause?.message ?? 'the server keeps ending it';
  const message = `The subscription was lost, and ${attempts} attempts did not bring it back: ${why}`;
  return new SdkError(SdkErrorCode.ConnectionClosed, message, undefined, { cause });
}
