// The handlers of the methods that list and use items. Guards, header checks and "not found" are all applied here.

import { INVALID_PARAMS, isMethodNotFound, ProtocolError } from '../../../protocol/errors.js';
import { methodNotFound, paramsOf } from '../../../protocol/messages/check.js';
import { copyJson, digitsOf, keepDigits } from '../../../protocol/messages/json.js';
import type { Handler } from '../../../protocol/rpc/handlers.js';
import type { CallToolRequest, JSONRPCRequest, Result, Tool } from '../../../protocol/types.js';
import { lazyModule } from '../../../util/lazy-module.js';
import { all, andThen, isPromise, type MaybePromise, orUndefined } from '../../../util/maybe-promise.js';
import type { ServerContext } from '../../context.js';
import { invocationOf } from '../../request/invocation.js';
import { withOutputSchema } from '../../request/result.js';
import { invalidState, STATE_PREFIX, stateStartsWith, withParams } from '../../request/run-handler.js';
import { admittedTaskOf } from '../../tasks/eligibility.js';
import { queueEarly } from '../../tasks/entry.js';
import type { AccessOptions } from '../access.js';
import { admit, checkHeaders, recordGuards } from '../guards.js';
import { itemNotFound } from '../lookup.js';
import { USE_METHODS } from '../own-handlers.js';
import type { Found, LocalTool, Provider, RequestHandler } from '../provider.js';
import { ITEM_KINDS, type ItemKind, KIND_NAMES, type ProvidedItem } from '../provider.js';
import { mountOf, type Router } from '../router.js';
import { complete } from './completion.js';
import { toolInfo, withinTimeLimit } from './tool-call.js';

export const ITEM_METHODS: readonly string[] = KIND_NAMES.flatMap((kind) => [
  ITEM_KINDS[kind].method,
  USE_METHODS[kind],
]);

/** A bundler puts this beside the schema converters, which the first list of tools loads anyway. */
export const loadListing = /* @__PURE__ */ lazyModule(() => import('./listing.js'));

/** Makes the router's handler for one of `ITEM_METHODS`. */
export function routedHandler(router: Router, method: string): Handler<ServerContext> {
  const kind = KIND_NAMES.find((each) => ITEM_KINDS[each].method === method);
  if (kind) return { run: (request, ctx) => andThen(loadListing(), ({ list }) => list(router, kind, request, ctx)) };
  if (method === 'completion/complete') return { run: (request, ctx) => complete(router, request, ctx) };
  if (method === 'resources/read') return { run: (request, ctx) => use(router, 'resources', request, ctx) };
  if (method === 'prompts/get') {
    return {
      prepare: (request, ctx) => repair(router.knownRoute('prompts', String(request.params?.name)), request, ctx),
      run: (request, ctx) => use(router, 'prompts', request, ctx),
    };
  }
  const byListedName: RequestHandler = (request, ctx) =>
    andThen(unalias(router, request, ctx), (named) => callTool(router, named, ctx));
  return {
    prepare: (request, ctx) =>
      andThen(unalias(router, request, ctx), (named) =>
        andThen(describeTool(router, String(named.params?.name), ctx), () => prepareCall(router, named, ctx)),
      ),
    run: (request, ctx) => (router.added.length === 0 ? callTool(router, request, ctx) : byListedName(request, ctx)),
  };
}

/** Replaces an alias by the call that it stands for, since middleware and guards must see a tool by its listed name. */
function unalias(router: Router, request: JSONRPCRequest, ctx: ServerContext): MaybePromise<JSONRPCRequest> {
  const answers = router.added.map((provider) => provider.resolveAlias?.(paramsOf<CallToolRequest>(request), ctx));
  return andThen(all(answers), (aliases) => {
    const alias = aliases.find(Boolean);
    if (!alias) return request;
    const { check, ...call } = alias;
    invocationOf(ctx).state.aliasCheck = check && { router, check };
    return withParams(request, call);
  });
}

