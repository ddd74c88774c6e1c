// Caches for an authorization server's metadata and signing keys, and for verified tokens.
import type { AuthInfo } from '../../protocol/auth-info.js';
import { LruMap } from '../../util/lru.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import { sleep } from '../../util/timers.js';

const TAKE_OVER_AFTER_MS = 1000;
const MAX_POLL_MS = 50;
const MAX_TOKENS = 10_000;
const RETRY_AFTER_MS = 1000;
/** During an outage, a retry that has not ended keeps other callers from starting one for this long. */
const RETRY_LEASE_MS = 5000;
/** How long a stale copy is used during an outage. An older one may hold keys that have been revoked. */
const MAX_STALE_MS = 24 * 60 * 60_000;

interface Job<T> {
  triedAt: number;
  outcome?: PromiseSettledResult<T>;
}

/**
 * Lets concurrent requests share the outcome of one piece of work, without sharing its promise. On Cloudflare Workers
 * a promise never settles once the request that made it has ended. So the others poll with timers of their own, and
 * one of them starts the work again for each second that passes without an outcome.
 */
class SharedWork<T> {
  readonly #jobs = new LruMap<string, Job<T>>(MAX_TOKENS);

  isPending(key = ''): boolean {
    return this.#jobs.get(key) !== undefined;
  }

  async run(work: () => Promise<T>, key = ''): Promise<T> {
    const job = this.#jobs.get(key) ?? { triedAt: Number.NEGATIVE_INFINITY };
    this.#jobs.set(key, job);
    for (let pollMs = 1; !job.outcome; pollMs = Math.min(2 * pollMs, MAX_POLL_MS)) {
      if (performance.now() - job.triedAt < TAKE_OVER_AFTER_MS) await sleep(pollMs);
      else {
        job.triedAt = performance.now();
        const [outcome] = await Promise.allSettled([work()]);
        job.outcome = outcome;
        if (this.#jobs.get(key) === job) this.#jobs.delete(key);
      }
    }
    if (job.outcome.status === 'rejected') throw job.outcome.reason;
    return job.outcome.value;
  }
}

/** Caches a fetched value. Concurrent callers share one fetch, and a stale copy is served during an outage. */
export class RemoteValue<T> {
  readonly #load: () => Promise<T>;
  readonly #maxAgeMs: number;
  readonly #loads = new SharedWork<T>();
  #copy: { value: T; at: number } | undefined;
  #failure: { error: unknown; at: number; retryAt: number } | undefined;

  constructor(load: () => Promise<T>, maxAgeMs: number) {
    this.#load = load;
    this.#maxAgeMs = maxAgeMs;
  }

  async get(): Promise<T> {
    const copy = this.#copy;
    if (!copy || Date.now() - copy.at >= MAX_STALE_MS) return this.reload();
    if (Date.now() - copy.at < this.#maxAgeMs) return copy.value;
    if (this.#failure) {
      // Only the caller that retries waits. It has to, since Cloudflare Workers stop a fetch that outlives its request.
      if (Date.now() < this.#failure.retryAt) return copy.value;
      this.#failure.retryAt = Date.now() + RETRY_LEASE_MS;
    }
    return this.reload().catch(() => copy.value);
  }

  /** Fetches the value again, unless the cached copy is younger than `maxAgeMs`. Rejects if the fetch fails. */
  async reload(maxAgeMs = 0): Promise<T> {
    if (!this.#loads.isPending()) {
      if (this.#failure && Date.now() - this.#failure.at < RETRY_AFTER_MS) throw this.#failure.error;
      if (!this.#failure && this.#copy && Date.now() - this.#copy.at < maxAgeMs) return this.#copy.value;
    }
    return this.#loads.run(() => this.#fetch());
  }

  /** Fetches and caches the value. Fetches can overlap, so one that started earlier never replaces a newer copy. */
  async #fetch(): Promise<T> {
    const at = Date.now();
    try {
      const value = await this.#load();
      if (!this.#copy || this.#copy.at <= at) this.#copy = { value, at };
      this.#failure = undefined;
      return this.#copy.value;
    } catch (error) {
      if (this.#copy && this.#copy.at > at) return this.#copy.value;
      this.#failure = { error, at: Date.now(), retryAt: Date.now() + RETRY_AFTER_MS };
      throw error;
    }
  }
}

export type Verify = (token: string) => MaybePromise<AuthInfo>;

/** A long token's cache key is its last 32 characters (in a JWT, signature), which is cheaper than hashing it all. */
export function cacheKeyOf(token: string): string {
  return token.length > 256 ? token.slice(-32) : token;
}

/** Verifies a token once for all the requests that carry it, until it expires or is due to be verified again. */
export function cachedVerifier(verify: Verify, lifetimeMs: number): Verify {
  const verified = new LruMap<string, { token: string; auth: AuthInfo; until: number }>(MAX_TOKENS);
  // Pending verifications have their own map, so that a flood of invalid tokens evicts no valid one.
  const pending = new SharedWork<AuthInfo>();

  async function verifyAndKeep(key: string, token: string): Promise<AuthInfo> {
    const auth = await verify(token);
    const until = Math.min(Date.now() + lifetimeMs, (auth.expiresAt ?? Infinity) * 1000);
    verified.set(key, { token, auth, until });
    return auth;
  }

  return (token) => {
    const key = cacheKeyOf(token);
    const known = verified.get(key);
    if (known?.token === token) {
      if (known.until > Date.now()) return known.auth;
      verified.delete(key);
    }
    return pending.run(() => verifyAndKeep(key, token), token);
  };
}
