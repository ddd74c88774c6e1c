// Decides whether a caller may watch a URI: when it subscribes, and again before each update.
import { ResourceNotFoundError } from '../../protocol/errors.js';
import type { Result } from '../../protocol/types.js';
import type { ServerContext } from '../context.js';
import { checkAccess, isShown } from '../providers/access.js';
import { sourceName } from '../providers/change-feed.js';
import { hasGuards } from '../providers/guards.js';
import type { Found } from '../providers/provider.js';
import { mountOf, type Router, routerOf } from '../providers/router.js';
import { freshContextOn } from '../request/locals.js';
import { isInterim } from '../request/result.js';
import type { ServerCore } from '../request/server-core.js';
import { contextFor, requestFor } from './subscriber.js';
import { takeRead, trackReads } from './trial-reads.js';

interface WatchCheck {
  /** Whether to read a resource that has no `visible` guard, as a test of the caller's access to it. */
  tryRead: boolean;
  /** The `source` of the update's event. */
  source?: readonly string[] | undefined;
  /** The subscription exists, and an update is waiting. */
  isRecheck?: boolean;
}

/** Whether a subscriber's access to a server's resources can change. */
export function restrictsWatching(server: ServerCore): boolean {
  const router = routerOf(server);
  const disabled = router.registry?.disabled('resources')[0] ?? router.registry?.disabled('resourceTemplates')[0];
  return server.hasProviders || hasGuardedResources(router) || disabled !== undefined;
}

function hasGuardedResources(router: Router): boolean {
  return [router.added, ...router.known('resources'), ...router.known('resourceTemplates')].some(hasGuards);
}

/** Throws if the caller may not watch this URI. Resolves with its resource, if there is one yet. */
export async function admitWatch(
  router: Router,
  uri: string,
  ctx: ServerContext,
  { tryRead, source, isRecheck }: WatchCheck,
): Promise<Found<'resources'> | undefined> {
  const { server, registry } = router;
  const notFound = (): Error => new ResourceNotFoundError(uri);
  const isAuthenticated = ctx.http?.authInfo !== undefined;
  const found = await router.find('resources', uri, ctx);
  // An update is for the subscribers whose URI leads to the provider that it came from.
  if (source?.length && (!found || sourceName(found.provider) !== source[0])) throw notFound();

  if (!found) {
    // A missing URI may be watched, unless that would reveal which URIs are hidden, or it could be another user's.
    const hasItems =
      server.hasProviders ||
      (server.handlers.requests.get('resources/read') && !router.customHandlerFor('resources/read'));
    const mayBeOthers = isAuthenticated && hasItems && !server.handlers.requests.get('resources/subscribe');
    if (mayBeOthers || hasGuardedResources(router) || (isRecheck && registry?.isDisabled(uri))) throw notFound();
    return undefined;
  }

  const { provider, item } = found;
  const read = requestFor('resources/read', uri, ctx);
  if (!(await isShown(item, ctx))) throw notFound();
  await checkAccess({ scopes: provider.scopes, scopeChallenge: item.scopeChallenge }, read, ctx, notFound);

  const mount = mountOf(item);
  mount?.enter(router, provider, ctx);
  if (mount && isRecheck) await recheck(mount.router.server, mount.key, ctx, { tryRead, source: source?.slice(1) });
  // A proxy's target checks its own subscribers, and a fixed resource is the same for every caller.
  // But middleware of this server may refuse a read of either.
  const isOpen = item.watch || router.findKnown('resources', item.key);
  const isSettled = item.visible || (isOpen && !server.handlers.hasMiddlewareFor('resources/read'));
  if (isSettled || !tryRead || !isAuthenticated) return found;
  if (!isRecheck && takeRead(ctx, server, uri)) return found;
  if (mount && !isRecheck) trackReads(ctx);
  // With no `visible` guard, the resource is read, since only its handler and middleware know whether this caller has access.
  if (isInterim(await server.runNested(read, contextFor(server, read, ctx)))) throw notFound();
  return found;
}

/**
 * Throws unless a subscriber may still watch a URI. Guards may depend on what middleware sets up. So if `ctx` has not
 * been through this server's middleware, a refusal stands only if it is repeated inside that middleware.
 */
export async function recheck(
  server: ServerCore,
  uri: string,
  ctx: ServerContext,
  check: WatchCheck,
  hasPassedMiddleware = false,
): Promise<void> {
  const request = requestFor('resources/subscribe', uri, ctx);
  const own = await freshContextOn(server, contextFor(server, request, ctx));
  const run = (_request: unknown, inner: ServerContext): Promise<Result> =>
    admitWatch(routerOf(server), uri, inner, { ...check, isRecheck: true }).then(() => ({}));
  await run(request, own).catch((error) =>
    hasPassedMiddleware || !server.handlers.hasMiddleware ? Promise.reject(error) : server.run(request, own, { run }),
  );
}
