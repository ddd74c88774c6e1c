import { TASKS_EXTENSION_ID } from '../core/ext/task-builders.js';
import { reportTo, toError } from '../protocol/errors.js';
import {
  filtered,
  type Introduction,
  type ItemSource,
  mapItems,
  normalizePrefix,
  type ProvidedItem,
  type ProvidedResource,
  type Provider,
  prefixed,
  type Server,
  type ServerContext,
  type ServerEvent,
  transform,
} from '../server/index.js';
import { randomId } from '../util/bytes.js';
import { LruMap } from '../util/lru.js';
import { andThen } from '../util/maybe-promise.js';
import { memoize } from '../util/memo.js';
import { withApps } from './apps.js';
import { filterOf } from './filter.js';
import {
  ALL_LISTS_CHANGED,
  type Generation,
  localGeneration,
  type MountSite,
  override,
  type Source,
} from './generation.js';
import { openApiGeneration } from './openapi.js';
import { RemoteGeneration, type RemoteShared } from './remote.js';
import type { MountOptions, OpenApiEntry, UpstreamSource, UpstreamStatus } from './types.js';
import { withUniqueUris } from './uris.js';
import { MovableWatches } from './watches.js';

const MAX_PAGE_USERS = 10_000;

type ChangeListener = (event: ServerEvent) => void;

/** One upstream mounted on a server. It provides the current generation's items: filtered, prefixed, URIs unique. */
export class Mount implements MountSite {
  readonly server: Server;
  readonly name: string;
  readonly prefix: string;
  readonly options: MountOptions;
  readonly siblings: readonly MountSite[];
  readonly provider: Provider;
  readonly filter: MountSite['filter'];
  readonly pageCallers = new LruMap<string, true>(MAX_PAGE_USERS);
  readonly pageReaders = new LruMap<string, true>(MAX_PAGE_USERS);
  source: UpstreamSource;
  listedTools: readonly ProvidedItem[] = [];