/** Sets `ctx.tool` for middleware. A look-up that fails here is made again inside the middleware. */
export function describeTool(router: Router, name: string, ctx: ServerContext): MaybePromise<void> {
  const found = orUndefined(() => router.findKnown('tools', name) ?? router.find('tools', name, ctx));
  const info = andThen(found, (tool) => (tool ? toolInfo(tool) : { name, annotations: {}, scopes: [] }));
  return andThen(info, (tool) => {
    ctx.tool = tool;
  });
}

/** Repairs the arguments for middleware, unless a provider's `visible` or a mounted server's `context` applies. */
function repair(route: Found[], request: JSONRPCRequest, ctx: ServerContext): MaybePromise<JSONRPCRequest> {
  if (route.some(({ provider, item }) => provider.visible || mountOf(item)?.router.server.options.context))
    return request;
  return (route.at(-1)?.item as ProvidedItem | undefined)?.repair?.(request, ctx) ?? request;
}

/**
 * Makes the request that middleware sees. A task tool's is a copy, since its job stores the original. Rejects if the
 * call is queued for a worker.
 */
function prepareCall(router: Router, request: JSONRPCRequest, ctx: ServerContext): MaybePromise<JSONRPCRequest> {
  const route = router.knownRoute('tools', String(request.params?.name));
  if (!(route.at(-1)?.item as LocalTool | undefined)?.task) return repair(route, request, ctx);
  return andThen(repair(route, copyJson(request), ctx), (repaired) =>
    andThen(queueEarly(route, repaired, ctx), () => repaired),
  );
}

function callTool(router: Router, request: JSONRPCRequest, ctx: ServerContext): MaybePromise<Result> {
  const name = String(request.params?.name);
  const invocation = invocationOf(ctx);
  const { state } = invocation;
  if (router.server === invocation.server) state.toolName = name;
  state.defaultTimeoutMs = router.server.options.timeoutMs ?? state.defaultTimeoutMs;

  return andThen(router.find('tools', name, ctx), (found) => {
    if (!found) throw itemNotFound('tools', name);
    mountOf(found.item)?.enter(router, found.provider, ctx);
    const admitted = admitCall(router, found, request, ctx);
    return isPromise(admitted)
      ? admitted.then(() => runTool(found.item, request, ctx))
      : runTool(found.item, request, ctx);
  });
}

function runTool(tool: LocalTool, request: JSONRPCRequest, ctx: ServerContext): MaybePromise<Result> {
  const outcome = handle(tool, request, ctx);
  return isPromise(outcome) ? withinTimeLimit(tool, invocationOf(ctx), outcome) : outcome;
}

/** Sets `ctx.tool`, and checks the tool's guards, the request's headers, and the condition of an alias. */
function admitCall(
  router: Router,
  found: Found<'tools'>,
  request: JSONRPCRequest,
  ctx: ServerContext,
): MaybePromise<void> {
  const { item } = found;
  const invocation = invocationOf(ctx);
  const { state, first } = invocation;
  const notFound = (): Error => itemNotFound('tools', String(request.params?.name));
  return andThen(toolInfo(found), (info) => {
    ctx.tool = info;
    // A worker skips the guards, which ran on the request that started the task.
    const admittedTask = admittedTaskOf(invocation);
    if (admittedTask) {
      Object.assign(ctx, { prepared: admittedTask.prepared });
      return state.locals && recordGuards(found, request, ctx, notFound);
    }
    const admitted =
      item.scopeChallenge && item.repair
        ? andThen(item.repair(request, ctx), (repaired) => admit(found, repaired, ctx, notFound))
        : admit(found, request, ctx, notFound);
    // A mounted server checks the headers itself, after its own guards.
    const isSentCall = !state.hasBegun && state.toolName === first.message.params?.name && !mountOf(item);
    const checked = isSentCall ? andThen(admitted, () => checkHeaders(item, first)) : admitted;
    if (state.aliasCheck?.router !== router) return checked;
    const { check } = state.aliasCheck;
    return andThen(checked, async () => check(await item.definition?.(), ctx));
  });
}

