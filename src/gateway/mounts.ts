import { INVALID_PARAMS } from '../protocol/constants.js';
import { ProtocolError } from '../protocol/errors.js';
import { all, andThen, type MaybePromise } from '../protocol/maybe-promise.js';
import type { JSONRPCRequest, Result } from '../protocol/types.js';
import { isGuarded, isShown } from '../server/catalog/access.js';
import { type CatalogOptions, page } from '../server/catalog/catalog.js';
import { exchangeOf, type ServerContext } from '../server/context.js';
import type { Server } from '../server/server.js';
import { Mount } from './mount.js';
import { KINDS, type Kind } from './upstream.js';
import { type Place, UriMap } from './uris.js';
import type { Effort, Item, View } from './view.js';

export interface Found extends Place {
  /** As the upstream lists it, if it does. */
  item?: Item;
}

/** The upstreams of one server, in order: their joined lists, and where each name leads. */
export class Mounts {
  readonly own: Mount;
  readonly server: Server;
  upstreams: Mount[] = [];

  constructor(server: Server) {
    this.server = server;
    this.own = new Mount(server, server._info.name, server, { waitMs: Number.POSITIVE_INFINITY });
  }

  /** Those that exist for this caller. One that lacks a scope still finds them, and is challenged. */
  offering(capability: Parameters<Mount['mayOffer']>[0], ctx: ServerContext): MaybePromise<Mount[]> {
    const mounts = [this.own, ...this.upstreams].filter((mount) => mount.mayOffer(capability));
    if (!mounts.some(({ options }) => isGuarded(options))) return mounts;
    exchangeOf(ctx).personal = true;
    const verdicts = all(mounts.map(({ options }) => isShown({ visible: options.visible }, ctx)));
    return andThen(verdicts, (isVisible) => mounts.filter((_mount, index) => isVisible[index]));
  }

  async list(kind: Kind, request: JSONRPCRequest, ctx: ServerContext): Promise<Result> {
    const exchange = exchangeOf(ctx);
    const { capability, key: field } = KINDS[kind];
    const mounts = await this.offering(capability, ctx);
    const viewOf = async (mount: Mount): Promise<View | undefined> =>
      (await isShown({ scopes: mount.options.scopes }, ctx)) ? mount.views[kind].toShow(ctx) : undefined;
    const views = await Promise.all(mounts.map(viewOf));
    const uris = field === 'name' || mounts.length === 1 ? undefined : await UriMap.load(mounts, ctx);
    exchange.personal ||= views.some((view) => view?.isPrivate);

    const holders = new Map<string, Mount>();
    const items = new Map<string, string>();
    mounts.forEach((mount, index) => {
      const view = views[index];
      for (const [key, json] of view?.json(exchange.revision.era) ?? []) {
        const exposed = (field === 'uri' ? uris?.expose(mount, key) : uris?.exposeTemplate(mount, key)) ?? key;
        const rival = view?.clashes.has(key) ? mount : holders.get(exposed);
        holders.set(exposed, mount);
        items.set(exposed, exposed === key ? json : JSON.stringify({ ...JSON.parse(json), [field]: exposed }));
        if (!rival) continue;
        items.delete(exposed);
        mount.reportCollision(exposed, rival);
      }
    });
    return page(kind, { items: [...items.values()] }, request, this.server._options as CatalogOptions);
  }

  /** A name that is in no list still goes to the upstream whose prefix it has, which may serve more than it lists. */
  async byName(kind: 'tools' | 'prompts', name: string, ctx: ServerContext): Promise<Found | undefined> {
    const mounts = (await this.offering(kind, ctx)).filter(({ naming }) => name.startsWith(naming.prefix));
    for (const effort of [mounts.length === 1 ? 'any' : 'known', 'recent'] as const) {
      const found = await this.#listed(mounts, kind, name, ctx, effort);
      if (found) return found;
    }
    // Among equal prefixes, one that is still starting is the likeliest to have the name.
    const rank = ({ naming, upstream }: Mount): number => 2 * naming.prefix.length + (upstream.capabilities ? 0 : 1);
    const [mount] = mounts.sort((a, b) => rank(b) - rank(a));
    if (!mount) return undefined;
    const late = await this.#listed([mount], kind, name, ctx, 'patient');
    return late ?? { mount, key: name.slice(mount.naming.prefix.length) };
  }

  async byUri(uri: string, ctx: ServerContext): Promise<Found | undefined> {
    const mounts = await this.offering('resources', ctx);
    const place = (await UriMap.load(mounts, ctx)).find(uri) ?? (await UriMap.load(mounts, ctx, 'recent')).find(uri);
    return place ?? (mounts[0] === this.own ? { mount: this.own, key: uri } : undefined);
  }

  /** Throws if two items have the name, since the caller could mean either. */
  async #listed(
    mounts: Mount[],
    kind: Kind,
    name: string,
    ctx: ServerContext,
    effort: Effort,
  ): Promise<Found | undefined> {
    const views = await all(mounts.map((mount) => mount.views[kind].toRoute(ctx, effort)));
    let found: Found | undefined;
    for (const [index, mount] of mounts.entries()) {
      const item = views[index]?.items.get(name);
      if (!item) continue;
      const rival = views[index]?.clashes.has(name) ? mount : found?.mount;
      if (rival) {
        mount.reportCollision(name, rival);
        throw new ProtocolError(INVALID_PARAMS, `Two ${kind} have the name ${name}, so neither is served`);
      }
      found = { mount, key: item.name, item };
    }
    return found;
  }
}
