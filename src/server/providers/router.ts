import { ProtocolError, reportTo } from '../../protocol/errors.js';
import type { Handler } from '../../protocol/rpc/handlers.js';
import { LruMap } from '../../util/lru.js';
import { all, andThen, type MaybePromise, recover } from '../../util/maybe-promise.js';
import { memoizeLast } from '../../util/memo.js';
import type { ServerContext } from '../context.js';
import { invocationOf } from '../request/invocation.js';
import type { ServerCore } from '../request/server-core.js';
import { type AccessOptions, isVisible } from './access.js';
import { visibleMembers } from './guards.js';
import { checkKeyLength, itemsWithKey, listIn, nameCollision, resolveIn, sourceOf } from './lookup.js';
import { ownProvider } from './own-handlers.js';
import type { Found, ItemKind, LocalTask, LocalTool, ProvidedItem, ProvidedItems, Provider } from './provider.js';
import { ITEM_KINDS, NO_ITEMS } from './provider.js';

/** A server's registered items. */
export interface RegistryProvider extends Provider {
  disabled(kind: ItemKind): readonly AccessOptions[];
  /** Whether a disabled resource or template has this URI. */
  isDisabled(uri: string): boolean;
}

/** Under this key, an item of a mounted server says where it really is. Transforms copy it with the item. */
export const MOUNTED = Symbol('mounted');

export interface Mount {
  router: Router;
  key: string;
  /** Call it before a request for the item passes from `outer` to the mounted server. */
  enter(outer: Router, provider: Provider, ctx: ServerContext): void;
}

export function mountOf(item: object): Mount | undefined {
  return (item as { [MOUNTED]?: Mount })[MOUNTED];
}

/** A server's router. The type `ServerCore` leaves it out, since the router is built on that. */
export function routerOf(server: ServerCore): Router {
  return (server as ServerCore & { router: Router }).router;
}

const MAX_REPORTED = 10_000;

/** The providers of one server, in order: what they list together, and which of them has an item. */
export class Router {
  readonly server: ServerCore;
  /** The handler that the application has set for a method, in the router's place. */
  readonly customHandlerFor: (method: string) => Handler<ServerContext> | undefined;

  registry: RegistryProvider | undefined;
  /** The providers besides the server's own items. Only `setAdded` changes them. */
  added: readonly Provider[] = [];
  /** The server's own items, and then the added providers. */
  providers: readonly Provider[] = [];
  #own: ReturnType<typeof ownProvider> | undefined;
  /** For each kind, a memoised merge of the providers' lists, which runs again only when one of them has changed. */
  readonly #joiners: Partial<Record<ItemKind, (lists: (readonly ProvidedItem[])[]) => Joined>> = {};
  #reported: LruMap<string, true> | undefined;

  constructor(server: ServerCore, customHandlerFor: (method: string) => Handler<ServerContext> | undefined) {
    this.server = server;
    this.customHandlerFor = customHandlerFor;
  }

  /** Call it before any provider is added. */
  setRegistry(registry: RegistryProvider): void {
    this.registry = registry;
    this.providers = [registry];
  }

  setAdded(added: readonly Provider[]): void {
    this.added = added;
    this.includeCustomHandlers();
  }