function use(router: Router, kind: ItemKind, request: JSONRPCRequest, ctx: ServerContext): MaybePromise<Result> {
  const key = String(request.params?.[ITEM_KINDS[kind].field]);
  const notFound = (): Error =>
    kind === 'resources' && !URL.canParse(key)
      ? new ProtocolError(INVALID_PARAMS, `Not a valid URI: ${key.slice(0, 200)}`, { uri: key })
      : itemNotFound(kind, key);
  return andThen(router.find(kind, key, ctx), (found) => {
    if (!found) throw notFound();
    mountOf(found.item)?.enter(router, found.provider, ctx);
    return andThen(admit(found, request, ctx, notFound), () => handle(found.item as ProvidedItem, request, ctx));
  });
}

function handle(item: ProvidedItem, request: JSONRPCRequest, ctx: ServerContext): MaybePromise<Result> {
  // Middleware may have copied the request.
  keepDigits(request.params, invocationOf(ctx).current.message.params);
  if (item.forwards === 'other') return forward(item, request, ctx);
  // This server has not verified a forwarded state, so only an item that forwards may get one.
  if (!item.forwards && stateStartsWith(request, STATE_PREFIX.forwarded)) throw invalidState();
  return item.handle(request, ctx);
}

/** Calls an item of another server. Its `requestState` gets a prefix, so that this server does not verify it. */
async function forward(item: ProvidedItem, request: JSONRPCRequest, ctx: ServerContext): Promise<Result> {
  const state = request.params?.requestState;
  if (state !== undefined && !stateStartsWith(request, STATE_PREFIX.forwarded)) throw invalidState();
  const requestState = String(state).slice(STATE_PREFIX.forwarded.length);
  const invocation = invocationOf(ctx);
  const result = await item.handle(state === undefined ? request : withParams(request, { requestState }), ctx);
  invocation.state.digits = digitsOf(result);
  invocation.state.markBegun();
  if (result.resultType === 'input_required' && result.requestState !== undefined) {
    return { ...result, requestState: STATE_PREFIX.forwarded + result.requestState };
  }
  if (result.structuredContent === undefined || !invocation.revision.downgradesResults) return result;
  return withOutputSchema(result, ((await item.definition?.()) as Tool | undefined)?.outputSchema);
}

/** For a method that the server does not know: the first provider that has it, and that the caller sees, answers. */
export function providedHandler(router: Router, method: string): Handler<ServerContext> | undefined {
  const offers = router.added.map((provider) => ({ provider, handler: provider.handlerFor?.(method) }));
  const run: RequestHandler = async (request, ctx) => {
    for (const { provider, handler } of offers.filter((offer) => offer.handler)) {
      try {
        await admit({ provider: {}, item: provider }, request, ctx, () => methodNotFound(method));
        return (await handler?.(request, ctx)) as Result;
      } catch (error) {
        if (!isMethodNotFound(error)) throw error;
      }
    }
    throw methodNotFound(method);
  };
  return offers.some(({ handler }) => handler) ? { run } : undefined;
}

/** The scopes that providers and their known items name, on this server and on those that are mounted on it. */
export function scopesOf(router: Router): string[] {
  const guardsIn = (provider: Provider, kind: ItemKind): AccessOptions[] => {
    const known = provider[kind]?.known?.() ?? [];
    const mounts = known.flatMap((item) => mountOf(item) ?? []);
    const inner = mounts.flatMap(({ router, key }) => router.knownRoute(kind, key));
    // Disabled items count, since a token must reach them once they are enabled.
    const disabled = provider === router.providers[0] ? router.registry?.disabled(kind) : undefined;
    return [provider, ...known, ...(disabled ?? []), ...inner.flatMap((found) => [found.provider, found.item])];
  };
  const guards = router.providers.flatMap((provider) => KIND_NAMES.flatMap((kind) => guardsIn(provider, kind)));
  return [...new Set(guards.flatMap(({ scopes = [] }) => scopes))];
}
