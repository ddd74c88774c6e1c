import { methodNotFound } from '../../protocol/messages/check.js';
import type { Handler } from '../../protocol/rpc/handlers.js';
import type { JSONRPCRequest, Result } from '../../protocol/types.js';
import { lazyModule } from '../../util/lazy-module.js';
import { andThen, type MaybePromise } from '../../util/maybe-promise.js';
import type { ServerContext } from '../context.js';
import { sourceOf, sourcesFrom } from './lookup.js';
import type { ItemKind, ItemSource, ItemSources, ProvidedItem, Provider } from './provider.js';
import { ITEM_KINDS, NO_ITEMS } from './provider.js';
import type { ListedDefinition, ProxyTarget } from './proxy.js';

const loadProxy = /* @__PURE__ */ lazyModule(() => import('./proxy.js'));

/** The method that uses an item of each kind. */
export const USE_METHODS = {
  tools: 'tools/call',
  prompts: 'prompts/get',
  resources: 'resources/read',
  resourceTemplates: 'completion/complete',
} as const;

/**
 * A server's own items, for a router that has other providers too. Where the application has set a handler for one of
 * their methods with `setRequestHandler`, that handler takes the registry's place.
 */
export function ownProvider(
  name: string,
  registry: () => ItemSources | undefined,
  handlerFor: (method: string) => Handler<ServerContext> | undefined,
): Provider & { forgetLists(): void } {
  const lists = new Map<ItemKind, readonly ListedDefinition[]>();
  const send = (request: JSONRPCRequest, ctx: ServerContext): MaybePromise<Result> => {
    const handler = handlerFor(request.method);
    if (!handler) throw methodNotFound(request.method);
    return handler.run(request, ctx);
  };
  const list = async (kind: ItemKind, ctx: ServerContext): Promise<readonly ListedDefinition[]> => {
    const { listAllPages } = await loadProxy();
    const items = handlerFor(ITEM_KINDS[kind].method) ? await listAllPages(kind, ctx, (page) => send(page, ctx)) : [];
    lists.set(kind, items);
    return items;
  };
  const target: ProxyTarget = {
    isServer: false,
    list,
    // The list only shows which provider owns a name, so one cached for another caller is good enough.
    lookUp: (kind, ctx) => lists.get(kind) ?? list(kind, ctx),
    latest: (kind) => lists.get(kind),
    guessPriority: () => 0,
    send,
  };
  let handled: ItemSources | undefined;
  const loadHandled = (): MaybePromise<ItemSources> =>
    andThen(loadProxy(), ({ proxySources }) => {
      handled ??= proxySources(target);
      return handled;
    });

  const sources = sourcesFrom((kind) => {
    const from = <T>(method: string, use: (source?: ItemSource<ProvidedItem>) => MaybePromise<T>): MaybePromise<T> =>
      andThen(handlerFor(method) ? loadHandled() : (registry() ?? {}), (sources) => use(sourceOf(sources, kind)));
    return {
      list: (ctx) => from(ITEM_KINDS[kind].method, (source) => source?.list(ctx) ?? NO_ITEMS),
      resolve: (key, ctx) => from(USE_METHODS[kind], (source) => source?.resolve?.(key, ctx)),
      fallback: (key, ctx) => from(USE_METHODS[kind], (source) => source?.fallback?.(key, ctx)),
      known: () => sourceOf((handlerFor(USE_METHODS[kind]) ? handled : registry()) ?? {}, kind)?.known?.() ?? NO_ITEMS,
      get isPublic(): boolean {
        return !handlerFor(ITEM_KINDS[kind].method);
      },
    };
  });
  return { name, ...sources, forgetLists: () => lists.clear() };
}
