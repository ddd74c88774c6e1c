// Builds a provider's item sources from anything that answers MCP requests, such as another server.
import { isMethodNotFound } from '../../protocol/errors.js';
import { gatherPages, type ListPage } from '../../protocol/pagination.js';
import type { JSONRPCRequest, Result } from '../../protocol/types.js';
import { UriTemplateIndex } from '../../protocol/uri-template/lookup.js';
import { UriTemplate } from '../../protocol/uri-template/template.js';
import { andThen, type MaybePromise, orUndefined, recover } from '../../util/maybe-promise.js';
import { memoize } from '../../util/memo.js';
import type { ServerContext } from '../context.js';
import { withParams } from '../request/run-handler.js';
import { itemsWithKey, snapshotOf, sourcesFrom } from './lookup.js';
import { ITEM_KINDS, type ItemKind, type ItemSources, type ProvidedItem, type ProvidedResource } from './provider.js';

/** An item as a list result has it. */
export type ListedDefinition = { name: string } & Record<string, unknown>;

/** Something that answers MCP requests, such as another server. */
export interface ProxyTarget {
  /** Whether it is a server that issues its own `requestState`. */
  readonly isServer: boolean;
  /** Every page of a list. Return the same array while the list is unchanged. */
  list(kind: ItemKind, ctx: ServerContext): MaybePromise<readonly ListedDefinition[]>;
  /** Whether every caller gets the same list. */
  isPublic?(kind: ItemKind): boolean;
  /** A list that is recent enough to find an item in. `refresh` says that the item was not in the last one. */
  lookUp(kind: ItemKind, ctx: ServerContext, refresh: boolean): MaybePromise<readonly ListedDefinition[]>;
  /** The list that `lookUp` found last. Undefined if it has found none. */
  latest?(kind: ItemKind, ctx?: ServerContext): readonly ListedDefinition[] | undefined;
  /** Its priority for a name or URI that no provider lists. Undefined if such requests are not to be sent to it. */
  guessPriority(kind: ItemKind, ctx: ServerContext): MaybePromise<number | undefined>;
  send(request: JSONRPCRequest, ctx: ServerContext, definition?: ListedDefinition): MaybePromise<Result>;
  watch?(uri: string, ctx: ServerContext): ReturnType<NonNullable<ProvidedResource['watch']>>;
}

/**
 * The sources of a provider that passes requests on to another server.
 *
 * @example
 * const provider: Provider = { name: 'billing', ...proxySources(target) };
 */
export function proxySources(target: ProxyTarget): ItemSources {
  return sourcesFrom((kind) => {
    const toItems = memoize((list: readonly ListedDefinition[]) => {
      const byKey = list.map((each) => [String(each[ITEM_KINDS[kind].field]), each] as const);
      // Duplicate keys in a list collapse into one item.
      return Array.from(new Map(byKey), ([key, definition]) => proxyItem(target, kind, key, definition));
    });

    const itemsOf = (list: readonly ListedDefinition[]): ProvidedItem[] => toItems(snapshotOf(list));

    const lookUp = (key: string, ctx: ServerContext, refresh: boolean): MaybePromise<ProvidedItem | undefined> =>
      andThen(target.lookUp(kind, ctx, refresh), (list) => {
        const [listed] = itemsWithKey(itemsOf(list), key);
        if (listed || kind !== 'resources') return listed;
        return andThen(target.lookUp('resourceTemplates', ctx, refresh), (templates) =>
          templateIndexOf(snapshotOf(templates)).matches(key).next().done ? undefined : proxyItem(target, kind, key),
        );
      });
    const guess = (key: string, ctx: ServerContext): MaybePromise<ProvidedItem | undefined> =>
      andThen(target.guessPriority(kind, ctx), (priority) =>
        priority === undefined ? undefined : { ...proxyItem(target, kind, key), priority, isGuess: true },
      );

    return {
      list: (ctx) => andThen(target.list(kind, ctx), itemsOf),
      resolve: (key, ctx) => lookUp(key, ctx, false),
      fallback: (key, ctx) => andThen(lookUp(key, ctx, true), (found) => found ?? guess(key, ctx)),
      get isPublic(): boolean | undefined {
        return target.isPublic?.(kind);
      },
      known(ctx) {
        const list = target.latest?.(kind, ctx);
        return list && itemsOf(list);
      },
    };
  });
}

/** An item that passes its requests on, with its own key in them. */
export function proxyItem(
  target: ProxyTarget,
  kind: ItemKind,
  key: string,
  definition?: ListedDefinition,
): ProvidedItem & Pick<ProvidedResource, 'watch'> {
  const field = ITEM_KINDS[kind].field === 'name' ? 'name' : 'uri';
  const send = (request: JSONRPCRequest, params: object, ctx: ServerContext): MaybePromise<Result> =>
    target.send(withParams(request, params), ctx, definition);
  return {
    key,
    definition: definition && (() => definition),
    forwards: target.isServer ? 'other' : undefined,
    handle: (request, ctx) => send(request, { [field]: key }, ctx),
    complete: (request, ctx) =>
      recover(
        () => send(request, { ref: { ...Object(request.params?.ref), [field]: key } }, ctx),
        (error) => (isMethodNotFound(error) ? { completion: { values: [] } } : Promise.reject(error)),
      ),
    watch: (ctx) => target.watch?.(key, ctx),
  };
}

const templateIndexOf = /* @__PURE__ */ memoize((templates: readonly ListedDefinition[]) => {
  const index = new UriTemplateIndex<true>();
  // A template that is not valid is listed as it is, but matches nothing.
  for (const { uriTemplate } of templates) orUndefined(() => index.add(new UriTemplate(String(uriTemplate)), true));
  return index;
});

const MAX_PAGES = 1000;

/** Collects every page of a list. Throws if the pages do not end. */
export async function listAllPages(
  kind: ItemKind,
  ctx: ServerContext,
  send: (request: JSONRPCRequest) => MaybePromise<Result>,
): Promise<ListedDefinition[]> {
  const { method } = ITEM_KINDS[kind];
  const { id, _meta } = ctx.mcpReq;
  const page = async (position?: { cursor: string }): Promise<ListPage> => {
    const params = { ...position, _meta: _meta && { ..._meta, progressToken: undefined } };
    const result = await send({ jsonrpc: '2.0', id, method, params });
    // A handler may return the same array to every caller, and the later pages are added to the first.
    return { [kind]: [...(result[kind] as unknown[])], nextCursor: result.nextCursor as string | undefined };
  };
  return (await gatherPages(method, kind, { listMaxPages: MAX_PAGES }, page))[kind] as ListedDefinition[];
}
