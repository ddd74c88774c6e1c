import type { Store } from '../../backend/backend.js';
import type { OutgoingRequest } from '../../protocol/rpc/connection.js';
import type { InstanceHandle, ItemKind, PeerRequest, RequestMeta, Result, ServerEvent } from '../../server/index.js';
import { detached } from '../../util/detached.js';
import { FairMap } from '../../util/fair-map.js';
import { startIdleTimer, type Timer } from '../../util/timers.js';
import type { MountSite } from '../generation.js';
import { toCallerError } from '../translate.js';
import type { ConnectionPool } from '../upstream/pool.js';
import { MAX_UNTOLD_CALLERS, stateLost, type UpstreamEvents } from '../upstream/upstream.js';
import type { UpstreamIdentity } from './identity.js';
import { type Lease, Leases, type Loss, type Placement } from './leases.js';
import { type PackedRequester, type Requester, unpackRequester } from './requester.js';

const RENEW_EVERY_MS = 3600 * 1000;

/** A request on a caller's connection. A watch lasts until it is cancelled, or the connection is no longer held here. */
export type Operation =
  | { kind: 'list'; list: ItemKind; _meta: RequestMeta }
  | { kind: 'send'; request: OutgoingRequest; headers?: Record<string, string> }
  | { kind: 'watch'; uri: string; poolId: string }
  | { kind: 'roots' };

/** What the holders of one upstream on different instances send each other. */
export type HolderMessage =
  | { kind: 'run'; operation: Operation; requester: PackedRequester }
  | { kind: 'changed'; event: ServerEvent }
  | { kind: 'taken'; callerId: string };

/** `refused`: the connection is not held here, and nothing has run. `closed`: the upstream was closed meanwhile. */
export type HolderReply = { status: 'done'; result: Result } | { status: 'refused' | 'closed' };

export interface HolderOptions {
  readonly site: MountSite;
  readonly pool: ConnectionPool;
  /** The event handlers of the generation that made the pool. */
  readonly events: UpstreamEvents;
  readonly instance: InstanceHandle;
  readonly store: Store;
  readonly upstream: UpstreamIdentity;
}

/** Runs operations on the connections of one pool, for the requests of this instance and for those of the others. */
export class Holder {
  readonly options: HolderOptions;
  readonly leases: Leases;
  /** How many operations other than watches are running. */
  running = 0;
  isRetired = false;
  readonly #watches = new Map<string, Set<Requester>>();
  /** The ids of the callers that are known by a token, by the hash that stands for each. */
  readonly #tokenCallers = new FairMap<string, string>(MAX_UNTOLD_CALLERS);
  /** For each caller, what ends the callbacks of the latest request that went to another instance. */
  readonly #latest: FairMap<string, () => void>;
  readonly #cleanups: ((() => void) | undefined)[];
  #renewal: Timer | undefined;

