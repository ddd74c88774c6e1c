import { isMethodNotFound, ProtocolError, toError } from '../protocol/errors.js';
import { keepDigits } from '../protocol/messages/json.js';
import { isSerializedList } from '../protocol/messages/serialize.js';
import { mayRequireInput } from '../protocol/revisions.js';
import { traced } from '../protocol/telemetry/tracing.js';
import type { JSONRPCRequest, Result } from '../protocol/types.js';
import { andThen, type MaybePromise, orUndefined, recover } from '../util/maybe-promise.js';
import { memoize, memoizeLast } from '../util/memo.js';
import type { ServerContext } from './context.js';
import type { ServerEngine } from './engine.js';
import { introductionOf } from './lifecycle.js';
import type { McpServer } from './mcp-server.js';
import { sourcesFrom } from './providers/lookup.js';
import { enterMount } from './providers/outer-middleware.js';
import { ITEM_KINDS, type ItemSource, NO_ITEMS, type ProvidedItem, type Provider } from './providers/provider.js';
import { listAllPages, type ProxyTarget, proxyItem, proxySources } from './providers/proxy.js';
import { MOUNTED, type Mount } from './providers/router.js';
import { errorForCaller, isToolFailure, toolFailure } from './request/failure.js';
import { invocationOf } from './request/invocation.js';
import { contextOn } from './request/locals.js';
import { addCacheFields, checkedCopy, hintsOf, isInterim, withOutputSchema } from './request/result.js';
import { runOn } from './request/run-handler.js';
import type { Server } from './server.js';
import { engineOf } from './source.js';
import { requestFor } from './subscriptions/subscriber.js';
import { recordRead } from './subscriptions/trial-reads.js';
import { received } from './tracing.js';

/**
 * Another server of this process as a provider. Its middleware and guards still apply, and its handlers run inside the
 * caller's own call, so they see the same `ctx`, and can ask questions and become tasks.
 *
 * @example
 * const app = new McpServer(info, { providers: [prefixed(serverProvider(weather), 'weather')] });
 */
export function serverProvider(server: McpServer | Server): Provider {
  const engine = engineOf(server);
  const { router } = engine;
  engine.clients.share();
  router.includeCustomHandlers();

  /** Runs `work` once the server is ready. Its `ctx.locals` are made only if it has providers, which may read them. */
  const inside = <T>(ctx: ServerContext, work: (own: ServerContext) => MaybePromise<T>): MaybePromise<T> =>
    andThen(engine.ready, () => andThen(engine.hasProviders ? contextOn(engine, ctx) : ctx, work));
  const send = (request: JSONRPCRequest, ctx: ServerContext): Promise<Result> => {
    const run = (): Promise<Result> => runMounted(engine, request, ctx);
    const { server: outer, current } = invocationOf(ctx);
    // An outer server that traces has a span for this request already.
    if (!engine.options.openTelemetry || outer.options.openTelemetry) return run();
    return Promise.resolve(traced(received(request, current.origin), run));
  };
  const target: ProxyTarget = {
    isServer: true,
    list: (kind, ctx) =>
      listAllPages(kind, ctx, (page) => send(page, ctx)).catch((error) =>
        isMethodNotFound(error) ? NO_ITEMS : Promise.reject(error),
      ),
    lookUp: () => NO_ITEMS,
    guessPriority: (kind) => (engine.capabilities[ITEM_KINDS[kind].capability] ? 0 : undefined),
    send,
    async watch(uri, ctx) {
      await send(requestFor('resources/subscribe', uri, ctx), ctx);
      return () => void send(requestFor('resources/unsubscribe', uri, ctx), ctx).catch(() => undefined);
    },
  };
  const proxied = proxySources(target);
  const enter: Mount['enter'] = (outer, provider, ctx) => enterMount(engine, outer, provider, ctx);
  const mounted = (item: ProvidedItem): ProvidedItem =>
    Object.assign(item, { [MOUNTED]: { router, key: item.key, enter } });

  const sources = sourcesFrom((kind) => {
    const source = proxied[kind] as Required<ItemSource<ProvidedItem>>;
    // The item has no guards here, since those run inside the mounted server's middleware.
    const wrap = memoize(({ key, definition, priority, isGuess }: Omit<ProvidedItem, 'handle'>) =>
      mounted({ ...proxyItem(target, kind, key), definition, priority, isGuess }),
    );
    const wrapAll = memoizeLast((lists: (readonly ProvidedItem[])[]) => lists.flat().map(wrap));
    const find = (step: 'resolve' | 'find', key: string, ctx: ServerContext): MaybePromise<ProvidedItem | undefined> =>
      // A failed look-up counts as not found: it may need the server's middleware, and is repeated inside that.
      orUndefined(() =>
        inside(ctx, (own) => andThen(router[step](kind, key, own), (found) => found && wrap(found.item))),
      );
    return {
      list: source.list,
      known: () => wrapAll(router.known(kind)),
      resolve: (key, ctx) => find('resolve', key, ctx),
      fallback: async (key, ctx) => {
        const item = (await find('find', key, ctx)) ?? (await source.fallback(key, ctx));
        return item && mounted(item);
      },
    };
  });

  return {
    name: engine.info.name,
    ...sources,
    onChange(listener) {
      const sink = { publish: listener };
      engine.changes.add(sink);
      return () => engine.changes.delete(sink);
    },
    introduce: (request, ctx) => inside(ctx, (own) => introductionOf(router, request, own)),
    handlerFor: () => send,
    onFrame: (frame, text) => engine.showFrame(frame, text),
    onNotification(notification, ctx) {
      const tell = (own: ServerContext): void => {
        for (const provider of router.added) provider.onNotification?.(notification, own);
      };
      recover(
        () => inside(ctx, tell),
        (error) => invocationOf(ctx).report(error),
      );
    },
  };
}

/** Runs a request on a mounted server. Its errors leave it as they would over a connection: masked, and reported there. */
async function runMounted(engine: ServerEngine, request: JSONRPCRequest, ctx: ServerContext): Promise<Result> {
  const invocation = invocationOf(ctx);
  const { state, revision } = invocation;
  const { isInTool } = state;
  const { tool } = ctx;
  if (mayRequireInput(request.method)) state.mountedOptions = engine.options;
  try {
    if (engine.ready) await engine.ready;
    const value = await runOn(engine, request, ctx);
    if (value && isSerializedList(value)) return value;
    const result = keepDigits(checkedCopy(request, value), value);
    if (request.method === 'resources/read' && !isInterim(result)) recordRead(ctx, engine, request.params?.uri);
    const hints = hintsOf(value);
    if (revision.downgradesResults) return withOutputSchema(result, hints?.outputSchema);
    addCacheFields(engine, request, state, result, hints?.cacheHint);
    return result;
  } catch (thrown) {
    if (invocation.signal.aborted) throw thrown;
    const { origin, client } = invocation.current;
    const error = toError(thrown);
    const { code, message, data } = errorForCaller({ server: engine, origin }, error);
    if (isToolFailure({ message: request, client }, state, error)) return toolFailure(message);
    throw error instanceof ProtocolError ? error : new ProtocolError(code, message, data);
  } finally {
    state.isInTool = isInTool;
    ctx.tool = tool;
  }
}
