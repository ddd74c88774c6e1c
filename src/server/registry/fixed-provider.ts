import { UriTemplateIndex } from '../../protocol/uri-template/lookup.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import { memoize } from '../../util/memo.js';
import type { ServerContext } from '../context.js';
import { hasGuards } from '../providers/guards.js';
import { itemsWithKey, sourcesFrom } from '../providers/lookup.js';
import type { ItemKind, ItemSource, ProvidedItem, ProvidedItems, ProvidedPrompt } from '../providers/provider.js';
import { NO_ITEMS, type ProvidedResource, type ProvidedTool, type Provider } from '../providers/provider.js';
import { invocationOf } from '../request/invocation.js';
import type { TemplateItem } from './resource-item.js';

/** The items of a kind, for every caller. It returns the same array while that is unchanged. */
export type ItemLists = <Kind extends ItemKind>(kind: Kind) => readonly ListedItems[Kind][];

type ListedItems = Omit<ProvidedItems, 'resourceTemplates'> & { resourceTemplates: TemplateItem };

export interface FixedItems {
  tools?: readonly ProvidedTool[];
  prompts?: readonly ProvidedPrompt[];
  /** Resources and resource templates. */
  resources?: readonly (ProvidedResource | TemplateItem)[];
}

/**
 * A provider of items that never change.
 *
 * @example
 * const maths = fixedProvider({ tools: [providedTool('pi', {}, () => String(Math.PI))] });
 * const server = new McpServer({ name: 'app', version: '1.0.0' }, { providers: [prefixed(maths, 'maths')] });
 */
export function fixedProvider({ tools, prompts, resources }: FixedItems): Provider {
  const lists = {
    tools,
    prompts,
    resources: resources?.filter((item) => 'handle' in item),
    resourceTemplates: resources?.filter((item) => !('handle' in item)),
  };
  const listOf: ItemLists = (kind) => (lists[kind] ?? NO_ITEMS) as never[];
  return sourcesFrom((kind) => lists[kind] && sourceOver(listOf, kind));
}

export function sourceOver(listOf: ItemLists, kind: ItemKind): ItemSource<ProvidedItem> {
  const known = (): readonly ProvidedItem[] => listOf(kind) as ProvidedItem[];
  return kind === 'resources'
    ? { known, isPublic: true, list: (ctx) => listResources(listOf, ctx), resolve: (uri) => findResource(listOf, uri) }
    : { known, isPublic: true, list: known, resolve: (key) => itemsWithKey(known(), key)[0] };
}

const indexOf = /* @__PURE__ */ memoize((templates: readonly TemplateItem[]) => {
  const byUri = new UriTemplateIndex<TemplateItem>();
  for (const item of templates) byUri.add(item.template.uriTemplate, item);
  return { byUri, listable: templates.filter(({ template }) => template.listCallback) };
});

/** Finds a resource by URI. The first match wins even if hidden, so that a broader template cannot expose it. */
export function findResource(listOf: ItemLists, uri: string): ProvidedResource | undefined {
  if (!URL.canParse(uri)) return undefined;
  const fixed = itemsWithKey(listOf('resources'), uri)[0] ?? itemsWithKey(listOf('resources'), new URL(uri).href)[0];
  if (fixed) return fixed;
  const [match] = indexOf(listOf('resourceTemplates')).byUri.matches(uri);
  return match?.value.at(uri, match.variables);
}

function listResources(listOf: ItemLists, ctx: ServerContext): MaybePromise<readonly ProvidedResource[]> {
  const { listable } = indexOf(listOf('resourceTemplates'));
  if (listable.length === 0) return listOf('resources');
  if (hasGuards(listable)) invocationOf(ctx).state.isPersonal = true;
  return Promise.all(listable.map((item) => item.listResources(ctx))).then((more) =>
    listOf('resources').concat(...more),
  );
}