  constructor(options: HolderOptions) {
    const { pool, instance, store, upstream } = options;
    this.options = options;
    this.leases = new Leases({ store, upstream, instance, discard: (...args) => pool.discard(...args) });
    this.#latest = new FairMap(pool.maxConnections, (release) => release());
    this.#cleanups = [
      instance.peers?.serve(upstream.service, (message: HolderMessage, request) => this.#receive(message, request)),
      instance.peers?.onRecover(() => this.#renew()),
    ];
    this.#scheduleRenewal();
  }

  /** Takes no more operations, and ends the watches. With `forget`, callers are not told that their state is lost. */
  retire(forget = false): void {
    this.isRetired = true;
    clearTimeout(this.#renewal);
    for (const cleanup of this.#cleanups.splice(0)) cleanup?.();
    this.leases.endAll(forget);
    for (const callerId of [...this.#latest.keys()]) this.#releaseLatest(callerId);
  }

  /** Keeps a forwarded request reachable until its caller's next one, since an upstream may log or ask after a call. */
  keepLatest({ caller, owner }: Requester, release: () => void): void {
    this.#releaseLatest(caller.id);
    this.#latest.set(caller.id, release, owner);
  }

  noteTokenCaller(hashedId: string, callerId: string, owner: string): void {
    this.#tokenCallers.set(hashedId, callerId, owner);
  }

  /** The server's id for a caller that the pool knows by the hash of its token. Undefined for any other caller. */
  tokenCallerOf(callerId: string | undefined): string | undefined {
    return callerId && this.#tokenCallers.peek(callerId);
  }

  /** Passes an upstream's change event on to the other instances and gateways that use this pool. */
  onchange(event: ServerEvent): void {
    const { instance, upstream } = this.options;
    const { kind, callerId } = event;
    if (kind === 'resource_updated') {
      for (const requester of this.#watches.get(watchKey(callerId, event.uri)) ?? []) requester.onupdate?.();
    } else if (callerId) instance.peers?.notify(upstream.service, { kind: 'changed', event } satisfies HolderMessage);
  }

  /** Runs an operation whose caller's connection is not held by another instance. */
  async run(operation: Operation, requester: Requester, { lease, loss }: Placement): Promise<Result> {
    const { pool } = this.options;
    const { ctx, caller } = requester;
    if (loss) throw lossError(this.options, loss);
    if (operation.kind === 'watch') return this.#watch(operation, requester, lease as Lease).then(() => ({}));
    this.running++;
    try {
      if (operation.kind === 'list') return await pool.list(operation.list, operation._meta, ctx, caller);
      if (operation.kind === 'send') return await pool.send({ ...operation, ctx, caller });
      pool.rootsChanged(ctx, caller);
      return {};
    } finally {
      this.running--;
    }
  }

  async #watch({ uri, poolId }: Operation & { kind: 'watch' }, requester: Requester, { ended }: Lease): Promise<void> {
    const { pool } = this.options;
    const key = watchKey(requester.caller.id, uri);
    const unsubscribe = await pool.watch(uri, requester.caller);
    // The gateway that made the pool gets its updates directly.
    if (poolId !== pool.id) this.#watches.set(key, (this.#watches.get(key) ?? new Set()).add(requester));
    try {
      await requester.onsubscribed?.();
      await untilAborted([requester.signal, ended.signal]);
    } finally {
      if (this.#watches.get(key)?.delete(requester) && this.#watches.get(key)?.size === 0) this.#watches.delete(key);
      unsubscribe();
    }
  }

  #receive(message: HolderMessage, request: PeerRequest): Promise<unknown> | undefined {
    if (message.kind === 'run') return this.#serve(message, request);
    if (message.kind === 'taken') return this.leases.renew(message.callerId).catch(() => undefined);
    // The server announces a change on all instances, unless its caller is known by a token.
    const callerId = this.tokenCallerOf(message.event.callerId);
    if (callerId) this.options.events.onchange({ ...message.event, callerId });
    else this.options.events.onstale(message.event);
  }

  async #serve(
    { operation, requester: packed }: HolderMessage & { kind: 'run' },
    request: PeerRequest,
  ): Promise<HolderReply> {
    const { instance, pool, site } = this.options;
    const { peers } = instance;
    if (!peers || peers.isClosing) return { status: 'refused' };
    const requester = unpackRequester(packed, request, peers);
    try {
      const placement = await this.leases.place(requester, { claims: false, isCall: operation.kind === 'send' });
      if (!placement.lease || (this.isRetired && !placement.loss)) return { status: 'refused' };
      return { status: 'done', result: await this.run(operation, requester, placement) };
    } catch (error) {
      if (pool.isClosed) return { status: 'closed' };
      throw toCallerError(site, error, requester.ctx, requester.caller);
    }
  }

  #releaseLatest(callerId: string): void {
    this.#latest.peek(callerId)?.();
    this.#latest.delete(callerId);
  }

  #scheduleRenewal(): void {
    clearTimeout(this.#renewal);
    this.#renewal = detached(() => startIdleTimer(() => this.#renew(), RENEW_EVERY_MS));
  }

  #renew(): void {
    this.#scheduleRenewal();
    // The backend reports its own outages, and the end of one starts another renewal.
    this.leases.renewAll().catch(() => undefined);
  }
}

function watchKey(callerId: string | undefined, uri: string): string {
  return JSON.stringify([callerId, uri]);
}

async function untilAborted(signals: AbortSignal[]): Promise<void> {
  if (signals.some(({ aborted }) => aborted)) return;
  const listening = new AbortController();
  await new Promise((resolve) => {
    for (const signal of signals) signal.addEventListener('abort', resolve, { signal: listening.signal });
  });
  listening.abort();
}

function lossError({ site, instance }: HolderOptions, loss: Loss): Error {
  const server = `upstream server "${site.name}"`;
  if (loss === 'connection') return stateLost(`The connection to the ${server} was closed`, false);
  const advice = instance.hasFactory
    ? 'a factory must give it the same entry for each of your requests, or set shared: true'
    : 'its entry has changed, or another gateway on this backend has the same info.name';
  return stateLost(`The ${server} was replaced (${advice})`, false);
}
