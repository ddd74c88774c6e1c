import { TASKS_EXTENSION_ID } from '../core/ext/task-builders.js';
import { checkScopeList } from '../protocol/auth-info.js';
import { reportTo, toError } from '../protocol/errors.js';
import {
  filtered,
  type Introduction,
  mapItems,
  normalizePrefix,
  type ProvidedItem,
  type ProvidedResource,
  type Provider,
  prefixed,
  Server,
  type ServerContext,
  type ServerEvent,
  transform,
} from '../server/index.js';
import { randomId } from '../util/bytes.js';
import { FairMap } from '../util/fair-map.js';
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
import { CALLER_STATE_EXTENSION, directIdOf } from './pseudonyms.js';
import { RemoteGeneration } from './remote.js';
import type { MountHandle, MountOptions, OpenApiEntry, ReplaceOptions, UpstreamSource } from './types.js';
import { MAX_UNTOLD_CALLERS } from './upstream/upstream.js';
import { withUniqueUris } from './uris.js';
import { MovableWatches } from './watches.js';

/** The mounts of each server, in order. */
export const mountsOf = /* @__PURE__ */ memoize((_server: Server): MountSite[] => []);

/** The first mount of each server that is itself an upstream. */
const parents = /* @__PURE__ */ new WeakMap<Server, MountSite>();

/** Mounts one upstream on a server. It provides the current generation's items: filtered, prefixed, URIs unique. */
export function addMount(server: Server, name: string, source: UpstreamSource, options: MountOptions): MountHandle {
  checkScopeList(options.scopes);
  const siblings = mountsOf(server);
  const generations: Generation[] = [];
  /** Each change listener, with the function that unsubscribes it from the current generation. */
  const listeners = new Map<(event: ServerEvent) => void, (() => void) | undefined>();
  let listedTools: readonly ProvidedItem[] = [];
  let hopId: string | undefined;
  let isClosed = false;

  const site: MountSite = {
    server,
    name,
    source,
    options,
    siblings,
    generations,
    untoldCallers: new FairMap(MAX_UNTOLD_CALLERS),
    prefix: normalizePrefix(options.prefix ?? ''),
    filter: filterOf(options),
    // Mask errors until the first caller is seen, since that may be a remote one.
    profile: { capabilities: {}, masked: !server.getOptions().exposeErrors, isSession: false },
    // Made on first need, since Workers give no random values at start-up.
    hopId: () => (hopId ??= randomId()),
    report: (cause) => reportTo(server.onerror, new Error(`Upstream "${name}": ${toError(cause).message}`, { cause })),
    get path() {
      return [...(parents.get(server)?.path ?? []), name];
    },
    get hasDuplicateName() {
      const isDuplicate = (other: MountSite): boolean =>
        other !== site && other.name === name && other.server.getInfo().name === server.getInfo().name;
      return mountsUnder(outermost(server)).some(isDuplicate);
    },
    get provider() {
      return provider;
    },
    get current() {
      return isClosed ? undefined : current;
    },
    get mayHaveResources() {
      return !current.capabilities || current.capabilities.resources !== undefined;
    },
  };
  let current = create(source);
  const watches = new MovableWatches(() => current, site.report);
  const passed = site.filter ? filtered(delegate(), site.filter) : delegate();
  const shown = prefixed(withUniqueUris(withApps(passed, site), site), site.prefix);
  const provider = transform(shown, (items, kind) => {
    const list: Source['list'] = (ctx) => andThen(items.list(ctx), (tools) => (listedTools = tools));
    return kind === 'tools' ? override(items, { list }) : items;
  });

  siblings.push(site);
  // Declare these up front: an upstream may start late or be replaced, and a legacy client reads them only once.
  server.registerCapabilities({ completions: {}, logging: {} });
  const removeProvider = server.addProvider(provider);
  return {
    status: () => current.status?.() ?? { status: 'connected' },
    hasTool: (tool) => listedTools.some(({ key }) => key === tool),
    start: async () => void (await current.start?.(site.profile)),
    replace,
    async close() {
      if (siblings.includes(site)) siblings.splice(siblings.indexOf(site), 1);
      removeProvider();
      await closeGenerations();
    },
  };

  function create(source: UpstreamSource): Generation {
    refuseCycle(server, source);
    const inner = serverIn(source);
    if (inner instanceof Server && !parents.has(inner) && !isAncestor(inner, server)) parents.set(inner, site);
    let generation: Generation;
    if (Object(source).handleMessage) generation = localGeneration(site, source as Server);
    else if (Object(source).openapi) generation = openApiGeneration(site, source as OpenApiEntry);
    else generation = new RemoteGeneration(site, source);
    generations.push(generation);
    return generation;
  }

  async function replace(source = site.source, { tellCallers = true }: ReplaceOptions = {}): Promise<void> {
    if (isClosed) throw new Error(`The upstream "${name}" has been closed`);
    const next = create(source);
    try {
      await next.start?.(site.profile);
    } catch (error) {
      await retire(next);
      throw error;
    }
    await watches.copyTo(next, () => switchTo(next, source, tellCallers));
  }

  function switchTo(next: Generation, source: UpstreamSource, tellCallers: boolean): void {
    // Discard `next` if a later replacement has already become current.
    const isLate = generations.indexOf(next) < generations.indexOf(current);
    const unused = isLate ? next : current;
    // Keep the subscriptions if the source is the same server or client: both generations share them.
    if (source !== site.source) watches.leave(unused);
    const losers = (tellCallers && unused.upstream?.callersWithState?.()) || [];
    if (!isLate) unused.upstream?.handOver?.(tellCallers);
    void retire(unused);
    if (isLate) return;
    for (const id of losers) site.untoldCallers.set(id, true, directIdOf(id));
    current = next;
    site.source = source;
    const changes = [...ALL_LISTS_CHANGED, ...watches.updates()];
    for (const [listener, end] of listeners) {
      end?.();
      listeners.set(listener, next.provider.onChange?.(listener));
      for (const event of changes) listener(event);
    }
  }

  async function retire(generation: Generation): Promise<void> {
    await generation.retire?.();
    generations.splice(generations.indexOf(generation), 1);
  }

  function closeGenerations(): Promise<unknown> {
    isClosed = true;
    return Promise.all(generations.map(({ provider }) => provider.close?.()));
  }

  /** A provider that passes everything on to whichever generation is current. */
  function delegate(): Provider {
    const withHooks: Provider = {
      ...current.provider,
      name,
      visible: options.visible,
      scopes: options.scopes,
      onChange: (listener) => {
        listeners.set(listener, current.provider.onChange?.(listener));
        return () => {
          listeners.get(listener)?.();
          listeners.delete(listener);
        };
      },
      introduce: async (request, ctx) => introduce(site, (await current.provider.introduce?.(request, ctx)) ?? {}, ctx),
      handlerFor: (method) => (isTransparent(site) ? current.provider.handlerFor?.(method) : undefined),
      onNotification: (notification, ctx) => current.provider.onNotification?.(notification, ctx),
      onFrame: (frame, text) => current.provider.onFrame?.(frame, text),
      release: () => Promise.all(generations.map(({ provider }) => provider.release?.())),
      close: closeGenerations,
    };
    return transform(withHooks, (_first, kind) => {
      const sourceOf = memoize((generation: Generation) => {
        const items = generation.provider[kind] as Source;
        return kind === 'resources'
          ? (mapItems(items, (item) => watches.wrap(item as ProvidedResource, generation)) as Source)
          : items;
      });
      return {
        list: (ctx) => sourceOf(current).list(ctx),
        resolve: (key, ctx) => sourceOf(current).resolve(key, ctx),
        fallback: (key, ctx) => sourceOf(current).fallback(key, ctx),
        known: (ctx) => sourceOf(current).known(ctx),
        get isPublic(): boolean {
          return sourceOf(current).isPublic;
        },
      };
    });
  }
}

