import { INTERNAL_ERROR, ProtocolError, toError } from '../../protocol/errors.js';
import { SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import { Backoff, DEFAULT_RECONNECTION, type ReconnectionOptions, STEADY_AFTER_MS } from '../../util/backoff.js';
import type { Lifetime } from './lifetime.js';
import { statusOf } from './transport.js';

/** The retry defaults for notification streams. They retry forever, since there is no caller to report a failure to. */
export const LISTENER_RECONNECTION: ReconnectionOptions = {
  ...DEFAULT_RECONNECTION,
  maxReconnectionDelay: 5000,
  maxRetries: Number.POSITIVE_INFINITY,
};

/** Retries for a stream that may drop many times. */
export class StreamBackoff extends Backoff {
  #openedAt = performance.now();

  /** Reopens a stream that `cause` has ended, while retries are left and the failures are retryable. */
  async reopen<T>(lifetime: Lifetime, cause: Error | undefined, open: () => Promise<T>, askedMs?: number): Promise<T> {
    if (performance.now() - this.#openedAt > STEADY_AFTER_MS) this.reset();
    let failure = cause;
    let refusals = 0;
    for (let delay = this.next(askedMs); delay !== undefined; delay = this.next()) {
      await lifetime.sleep(delay);
      try {
        const opened = await open();
        this.#openedAt = performance.now();
        return opened;
      } catch (error) {
        // Retry a JSON-RPC error only a few times, even if network failures are retried without limit.
        const mayRetry =
          isRetryable(error) || (error instanceof ProtocolError && ++refusals < DEFAULT_RECONNECTION.maxRetries);
        if (!mayRetry) throw error;
        failure = toError(error);
      }
    }
    const why = failure?.message ?? 'the server keeps ending it';
    const message = `The stream was lost, and ${this.attempts} attempts did not bring it back: ${why}`;
    throw new SdkError(SdkErrorCode.ConnectionClosed, message, undefined, { cause: failure });
  }
}

/** Whether the same request may succeed later. A 409 means that the server still counts the previous connection. */
export function isRetryable(error: unknown): boolean {
  const status = statusOf(error);
  if (status !== undefined) return status >= 500 || status === 408 || status === 409 || status === 429;
  if (error instanceof ProtocolError) return error.code === INTERNAL_ERROR;
  // `fetch` reports a network failure as a `TypeError`.
  return error instanceof SdkError ? error.code !== SdkErrorCode.InvalidResult : error instanceof TypeError;
}
