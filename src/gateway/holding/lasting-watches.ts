import { Backoff, DEFAULT_RECONNECTION } from '../../util/backoff.js';
import { detached } from '../../util/detached.js';
import { startIdleTimer } from '../../util/timers.js';

export interface WatchSteps {
  /** Subscribes at the connection's holder, calls `onsubscribed`, and settles when that subscription has ended. */
  subscribe(signal: AbortSignal, onsubscribed: () => void): Promise<unknown>;
  /** Called when it has subscribed anew, since the resource may have changed meanwhile. */
  onrestored(): void;
  isWanted(): boolean;
}

/** Subscriptions that follow a caller's connection from one holder to the next. Equal ones share one subscription. */
export class LastingWatches {
  readonly #byKey = new Map<string, { users: number; stop: AbortController; subscribed: Promise<void> }>();

  /** Resolves with a function that ends this use. It rejects if the first attempt to subscribe fails. */
  async add(key: string, steps: WatchSteps): Promise<() => void> {
    const stop = new AbortController();
    const watch = this.#byKey.get(key) ?? { users: 0, stop, subscribed: detached(() => keep(steps, stop.signal)) };
    this.#byKey.set(key, watch);
    watch.users++;
    const end = (): void => {
      if (--watch.users > 0) return;
      this.#byKey.delete(key);
      watch.stop.abort();
    };
    try {
      await watch.subscribed;
      return end;
    } catch (error) {
      end();
      throw error;
    }
  }

  endAll(): void {
    for (const { stop } of this.#byKey.values()) stop.abort();
  }
}

/** Resolves once it has subscribed, and from then on subscribes again whenever the subscription ends. */
function keep({ subscribe, onrestored, isWanted }: WatchSteps, signal: AbortSignal): Promise<void> {
  const backoff = new Backoff({ ...DEFAULT_RECONNECTION, maxRetries: Number.POSITIVE_INFINITY });
  let hasSubscribed = false;
  return new Promise((resolve, reject) => {
    const onsubscribed = (): void => {
      if (hasSubscribed) onrestored();
      hasSubscribed = true;
      backoff.reset();
      resolve();
    };
    const onend = (cause: unknown): void => {
      if (!hasSubscribed) reject(cause);
      else startIdleTimer(() => signal.aborted || !isWanted() || attempt(), backoff.next() ?? 0);
    };
    const attempt = (): unknown => subscribe(signal, onsubscribed).then(onend, onend);
    attempt();
  });
}
