import { paramsOf } from '../../../protocol/messages/check.js';
import type { CompleteRequest, JSONRPCRequest, Result } from '../../../protocol/types.js';
import { UriTemplate } from '../../../protocol/uri-template/template.js';
import type { ServerContext } from '../../context.js';
import { hasScopes } from '../access.js';
import { admit } from '../guards.js';
import { itemNotFound } from '../lookup.js';
import type { Router } from '../router.js';

/** Answers `completion/complete` for a prompt or a resource template, once its guards have admitted the caller. */
export async function complete(router: Router, request: JSONRPCRequest, ctx: ServerContext): Promise<Result> {
  const { ref } = paramsOf<CompleteRequest>(request);
  const [kind, key] =
    ref.type === 'ref/prompt' ? (['prompts', ref.name] as const) : (['resourceTemplates', ref.uri] as const);
  const notFound = (): Error => itemNotFound(kind, key);
  const isFixed = kind === 'resourceTemplates' && !UriTemplate.isTemplate(key);
  const found = (await router.find(kind, key, ctx)) ?? (isFixed ? await router.find('resources', key, ctx) : undefined);
  const custom = router.customHandlerFor(request.method);
  const isCustom = custom && (!found || found.provider === router.providers[0]);
  // The application's handler answers for registered items too, so their guards come first.
  const item = isCustom ? await router.registry?.[kind]?.resolve?.(key, ctx) : found?.item;
  if (!(item || isCustom) || !hasScopes(item?.scopes, ctx.http?.authInfo)) throw notFound();
  if (item) await admit({ provider: found?.provider ?? {}, item }, request, ctx, notFound);
  if (isCustom) return custom.run(request, ctx);
  return (await item?.complete?.(request, ctx)) ?? { completion: { values: [], total: 0, hasMore: false } };
}
