import type { ServerCapabilities } from '../protocol/types.js';
import {
  type ItemSource,
  type McpServer,
  type ProvidedItem,
  type Provider,
  type Server,
  type ServerEvent,
  serverProvider,
  transform,
} from '../server/index.js';
import type { FairMap } from '../util/fair-map.js';
import { settlesWithin } from '../util/timers.js';
import type { Filter } from './filter.js';
import type { MountOptions, UpstreamSource, UpstreamStatus } from './types.js';
import type { CallerProfile, Upstream } from './upstream/upstream.js';

/** The settings and state of a mount, for the transforms and upstreams that it is made of. */
export interface MountSite {
  readonly server: Server;
  readonly name: string;
  /** The names of the mounts through which its server is itself mounted, and then its own. */
  readonly path: readonly string[];
  /** Whether another mount under its outermost server has the same name, on a server with the same name. */
  readonly hasDuplicateName: boolean;
  readonly prefix: string;
  readonly options: MountOptions;
  /** All mounts of the server, in order. */
  readonly siblings: readonly MountSite[];
  readonly provider: Provider;
  /** Undefined if every name and URI may pass. */
  readonly filter: Filter | undefined;
  /** False once the upstream is known to have no resources. */
  readonly mayHaveResources: boolean;
  /** Oldest first: those that are retiring, the current one, and those that are starting. */
  readonly generations: readonly Generation[];
  /** Undefined once the mount is closed. */
  readonly current: Generation | undefined;
  /** What the current generation was made from. */
  source: UpstreamSource;
  /** The profile of the latest caller. A replacement is started for it. */
  profile: CallerProfile;
  /** The callers whose state was lost with a replaced generation, until they have been told. */
  readonly untoldCallers: FairMap<string, true>;
  /** The id added to what is relayed to and from this upstream, to detect cycles. */
  hopId(): string;
  /** Passes an error to the server's `onerror`, with the upstream's name. */
  report(cause: unknown): void;
}

/** The items of one kind of an upstream. Local and remote upstreams both implement every method. */
export type Source = Required<ItemSource<ProvidedItem>>;

/** A source with some of its methods replaced. Its `isPublic` still follows the original's, which may change. */
export function override(source: ItemSource<ProvidedItem>, methods: Partial<Source>): ItemSource<ProvidedItem> {
  return {
    ...source,
    ...methods,
    get isPublic(): boolean | undefined {
      return source.isPublic;
    },
  };
}

const WAIT_MS = 5000;
const WAIT_WHILE_SLOW_MS = 50;

/** One running instance of an upstream, with its items under their unprefixed names. `replace` makes the next one. */
export interface Generation {
  readonly provider: Provider;
  /** Undefined until it has started. */
  readonly capabilities: ServerCapabilities | undefined;
  /** Absent for an upstream in this process. */
  readonly upstream?: Upstream;
  /** Absent for an upstream that is always connected. */
  status?(): UpstreamStatus;
  start?(profile: CallerProfile): Promise<unknown>;
  /** Closes it, once its running calls have finished. */
  retire?(): Promise<unknown>;
}

/** The generation for a server of this process. A list that fails or is slow is left out, as a remote one would be. */
export function localGeneration(site: MountSite, server: McpServer | Server): Generation {
  const waitFor = waitLimit(site);
  const provider = transform(serverProvider(server), (source) => ({
    ...source,
    async list(ctx) {
      const listing = Promise.resolve(source.list(ctx)).catch((error) => {
        if (!ctx.mcpReq.signal.aborted) site.report(error);
        return [];
      });
      return (await waitFor(listing)) ? listing : [];
    },
  }));
  return {
    provider,
    get capabilities(): ServerCapabilities {
      return ('server' in server ? server.server : server).getCapabilities();
    },
  };
}

export const ALL_LISTS_CHANGED: readonly ServerEvent[] = [
  { kind: 'tools_list_changed' },
  { kind: 'prompts_list_changed' },
  { kind: 'resources_list_changed' },
];

/** Waits for `work`, and returns false on timeout. With a `callerId`, the work is on that caller's own connection. */
export type WaitFor = (work: Promise<unknown>, callerId?: string) => Promise<boolean>;

/** Keeps a slow upstream from holding up handshakes and lists. While it has an overdue request, nobody waits for it. */
export function waitLimit({ options: { waitMs = WAIT_MS }, report }: MountSite): WaitFor {
  const overdue = new Set<{ callerId: string | undefined }>();
  return async (work, callerId) => {
    const isSlow = (): boolean => [...overdue].some((each) => (each.callerId ?? callerId) === callerId);
    if (await settlesWithin(work, isSlow() ? WAIT_WHILE_SLOW_MS : waitMs)) return true;
    if (!isSlow()) report(`no answer in ${waitMs} ms, so requests go on without it for now`);
    const request = { callerId };
    overdue.add(request);
    void Promise.allSettled([work]).then(() => overdue.delete(request));
    return false;
  };
}
