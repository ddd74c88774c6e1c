import { toError } from '../../protocol/errors.js';
import type { JSONRPCNotification } from '../../protocol/types.js';
import { detached } from '../../util/detached.js';
import type { ResponseCache } from '../cache/cache.js';
import type { Lists } from '../calls/lists.js';
import type { ClientConnection } from '../connection/connection.js';
import type { ListChangedOptions } from '../options.js';
import { Lifetime } from '../transports/lifetime.js';

/** The lists whose changes a server announces. */
export const LISTS = [
  { name: 'tools', flag: 'toolsListChanged', notification: 'notifications/tools/list_changed' },
  { name: 'prompts', flag: 'promptsListChanged', notification: 'notifications/prompts/list_changed' },
  { name: 'resources', flag: 'resourcesListChanged', notification: 'notifications/resources/list_changed' },
] as const;

type ListName = (typeof LISTS)[number]['name'];

const DEFAULT_DEBOUNCE_MS = 300;

/** Drops the cached results that a notification makes stale, and runs the `listChanged` callbacks. */
export class ChangeWatcher {
  readonly #connection: ClientConnection;
  readonly #cache: ResponseCache;
  readonly #lists: Lists;
  /** The refresh in progress for each list. One runs at a time, so that an older one cannot finish last. */
  readonly #refreshes = new Map<ListName, { lifetime: Lifetime; isDue: boolean }>();

  constructor(connection: ClientConnection, cache: ResponseCache, lists: Lists) {
    this.#connection = connection;
    this.#cache = cache;
    this.#lists = lists;
  }

  handle({ method, params }: JSONRPCNotification): void {
    if (method === 'notifications/resources/updated') this.#cache.evictResource(String(params?.uri));
    const list = LISTS.find(({ notification }) => notification === method);
    if (list) this.#changed(list.name);
  }

  /** Treats everything as changed, after a time in which notifications may have been missed. */
  invalidateAll(): void {
    this.#cache.evict('resources/read');
    for (const { name } of LISTS) if (this.#connection.server?.capabilities?.[name]) this.#changed(name);
  }

  close(): void {
    for (const { lifetime } of this.#refreshes.values()) lifetime.end(new Error('Closed'));
  }

  #changed(name: ListName): void {
    this.#lists.invalidate(name);
    const options = this.#connection.config.options.listChanged?.[name] as ListChangedOptions<unknown> | undefined;
    const underWay = this.#refreshes.get(name);
    if (underWay) underWay.isDue = true;
    else if (options && !this.#connection.closed) void detached(() => this.#refresh(name, options));
  }

  async #refresh(name: ListName, options: ListChangedOptions<unknown>): Promise<void> {
    const { onChanged, autoRefresh = true, debounceMs = DEFAULT_DEBOUNCE_MS } = options;
    const refresh = { lifetime: new Lifetime(), isDue: true };
    this.#refreshes.set(name, refresh);
    while (refresh.isDue && !this.#connection.closed) {
      try {
        if (debounceMs > 0) await refresh.lifetime.sleep(debounceMs);
        refresh.isDue = false;
        const listing = autoRefresh
          ? this.#lists.fetch(`${name}/list`, undefined, { cacheMode: 'refresh' })
          : undefined;
        const outcome = listing ? await listing.then((result) => result[name] as unknown[], toError) : null;
        if (this.#connection.closed) break;
        await (outcome instanceof Error ? onChanged(outcome, null) : onChanged(null, outcome));
      } catch (error) {
        if (!this.#connection.closed) this.#connection.report(error);
      }
    }
    this.#refreshes.delete(name);
  }
}
