// Answers the list methods from cached JSON, one page at a time.

import { OMITTED_META_KEY } from '../../../protocol/conventions/meta-keys.js';
import { PORTABLE_TOOL_NAME } from '../../../protocol/display-name.js';
import { INVALID_PARAMS, ProtocolError, reportTo, toError } from '../../../protocol/errors.js';
import { joinJson, parseOwnJson, stringifyJson } from '../../../protocol/messages/json.js';
import { copyFrom, type ListedItem, toListedItem } from '../../../protocol/messages/listed-items.js';
import { serializedList } from '../../../protocol/messages/serialize.js';
import type { ProtocolEra } from '../../../protocol/revisions.js';
import type { JSONRPCRequest, Result, Tool } from '../../../protocol/types.js';
import { all, andThen, type MaybePromise, recover } from '../../../util/maybe-promise.js';
import { memoize } from '../../../util/memo.js';
import type { ServerContext } from '../../context.js';
import { invocationOf } from '../../request/invocation.js';
import { resultIssues, translation } from '../../request/result.js';
import type { ServerCore } from '../../request/server-core.js';
import { ITEM_KINDS, type ItemKind, type ProvidedItem } from '../provider.js';
import type { Router } from '../router.js';

type Listed = Pick<ProvidedItem, 'key' | 'definition'>;

/** The JSON of a list's items. */
interface Listing {
  items: string[];
  joined?: string;
  omitted: string[];
  /** Whether middleware has read it. Keeping `parsed` saves time only for a list that is read again. */
  wasRead?: boolean;
  parsed?: ListedItem[];
}

/** An item's JSON, or why it has none. An unlisted item has neither. */
type Described = string | { problem: string } | undefined;

type ByEra<T> = Partial<Record<ProtocolEra, MaybePromise<T>>>;

const textsOf = /* @__PURE__ */ memoize((_item: Listed): ByEra<Described> => ({}));
const listingsOf = /* @__PURE__ */ memoize((_items: readonly Listed[]): ByEra<Listing> => ({}));

/** Answers with the page that a request asks for. Each item, and each array of items, is serialised only once. */
export function list(
  router: Router,
  kind: ItemKind,
  request: JSONRPCRequest,
  ctx: ServerContext,
): MaybePromise<Result> {
  const { server } = router;
  const { era } = invocationOf(ctx).revision;
  const serialize = (items: readonly Listed[]): MaybePromise<Listing> =>
    andThen(all(items.map((item) => jsonOf(server, kind, item, era))), (texts) => ({
      items: texts.filter((text) => typeof text === 'string'),
      omitted: texts.flatMap((text) => (typeof text === 'object' ? text.problem : [])),
    }));
  const listing = andThen(router.list(kind, ctx), (items) => cached(listingsOf(items), era, () => serialize(items)));
  return andThen(listing, (whole) => page(kind, era, whole, request, server.options.pageSize));
}

/** An item's cached JSON for an era. If its definition throws, it is reported once and left out of the list. */
function jsonOf(server: ServerCore, kind: ItemKind, item: Listed, era: ProtocolEra): MaybePromise<Described> {
  const write = (definition: object | undefined): string | undefined => {
    if (!definition || kind !== 'tools') return stringifyJson(definition);
    warnOfName((definition as Tool).name);
    return stringifyJson(era === 'legacy' ? translation().downgradeTool(definition as Tool) : definition);
  };
  return cached(textsOf(item), era, () =>
    recover<Described>(
      () => andThen(item.definition?.(), write),
      (cause) => {
        const summary = `${ITEM_KINDS[kind].noun} "${item.key}" is left out of the list`;
        const message = `${summary}: ${toError(cause).message}`;
        const { onerror } = server.hooks;
        // An item with a `config` was made by this library, so the cause is about its schemas and holds no secret.
        const isExplained = 'config' in item;
        reportTo(onerror, onerror || !isExplained || toError(cause).cause ? new Error(message, { cause }) : message);
        return { problem: isExplained ? message : summary };
      },
    ),
  );
}

/** Tool names already warned of. They are kept for the process, since a factory registers them on every request. */
const warnedNames = new Set<string>();
const MAX_WARNINGS = 20;

function warnOfName(name: string): void {
  if (PORTABLE_TOOL_NAME.test(name) || warnedNames.has(name) || warnedNames.size >= MAX_WARNINGS) return;
  warnedNames.add(name);
  const advice = 'Use up to 64 letters, digits, "_" and "-", and start with a letter or "_"';
  console.warn(`mcpwire: Some hosts refuse the tool name ${JSON.stringify(name)}. ${advice}.`);
}

function cached<T>(byEra: ByEra<T>, era: ProtocolEra, make: () => MaybePromise<T>): MaybePromise<T> {
  if (era in byEra) return byEra[era] as MaybePromise<T>;
  // Once it is there, the value replaces its promise, so that later lists are synchronous.
  byEra[era] = andThen(make(), (value) => {
    byEra[era] = value;
    return value;
  });
  return byEra[era];
}

/** Builds the result for one page of a list. A cursor is the index of the page's first item. */
function page(
  kind: ItemKind,
  era: ProtocolEra,
  listing: Listing,
  request: JSONRPCRequest,
  pageSize: number | undefined,
): Result {
  const { items, omitted } = listing;
  const cursor = request.params?.cursor as string | undefined;
  if (cursor && !/^\d{1,9}$/.test(cursor)) throw new ProtocolError(INVALID_PARAMS, 'Invalid cursor');
  const start = Number(cursor ?? 0);
  const end = pageSize ? start + pageSize : items.length;
  const isWhole = start === 0 && end >= items.length;
  if (isWhole) listing.joined ??= joinJson(items);
  const json = (isWhole && listing.joined) || joinJson(items.slice(start, end));
  const result = serializedList(kind, json, () => {
    const { method } = ITEM_KINDS[kind];
    const isValid = (item: unknown): boolean => !resultIssues(method, { [kind]: [item] });
    const { wasRead } = listing;
    listing.wasRead = true;
    if (!wasRead) return parseOwnJson(json);
    listing.parsed ??= items.map((item) => toListedItem(method, era, item, isValid));
    return listing.parsed.slice(start, end).map(copyFrom);
  });
  if (start === 0 && omitted.length > 0) result._meta = { [OMITTED_META_KEY]: omitted };
  if (end < items.length) result.nextCursor = String(end);
  return result;
}