function serverIn(source: UpstreamSource): unknown {
  return Object(source).server ?? source;
}

function outermost(server: Server): Server {
  const parent = parents.get(server)?.server;
  return parent ? outermost(parent) : server;
}

/** The mounts of a server, at any depth. */
function mountsUnder(server: unknown): MountSite[] {
  return server instanceof Server
    ? mountsOf(server).flatMap((site) => [site, ...mountsUnder(serverIn(site.source))])
    : [];
}

/** Whether `server` is or was mounted in `candidate`, at any depth. */
function isAncestor(candidate: Server, server: Server): boolean {
  const parent = parents.get(server)?.server;
  return parent !== undefined && (parent === candidate || isAncestor(candidate, parent));
}

/** Throws if `source` is `server`, or has it among its upstreams at any depth. */
function refuseCycle(server: Server, source: UpstreamSource): void {
  const inner = serverIn(source);
  if (inner === server) throw new TypeError('A server cannot mount itself, directly or through other servers');
  if (inner instanceof Server) for (const mounted of mountsOf(inner)) refuseCycle(server, mounted.source);
}

/** Unknown methods and extensions are passed on only if there is one upstream, and it has no filter. */
function isTransparent({ siblings, filter }: MountSite): boolean {
  return siblings.length === 1 && !filter;
}

function introduce(site: MountSite, { instructions, extensions = {} }: Introduction, ctx: ServerContext): Introduction {
  const heading = site.prefix && `For the tools whose names begin with ${site.prefix}:\n`;
  const passes = (id: string): boolean =>
    id === TASKS_EXTENSION_ID ? ctx.client.era === 'modern' : id === CALLER_STATE_EXTENSION || isTransparent(site);
  return {
    instructions: instructions && heading + instructions,
    extensions: Object.fromEntries(Object.entries(extensions).filter(([id]) => passes(id))),
  };
}
