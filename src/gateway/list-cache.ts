import { stringifyJson } from '../protocol/messages/json.js';
import { callerOf, type ListedDefinition, type ServerContext } from '../server/index.js';
import { LruMap } from '../util/lru.js';
import type { MaybePromise } from '../util/maybe-promise.js';
import { hopsOf } from './cycles.js';
import type { WaitLimit } from './generation.js';
import { withoutTasks } from './upstream/capabilities.js';
import type { Upstream } from './upstream/upstream.js';

export const NO_DEFINITIONS: readonly ListedDefinition[] = [];
const MAX_AUDIENCES = 256;
/** A name that is not found makes the list be fetched again, but not more often than this. */
const RECHECK_MS = 1000;

/** Every page of a list, with the cache fields of its result. */
export interface FetchedList {
  items: readonly ListedDefinition[];
  ttlMs?: unknown;
  cacheScope?: unknown;
}

export interface ListFetcher {
  /** Resolves with undefined if the upstream fails to give the list. */
  fetch(ctx: ServerContext): Promise<FetchedList | undefined>;
  isCycle(ctx: ServerContext): boolean;
  /** A list has arrived after its request went on without it, and differs from what that got. */
  onlate(callerId: string | undefined): void;
}

interface CachedList {
  items: readonly ListedDefinition[];
  /** Tells whether a later list is the same. */
  json: string;
  fetchedAt: number;
  ttlMs: number;
  version: number;
}

/** One list of one upstream, as it was last given to each group of callers. */
export class ListCache {
  /** Whether each list so far was one for every caller. */
  isPublic = false;

  readonly #upstream: Upstream;
  readonly #waits: WaitLimit;
  readonly #fetcher: ListFetcher;
  readonly #byAudience = new LruMap<string, CachedList>(MAX_AUDIENCES);
  readonly #pending = new Map<string, Promise<CachedList | undefined>>();
  /** Whoever it was fetched for. It is only used to route the requests of a shared upstream, and is never shown. */
  #newest: CachedList | undefined;
  #version = 0;

  constructor(upstream: Upstream, waits: WaitLimit, fetcher: ListFetcher) {
    this.#upstream = upstream;
    this.#waits = waits;
    this.#fetcher = fetcher;
  }

  invalidate(): void {
    this.#version++;
    this.#pending.clear();
  }

  /** The list to show this caller. While the upstream is slow or down, the last one that this caller may see. */
  show(ctx: ServerContext): MaybePromise<readonly ListedDefinition[]> {
    const cached = this.#cachedFor(ctx);
    return cached && this.#isNewerThan(cached, cached.ttlMs) ? cached.items : this.#refresh(ctx, cached);
  }

  /** A list to find an item in. With `refresh` it is a recent one of the caller's, and `mustWait` waits for that. */
  lookUp(ctx: ServerContext, refresh: boolean, mustWait: boolean): MaybePromise<readonly ListedDefinition[]> {
    const cached = refresh ? this.#cachedFor(ctx) : this.#routing(ctx);
    if (cached && this.#isNewerThan(cached, refresh ? RECHECK_MS : Number.POSITIVE_INFINITY)) return cached.items;
    if (!mustWait) return this.#refresh(ctx, cached);
    return this.#fetchOnce(ctx).then((list) => (list ?? cached)?.items ?? NO_DEFINITIONS);
  }

  /** What `lookUp` has found last. */
  latest(ctx: ServerContext): readonly ListedDefinition[] | undefined {
    return this.#routing(ctx)?.items;
  }

  #isNewerThan(cached: CachedList, ageMs: number): boolean {
    return cached.version === this.#version && performance.now() - cached.fetchedAt < ageMs;
  }

  #routing(ctx: ServerContext): CachedList | undefined {
    return this.#upstream.isShared ? this.#newest : this.#cachedFor(ctx);
  }

  #cachedFor(ctx: ServerContext): CachedList | undefined {
    return this.#byAudience.get(this.#audienceOf(ctx, true)) ?? this.#byAudience.get(this.#audienceOf(ctx, false));
  }

  async #refresh(ctx: ServerContext, cached: CachedList | undefined): Promise<readonly ListedDefinition[]> {
    const fetching = this.#fetchOnce(ctx);
    const callerId = this.#upstream.isShared ? undefined : callerOf(ctx).id;
    const known = cached?.items ?? NO_DEFINITIONS;
    if (await this.#waits.waitFor(fetching, callerId)) return (await fetching)?.items ?? known;
    void fetching.then((late) => late && late.json !== (cached?.json ?? '[]') && this.#fetcher.onlate(callerId));
    return known;
  }

  #fetchOnce(ctx: ServerContext): Promise<CachedList | undefined> {
    const audience = this.#audienceOf(ctx, true);
    const pending: Promise<CachedList | undefined> =
      this.#pending.get(audience) ??
      this.#fetch(ctx).finally(() => this.#pending.get(audience) === pending && this.#pending.delete(audience));
    this.#pending.set(audience, pending);
    return pending;
  }

  async #fetch(ctx: ServerContext): Promise<CachedList | undefined> {
    const version = this.#version;
    const fetched = await this.#fetcher.fetch(ctx);
    if (!fetched) return undefined;
    const json = stringifyJson(fetched.items);
    const previous = this.#cachedFor(ctx);
    // The server reuses all of its work on a list that is the same array.
    const { items } = previous?.json === json ? previous : fetched;
    const list = { items, json, fetchedAt: performance.now(), ttlMs: Number(fetched.ttlMs) || 0, version };
    const isPrivate = !this.#upstream.isShared || fetched.cacheScope === 'private';
    this.#byAudience.delete(this.#audienceOf(ctx, true));
    this.#byAudience.set(this.#audienceOf(ctx, isPrivate), list);
    // The empty list that ends a cycle must not route other callers' requests.
    if (this.#fetcher.isCycle(ctx)) return list;
    this.isPublic = !isPrivate && (this.isPublic || !this.#newest);
    this.#newest = list;
    return list;
  }

  /** Who is given the same list. A private one stays with its token, which is narrower than its user. */
  #audienceOf(ctx: ServerContext, isPrivate: boolean): string {
    const { era, capabilities } = ctx.client;
    const { id, credential } = callerOf(ctx);
    // A list may follow from a caller's roots.
    const callerId = !this.#upstream.isShared || capabilities.roots ? id : undefined;
    const hops = hopsOf(ctx.mcpReq._meta);
    return JSON.stringify([era, withoutTasks(capabilities), isPrivate && credential, callerId, hops]);
  }
}
