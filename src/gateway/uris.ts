import { all, type MaybePromise } from '../protocol/maybe-promise.js';
import type { Result } from '../protocol/types.js';
import type { ServerContext } from '../server/context.js';
import type { Mount } from './mount.js';
import { type Effort, parseTemplate, type View } from './view.js';

/** An item at its upstream, by the name or URI that it has there. */
export interface Place {
  mount: Mount;
  key: string;
}

/** Put in front of a URI, it makes a scheme that names the upstream: `via.docs+file:///readme`. */
export function qualifierOf(name: string): string {
  return `via.${name.toLowerCase().replace(/[^a-z\d]+/g, '-')}+`;
}

/** Which upstream serves which URI. A URI stays as it is unless an earlier upstream has it too. */
export class UriMap {
  readonly #mounts: Mount[];
  readonly #views: (View | undefined)[][];

  constructor(mounts: Mount[], views: (View | undefined)[][]) {
    this.#mounts = mounts;
    this.#views = views;
  }

  static async load(mounts: Mount[], ctx: ServerContext, effort: Effort = 'known'): Promise<UriMap> {
    const viewsOf = ({ views }: Mount): MaybePromise<(View | undefined)[]> =>
      all([views.resources.toRoute(ctx, effort), views.resourceTemplates.toRoute(ctx, effort)]);
    return new UriMap(mounts, mounts.length > 1 ? await all(mounts.map(viewsOf)) : []);
  }

  find(uri: string): Place | undefined {
    const mounts = this.#mounts;
    const named = mounts.find((mount) => uri.startsWith(mount.qualifier));
    if (named) return { mount: named, key: uri.slice(named.qualifier.length) };
    const mount =
      mounts.find((_mount, index) => mounts.length === 1 || this.#views[index]?.some((view) => view?.covers(uri))) ??
      mounts.find(({ links }) => links.get(uri));
    return mount && { mount, key: uri };
  }

  /** The URI by which a caller reaches this one of an upstream's. */
  expose(mount: Mount, uri: string, example = uri): string {
    const place = this.find(example);
    if (!place) mount.links.set(example, true);
    return !place || (place.mount === mount && place.key === example) ? uri : mount.qualifier + uri;
  }

  exposeTemplate(mount: Mount, pattern: string): string {
    const template = parseTemplate(pattern);
    const example = template?.expand(Object.fromEntries(template.variableNames.map((name) => [name, 'x'])));
    return this.expose(mount, pattern, example);
  }
}

/** The objects in a result whose `uri` is one of the upstream's. The result has not been checked yet. */
export function linksIn({ content, contents, messages }: Result): { uri: string }[] {
  const each = (list: unknown): Record<string, unknown>[] => (Array.isArray(list) ? list.map(Object) : []);
  const blocks = [...each(content), ...each(messages).map((message) => Object(message.content))];
  const holders = [...each(contents), ...blocks.map((block) => (block.type === 'resource' ? block.resource : block))];
  return holders.filter((holder) => typeof holder?.uri === 'string');
}