  /** From now on, handlers that the application has set count as its first provider. */
  includeCustomHandlers(): void {
    this.#own ??= ownProvider(this.server.info.name, () => this.registry, this.customHandlerFor);
    this.providers = [this.#own, ...this.added];
  }

  noteListChange(): void {
    this.#own?.forgetLists();
  }

  /** The items that a caller sees. Where two have one name, neither is served. */
  list(kind: ItemKind, ctx: ServerContext): MaybePromise<readonly ProvidedItem[]> {
    return andThen(visibleMembers(this.providers, ctx), (providers) =>
      andThen(all(providers.map((provider) => this.#listOf(provider, kind, ctx))), (lists) => {
        this.#joiners[kind] ??= memoizeLast((parts) => join(kind, parts));
        const { items, collisions } = this.#joiners[kind](lists);
        for (const key of collisions) this.#reportCollision(key, ownersOf(key, providers, lists));
        return items;
      }),
    );
  }

  /** For each provider, the items that it knows without a caller. */
  known(kind: ItemKind): (readonly ProvidedItem[])[] {
    return this.providers.map((provider) => sourceOf(provider, kind)?.known?.() ?? NO_ITEMS);
  }

  /** The item with this key for this caller. Its guards have not been checked. */
  find<Kind extends ItemKind>(kind: Kind, key: string, ctx: ServerContext): MaybePromise<Found<Kind> | undefined> {
    checkKeyLength(key.length);
    const provider = this.registry;
    // The usual server has only registered items, and this is the path of each of its calls.
    if (provider && !this.#own) {
      const item = sourceOf(provider, kind)?.resolve?.(key, ctx) as ProvidedItems[Kind] | undefined;
      return item && { provider, item };
    }
    return andThen(this.resolve(kind, key, ctx), (found) => found ?? this.#ask('fallback', kind, key, ctx));
  }

  /** `find` without the providers' fallbacks. */
  resolve<Kind extends ItemKind>(kind: Kind, key: string, ctx: ServerContext): MaybePromise<Found<Kind> | undefined> {
    return this.#ask('resolve', kind, key, ctx);
  }

  /** The item with this key, if exactly one provider knows it without a caller. */
  findKnown<Kind extends ItemKind>(kind: Kind, key: string): Found<Kind> | undefined {
    const found = this.providers.flatMap((provider) =>
      itemsWithKey(sourceOf(provider, kind)?.known?.() ?? NO_ITEMS, key).map((item) => ({ provider, item })),
    );
    return found.length === 1 ? (found[0] as Found<Kind>) : undefined;
  }

  /** An item's entry in each mounted server, from this one to its owner. Empty if any needs a caller to find it. */
  knownRoute<Kind extends ItemKind>(kind: Kind, key: string): Found<Kind>[] {
    const found = this.findKnown(kind, key);
    const mount = found && mountOf(found.item);
    if (!mount) return found ? [found] : [];
    const rest = mount.router.knownRoute(kind, mount.key);
    return rest.length > 0 ? [found, ...rest] : [];
  }

  /** The task settings of a known tool, also of one on a mounted server. */
  knownTask(name: string): LocalTask | undefined {
    return (this.knownRoute('tools', name).at(-1)?.item as LocalTool | undefined)?.task;
  }

  #listOf(provider: Provider, kind: ItemKind, ctx: ServerContext): MaybePromise<readonly ProvidedItem[]> {
    const source = sourceOf(provider, kind);
    if (!source) return NO_ITEMS;
    return andThen(listIn(source, ctx), (items) => {
      if (!source.isPublic) invocationOf(ctx).state.isPersonal = true;
      return visibleMembers(items, ctx);
    });
  }

  /** Looks a key up in every visible provider, even one whose scopes the caller lacks, so that it can challenge. */
  #ask<Kind extends ItemKind>(
    step: 'resolve' | 'fallback',
    kind: Kind,
    key: string,
    ctx: ServerContext,
  ): MaybePromise<Found<Kind> | undefined> {
    return andThen(visibleMembers(this.providers, ctx, isVisible), (providers) => {
      const failures = new Map<number, unknown>();
      const answers = providers.map((provider, index) => {
        const source = sourceOf(provider, kind);
        return recover(
          () => source && (step === 'resolve' ? resolveIn(source, key, ctx) : source.fallback?.(key, ctx)),
          (error) => void failures.set(index, error),
        );
      });
      return andThen(all(answers), (items) => {
        // A provider's error is only reported if another has the item. For a URI, that must be an earlier provider.
        for (const [index, error] of failures) {
          const others = ITEM_KINDS[kind].field === 'name' ? items : items.slice(0, index);
          if (error instanceof ProtocolError || !others.some((item) => item && !item.isGuess)) throw error;
          reportTo(this.server.hooks.onerror, error);
        }
        const found = providers.flatMap((provider, index) => (items[index] ? { provider, item: items[index] } : []));
        const best = bestMatches(found as Found<Kind>[]);
        return best.length > 1 && ITEM_KINDS[kind].field === 'name' ? this.#choose(kind, key, best, ctx) : best[0];
      });
    });
  }

  /** Picks among items with the same name. Throws if this caller sees more than one of them. */
  async #choose<T extends Found>(
    kind: ItemKind,
    key: string,
    candidates: T[],
    ctx: ServerContext,
  ): Promise<T | undefined> {
    if (!candidates.some(({ item }) => item.definition)) return candidates[0];
    const lists = await all(candidates.map(({ provider }) => this.#listOf(provider, kind, ctx)));
    const seen = candidates.filter((_candidate, index) => itemsWithKey(lists[index] ?? NO_ITEMS, key).length > 0);
    if (seen.length < 2) return seen[0] ?? candidates[0];
    const owners = seen.map(({ provider }) => provider);
    this.#reportCollision(key, owners);
    throw nameCollision(kind, key);
  }

  #reportCollision(key: string, providers: Provider[]): void {
    this.#reported ??= new LruMap(MAX_REPORTED);
    if (this.#reported.get(key)) return;
    this.#reported.set(key, true);
    const [first, second] = providers.map((provider) => `"${provider.name ?? 'a provider'}"`);
    const advice = 'so neither is served. Change a prefix, or deny one.';
    reportTo(this.server.hooks.onerror, new Error(`In ${second}, "${key}" is also a name of ${first}, ${advice}`));
  }
}

interface Joined {
  items: readonly ProvidedItem[];
  /** The names that several items have. */
  collisions: Iterable<string>;
}

function join(kind: ItemKind, lists: (readonly ProvidedItem[])[]): Joined {
  const items = lists.flat();
  const seen = new Set<string>();
  const collisions = new Set<string>();
  if (ITEM_KINDS[kind].field === 'name') for (const { key } of items) (seen.has(key) ? collisions : seen).add(key);
  return { items: items.filter(({ key }) => !collisions.has(key)), collisions };
}

/** The provider of each item that has this key. */
function ownersOf(key: string, providers: readonly Provider[], lists: (readonly ProvidedItem[])[]): Provider[] {
  return providers.flatMap((provider, index) => itemsWithKey(lists[index] ?? NO_ITEMS, key).map(() => provider));
}

/** Any other item wins over a guess, and then the highest priority wins. */
function bestMatches<T extends Found>(found: T[]): T[] {
  const certain = found.filter(({ item }) => !item.isGuess);
  const candidates = certain.length > 0 ? certain : found;
  const top = Math.max(...candidates.map(({ item }) => item.priority ?? 0));
  return candidates.filter(({ item }) => (item.priority ?? 0) === top);
}
