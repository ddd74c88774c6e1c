import type { CacheScope } from '../../protocol/revisions.js';
import { LruMap } from '../../util/lru.js';
import type { MaybePromise } from '../../util/maybe-promise.js';

export interface CacheKey {
  readonly method: string;
  /** The URI of a read. */
  readonly params?: string;
  /** The server and, for a private result, the user. */
  readonly partition?: string;
}

export interface CacheEntry {
  /** The result as JSON. */
  readonly value: string;
  /** A counter that increases with each write. */
  readonly stamp: number;
  /** Milliseconds since the epoch. */
  readonly expiresAt?: number;
  readonly scope?: CacheScope;
}

export interface ResponseCacheStore {
  get(key: CacheKey): MaybePromise<CacheEntry | undefined>;
  /** Gives the entry's stamp. */
  set(key: CacheKey, entry: Omit<CacheEntry, 'stamp'>): MaybePromise<number>;
  delete(key: CacheKey): MaybePromise<void>;
  /** Drops every entry of a method. */
  evict(method: string): MaybePromise<void>;
  clear(): MaybePromise<void>;
}

export interface InMemoryResponseCacheStoreOptions {
  /** 512 by default. */
  maxEntries?: number;
}

/** The most characters that the store holds, so that a few large results cannot fill the heap. */
const MAX_TOTAL_LENGTH = 32 * 1024 * 1024;

/**
 * The default cache store. It is bounded, and drops the oldest entries first.
 * @example
 * const client = new Client(info, { responseCacheStore: new InMemoryResponseCacheStore({ maxEntries: 100 }) });
 */
export class InMemoryResponseCacheStore implements ResponseCacheStore {
  readonly #entries: LruMap<string, CacheEntry>;
  #stamp = 0;

  constructor({ maxEntries = 512 }: InMemoryResponseCacheStoreOptions = {}) {
    const weight = { max: MAX_TOTAL_LENGTH, of: (entry: CacheEntry) => entry.value.length };
    this.#entries = new LruMap(maxEntries > 0 ? maxEntries : Number.POSITIVE_INFINITY, weight);
  }

  get size(): number {
    return this.#entries.size;
  }

  get(key: CacheKey): CacheEntry | undefined {
    return this.#entries.peek(textOf(key));
  }

  set(key: CacheKey, entry: Omit<CacheEntry, 'stamp'>): number {
    this.#entries.set(textOf(key), { ...entry, stamp: ++this.#stamp });
    return this.#stamp;
  }

  delete(key: CacheKey): void {
    this.#entries.delete(textOf(key));
  }

  evict(method: string): void {
    for (const key of this.#entries.keys()) if (key.startsWith(`${method} `)) this.#entries.delete(key);
  }

  clear(): void {
    this.#entries.clear();
  }
}

function textOf({ method, params = '', partition = '' }: CacheKey): string {
  return `${method} ${JSON.stringify([partition, params])}`;
}