  readonly #remote: RemoteShared;
  /** Each change listener, with the function that unsubscribes it from the current generation. */
  readonly #listeners = new Map<ChangeListener, (() => void) | undefined>();
  readonly #watches = new MovableWatches(
    () => this.#current,
    (error) => this.report(error),
  );
  /** Oldest first: those that are retiring, the current one, and those that are starting. */
  readonly #generations: Generation[] = [];
  #current: Generation;
  #hopId: string | undefined;
  #closed = false;

  constructor(
    server: Server,
    siblings: readonly MountSite[],
    name: string,
    source: UpstreamSource,
    options: MountOptions,
  ) {
    this.server = server;
    this.siblings = siblings;
    this.name = name;
    this.source = source;
    this.options = options;
    this.prefix = normalizePrefix(options.prefix ?? '');
    this.filter = filterOf(options);
    this.#remote = {
      // Made on first need, since Workers give no random values at start-up.
      hopId: () => (this.#hopId ??= randomId()),
      // Mask errors until the first caller is seen, since that may be a remote one.
      profile: { capabilities: {}, masked: !server.getOptions().exposeErrors, isSession: false },
      generations: this.#generations,
      current: () => (this.#closed ? undefined : this.#current),
    };
    this.#current = this.#create(source);
    const passed = this.filter ? filtered(this.#delegate(), this.filter) : this.#delegate();
    const shown = prefixed(withUniqueUris(withApps(passed, this), this), this.prefix);
    this.provider = transform(shown, (items, kind) => (kind === 'tools' ? this.#keepingList(items) : items));
  }

  get mayHaveResources(): boolean {
    const { capabilities } = this.#current;
    return !capabilities || capabilities.resources !== undefined;
  }

  report(cause: unknown): void {
    reportTo(this.server.onerror, new Error(`Upstream "${this.name}": ${toError(cause).message}`, { cause }));
  }

  status(): UpstreamStatus {
    return this.#current.status?.() ?? { status: 'connected' };
  }

  async start(): Promise<void> {
    await this.#current.start?.(this.#remote.profile);
  }

  async replace(source = this.source): Promise<void> {
    if (this.#closed) throw new Error(`The upstream "${this.name}" has been closed`);
    const next = this.#create(source);
    try {
      await next.start?.(this.#remote.profile);
    } catch (error) {
      await this.#retire(next);
      throw error;
    }
    await this.#watches.copyTo(next, () => this.#switchTo(next, source));
  }

  close(): Promise<unknown> {
    this.#closed = true;
    return Promise.all(this.#generations.map(({ provider }) => provider.close?.()));
  }

  #create(source: UpstreamSource): Generation {
    let generation: Generation;
    if (Object(source).handleMessage) generation = localGeneration(this, source as Server);
    else if (Object(source).openapi) generation = openApiGeneration(this, source as OpenApiEntry);
    else generation = new RemoteGeneration(this, source, this.#remote);
    this.#generations.push(generation);
    return generation;
  }

  #switchTo(next: Generation, source: UpstreamSource): void {
    // Discard `next` if a later replacement has already become current.
    const isLate = this.#generations.indexOf(next) < this.#generations.indexOf(this.#current);
    const unused = isLate ? next : this.#current;
    // Keep the subscriptions if the source is the same server or client: both generations share them.
    if (source !== this.source) this.#watches.leave(unused);
    void this.#retire(unused);
    if (isLate) return;
    this.#current = next;
    this.source = source;
    for (const [listener, end] of this.#listeners) {
      end?.();
      this.#listeners.set(listener, next.provider.onChange?.(listener));
      for (const event of ALL_LISTS_CHANGED) listener(event);
    }
  }

  async #retire(generation: Generation): Promise<void> {
    await generation.retire?.();
    this.#generations.splice(this.#generations.indexOf(generation), 1);
  }

  #keepingList(tools: ItemSource<ProvidedItem>): ItemSource<ProvidedItem> {
    const list: Source['list'] = (ctx) =>
      andThen(tools.list(ctx), (items) => {
        this.listedTools = items;
        return items;
      });
    return override(tools, { list });
  }

  /** A provider that passes everything on to whichever generation is current. */
  #delegate(): Provider {
    const { visible, scopes } = this.options;
    const current = (): Provider => this.#current.provider;
    const withHooks: Provider = {
      ...current(),
      name: this.name,
      visible,
      scopes,
      onChange: (listener) => {
        this.#listeners.set(listener, current().onChange?.(listener));
        return () => {
          this.#listeners.get(listener)?.();
          this.#listeners.delete(listener);
        };
      },
      introduce: async (request, ctx) => this.#introduce((await current().introduce?.(request, ctx)) ?? {}, ctx),
      handlerFor: (method) => (this.#isTransparent ? current().handlerFor?.(method) : undefined),
      onNotification: (notification, ctx) => current().onNotification?.(notification, ctx),
      onFrame: (frame, text) => current().onFrame?.(frame, text),
      release: () => Promise.all(this.#generations.map(({ provider }) => provider.release?.())),
      close: () => this.close(),
    };
    return transform(withHooks, (_first, kind) => {
      const sourceOf = memoize((generation: Generation) => {
        const items = generation.provider[kind] as Source;
        return kind === 'resources'
          ? (mapItems(items, (item) => this.#watches.wrap(item as ProvidedResource, generation)) as Source)
          : items;
      });
      const source = (): Source => sourceOf(this.#current);
      return {
        list: (ctx) => source().list(ctx),
        resolve: (key, ctx) => source().resolve(key, ctx),
        fallback: (key, ctx) => source().fallback(key, ctx),
        known: (ctx) => source().known(ctx),
        get isPublic(): boolean {
          return source().isPublic;
        },
      };
    });
  }

  /** Unknown methods and extensions are passed on only if there is one upstream, and it has no filter. */
  get #isTransparent(): boolean {
    return this.siblings.length === 1 && !this.filter;
  }

  #introduce({ instructions, extensions = {} }: Introduction, { client }: ServerContext): Introduction {
    const heading = this.prefix && `For the tools whose names begin with ${this.prefix}:\n`;
    const passes = (id: string): boolean => (id === TASKS_EXTENSION_ID ? client.era === 'modern' : this.#isTransparent);
    return {
      instructions: instructions && heading + instructions,
      extensions: Object.fromEntries(Object.entries(extensions).filter(([id]) => passes(id))),
    };
  }
}
