import { digest, randomId } from '../protocol/bytes.js';
import type { OutgoingRequest } from '../protocol/connection.js';
import type { MaybePromise } from '../protocol/maybe-promise.js';
import type { CacheHint, CacheScope } from '../protocol/revisions.js';
import type { Result } from '../protocol/types.js';
import { InMemoryResponseCacheStore, type ResponseCacheStore } from './cache-store.js';
import { ownMeta } from './envelope.js';
import type { CacheableRequestOptions } from './options.js';
import type { Session } from './session.js';

/** The longest that a result is kept, whatever the server says. */
export const MAX_CACHE_TTL_MS = 86_400_000;

/** Part of every key, so that a shared store never serves an entry of another layout. */
const LAYOUT = 1;

type Partitions = Record<CacheScope, string>;

/** Keeps results for as long as their `ttlMs` allows. A store that fails counts as empty. */
export class ResponseCache {
  readonly #session: Session;
  #ownStore: ResponseCacheStore | undefined;
  #server: Promise<string> | undefined;
  #nonce: string | undefined;
  /** Counts changes, so that a result that was on its way during one is not kept. */
  #changes = 0;
  readonly #forgetting = new Set<Promise<unknown>>();

  constructor(session: Session) {
    this.#session = session;
  }

  async through<R extends Result>(
    { method, params }: OutgoingRequest,
    options: CacheableRequestOptions,
    load: () => Promise<R>,
  ): Promise<R> {
    if (!this.#session.peer || options.cacheMode === 'bypass' || !isPlain(params, options)) return load();
    const key = { method, params: params?.uri as string | undefined };
    const partitions = await this.#partitions();
    if (this.#forgetting.size > 0) await Promise.all(this.#forgetting);
    const changes = this.#changes;
    const store = this.#store;
    const kept = options.cacheMode === 'refresh' ? undefined : await this.#safely(() => lookUp(store, key, partitions));
    if (kept) return kept as R;

    const result = await load();
    const { ttlMs = this.#session.link.client.options.defaultCacheTtlMs ?? 0, cacheScope } = result as CacheHint;
    const isFresh = ttlMs > 0 && result.resultType === undefined;
    if (!isFresh && options.cacheMode !== 'refresh') return result;
    // A login on the way makes it another principal's result.
    const isSamePrincipal = (await this.#partitions()).private === partitions.private;
    await this.#safely(async () => {
      for (const partition of Object.values(partitions)) await store.delete({ ...key, partition });
      if (!isFresh || !isSamePrincipal || changes !== this.#changes) return;
      const scope = cacheScope === 'public' ? 'public' : 'private';
      const expiresAt = Date.now() + Math.min(ttlMs, MAX_CACHE_TTL_MS);
      await store.set({ ...key, partition: partitions[scope] }, { value: JSON.stringify(result), expiresAt, scope });
    });
    return result;
  }

  forget(method: string): void {
    this.#change(() => this.#store.evict(method));
  }

  forgetResource(uri: string): void {
    this.#change(async () => {
      for (const partition of Object.values(await this.#partitions())) {
        await this.#store.delete({ method: 'resources/read', params: uri, partition });
      }
    });
  }

  get #store(): ResponseCacheStore {
    this.#ownStore ??= this.#session.link.client.options.responseCacheStore ?? new InMemoryResponseCacheStore();
    return this.#ownStore;
  }

  /** Without a `cachePartition` nothing shows that two clients serve one user, so they share no private result. */
  async #partitions(): Promise<Partitions> {
    const { link, peer, revision } = this.#session;
    const { cachePartition, responseCacheStore } = link.client.options;
    const identity = JSON.stringify([link.transport.serverKey, peer?.info?.name, peer?.info?.version]);
    // Hashed, since a URL or a command line may hold a secret.
    this.#server ??= responseCacheStore ? digest(identity) : Promise.resolve('');
    this.#nonce ??= randomId();
    const isNamed = link.transport.serverKey !== undefined || peer?.info !== undefined;
    const server = [LAYOUT, isNamed ? await this.#server : this.#nonce, revision.version];
    const user = [cachePartition || this.#nonce, await link.transport.principalKey?.()];
    return { public: JSON.stringify(server), private: JSON.stringify([...server, ...user]) };
  }

  #change(drop: () => MaybePromise<void>): void {
    this.#changes++;
    const dropping: Promise<unknown> = this.#safely(drop).then(() => this.#forgetting.delete(dropping));
    this.#forgetting.add(dropping);
  }

  async #safely<T>(work: () => MaybePromise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      this.#session.link.client.report(error);
      return undefined;
    }
  }
}

async function lookUp(store: ResponseCacheStore, key: { method: string }, partitions: Partitions): Promise<unknown> {
  for (const scope of ['private', 'public'] as const) {
    const entry = await store.get({ ...key, partition: partitions[scope] });
    if (entry?.expiresAt && entry.expiresAt > Date.now()) return JSON.parse(entry.value);
  }
  return undefined;
}

/** Whether the method and the URI are all that the result can depend on. */
function isPlain(params: Record<string, unknown> = {}, options: CacheableRequestOptions): boolean {
  if (options.headers || options.clientCapabilities) return false;
  const { progressToken, ...meta } = ownMeta(Object(params._meta));
  const others = Object.keys(params).filter((name) => name !== 'uri' && name !== '_meta' && params[name] !== undefined);
  return others.length === 0 && Object.keys(meta).length === 0;
}
