import type { Client } from '../../client/index.js';
import { ownerOf } from '../../protocol/auth-info.js';
import { connectionClosed } from '../../protocol/sdk-errors.js';
import {
  type Caller,
  type InstanceHandle,
  type ItemKind,
  instanceOf,
  type RequestMeta,
  type Result,
  type ServerContext,
  type ServerEvent,
  storeOf,
  ToolError,
} from '../../server/index.js';
import type { MountSite } from '../generation.js';
import { endCallerOf } from '../pseudonyms.js';
import type { UpstreamEntry } from '../types.js';
import { ConnectionPool } from '../upstream/pool.js';
import { type CallerProfile, isCommand, type Relay, type Upstream, type UpstreamEvents } from '../upstream/upstream.js';
import { runAtHolder } from './forwarder.js';
import { Holder, type Operation } from './holder.js';
import { holdersOf } from './holders.js';
import { identifyUpstream, type UpstreamIdentity, withoutToken } from './identity.js';
import { LastingWatches } from './lasting-watches.js';
import type { Requester } from './requester.js';

type ViaHolder<T> = (requester: Requester<ServerContext>) => Promise<T>;

/**
 * The server of an entry. A request uses this gateway's own pool, unless its caller's connection may be elsewhere: on
 * another instance that shares the backend, or in the pool of a gateway that the same factory made earlier.
 */
export class EntryUpstream implements Upstream {
  readonly #site: MountSite;
  readonly #entry: UpstreamEntry;
  readonly #events: UpstreamEvents;
  readonly #pool: ConnectionPool;
  readonly #identities = new Map<InstanceHandle, UpstreamIdentity>();
  /** The holder that it last used on each instance. */
  readonly #holders = new Map<InstanceHandle, Holder>();
  readonly #watches = new LastingWatches();
  #isRetired = false;

  constructor(site: MountSite, entry: UpstreamEntry, events: UpstreamEvents) {
    this.#site = site;
    this.#entry = entry;
    this.#events = events;
    this.#pool = new ConnectionPool(entry, site.server.getInfo(), {
      onerror: events.onerror,
      onstart: (callerId) => events.onstart(this.#serverIdOf(callerId)),
      onchange: (event) => {
        for (const holder of this.#ownHolders) holder.onchange(event);
        events.onchange({ ...event, callerId: this.#serverIdOf(event.callerId) });
      },
    });
  }

  get isShared(): boolean {
    return this.#pool.isShared;
  }

  get client(): Client | undefined {
    return this.#pool.client ?? this.#holders.values().next().value?.options.pool.client;
  }

  get failure(): Error | undefined {
    return this.#pool.failure;
  }

  get isBusy(): boolean {
    return this.#ownHolders.some(({ running }) => running > 0);
  }

  /** Whether its connections serve the later gateways of a factory. */
  get isKept(): boolean {
    return this.#ownHolders.some(({ isRetired, options }) => options.instance.hasFactory && !isRetired);
  }

  start(profile: CallerProfile, ctx?: ServerContext): Promise<void> {
    const direct = (): Promise<void> => this.#pool.start(profile);
    if (!ctx || !instanceOf(ctx).hasFactory) return direct();
    // Use the pool that the handler keeps. Nothing would end the process of a gateway that is mounted in a factory's server.
    return this.#route(endCallerOf(ctx), ctx, direct, async (requester) =>
      (await this.holderFor(requester)).options.pool.start(profile),
    );
  }

  list(kind: ItemKind, _meta: RequestMeta, ctx: ServerContext): Promise<Result> {
    const caller = endCallerOf(ctx);
    const direct = (): Promise<Result> => this.#pool.list(kind, _meta, ctx, caller);
    return this.#route(caller, ctx, direct, async (requester) => {
      // Several requests may wait for one fetch, so the cancellation of the first must not end it.
      const { signal } = new AbortController();
      const result = await this.#run({ kind: 'list', list: kind, _meta }, { ...requester, signal });
      // Cache nothing, since the caller's next call may change the list without passing through this instance.
      return { ...result, ttlMs: 0 };
    });
  }

  send(relay: Relay<ServerContext>): Promise<Result> {
    const { request, ctx, caller, headers } = relay;
    return this.#route(
      caller,
      ctx,
      () => this.#pool.send(relay),
      (requester) => {
        // The answer to a question goes to the process that has asked it, even if that has been replaced since.
        const isAnswer = this.#isRetired && request.params?.requestState !== undefined;
        if (isAnswer && this.#pool.callersWithState().includes(requester.caller.id))
          return this.#pool.send({ ...relay, caller: requester.caller });
        return this.#run({ kind: 'send', request, headers }, requester);
      },
    );
  }

  watch(uri: string, caller: Caller, ctx: ServerContext): Promise<() => void> {
    const direct = (): Promise<() => void> => this.#pool.watch(uri, caller);
    const onupdate = (): void => this.#events.onchange({ kind: 'resource_updated', uri, callerId: caller.id });
    return this.#route(caller, ctx, direct, (requester) =>
      this.#watches.add(JSON.stringify([instanceOf(ctx).id, caller.id, uri]), {
        subscribe: (signal, onsubscribed) =>
          this.#run({ kind: 'watch', uri, poolId: this.#pool.id }, { ...requester, signal, onsubscribed, onupdate }),
        onrestored: onupdate,
        isWanted: () => !this.#isRetired && !holdersOf(instanceOf(ctx)).isClosed,
      }),
    );
  }

  rootsChanged(ctx: ServerContext): void {
    const caller = endCallerOf(ctx);
    const direct = async (): Promise<unknown> => this.#pool.rootsChanged(ctx, caller);
    this.#route(caller, ctx, direct, (requester) => this.#run({ kind: 'roots' }, requester)).catch(() => undefined);
  }

  /** Leaves out the callers with a lease, who are told of a loss through their record in the backend. */
  callersWithState(): string[] {
    return this.#pool.callersWithState().filter((id) => !this.#ownHolders.some(({ leases }) => leases.get(id)));
  }

  publish(event: ServerEvent): void {
    for (const { options } of this.#ownHolders) if (options.instance.hasFactory) options.instance.publish(event);
  }

  handOver(tellCallers: boolean): void {
    for (const [instance, holder] of this.#holders) {
      const holders = holdersOf(instance);
      if (holder.options.pool === this.#pool) holders.remove(holder, !tellCallers);
      else if (!holder.isRetired) holders.release(holder, !tellCallers);
    }
    this.#isRetired = true;
  }

  async stop(): Promise<unknown> {
    return this.isKept || this.#pool.stop();
  }

  close(): Promise<unknown> {
    this.#isRetired = true;
    this.#watches.endAll();
    for (const holder of this.#ownHolders) holdersOf(holder.options.instance).remove(holder, false);
    return this.#pool.close();
  }

  get #ownHolders(): Holder[] {
    return [...this.#holders.values()].filter(({ options }) => options.pool === this.#pool);
  }

  #serverIdOf(callerId: string | undefined): string | undefined {
    return this.#ownHolders.map((holder) => holder.tokenCallerOf(callerId)).find(Boolean) ?? callerId;
  }

  /** Whether the connection can only be in this gateway's pool. A socket stays with one gateway for its whole life. */
  #isDirect(caller: Caller, ctx: ServerContext): boolean {
    if (this.#pool.isShared || (caller.isSession && !ctx.sessionId)) return true;
    const { peers, hasFactory } = instanceOf(ctx);
    return !peers && !hasFactory;
  }

  /** Runs `direct` if the connection can only be in this gateway's pool, and otherwise `held`. */
  #route<T>(caller: Caller, ctx: ServerContext, direct: () => Promise<T>, held: ViaHolder<T>): Promise<T> {
    return this.#isDirect(caller, ctx) ? direct() : this.#routeToHolder(caller, ctx, direct, held);
  }

  /** Runs `held`, or `direct` if the upstream turns out to be a URL whose connection is shared. */
  async #routeToHolder<T>(
    caller: Caller,
    ctx: ServerContext,
    direct: () => Promise<T>,
    held: ViaHolder<T>,
  ): Promise<T> {
    const instance = instanceOf(ctx);
    const { signal } = ctx.mcpReq;
    if (!isCommand(this.#entry) && !this.#pool.client && !holdersOf(instance).find(await this.#identify(instance))) {
      if (!signal.aborted) await this.#pool.start(caller);
      if (this.#pool.isShared || signal.aborted) return direct();
    }
    const requester = { ctx, caller: await withoutToken(caller, ctx), owner: ownerOf(ctx.http?.authInfo), signal };
    if (requester.caller !== caller) {
      const holder = await this.holderFor(requester).catch(() => undefined);
      holder?.noteTokenCaller(requester.caller.id, caller.id, requester.owner);
    }
    return held(requester);
  }

  #run(operation: Operation, requester: Requester<ServerContext>): Promise<Result> {
    return runAtHolder(() => this.holderFor(requester), operation, requester);
  }

  /** The holder of this upstream on a request's instance. If there is none, this gateway's pool gets one. */
  async holderFor(requester: Requester<ServerContext>): Promise<Holder> {
    const instance = instanceOf(requester.ctx);
    const upstream = await this.#identify(instance);
    const holders = holdersOf(instance);
    const site = this.#site;
    if (this.#isRetired) {
      const successor = site.current?.upstream;
      if (successor instanceof EntryUpstream && successor !== this) return successor.holderFor(requester);
      throw new ToolError(`The upstream server "${site.name}" was closed or replaced. This request has not run.`);
    }
    if (holders.isClosed) throw connectionClosed();
    let holder = holders.find(upstream);
    if (holder && holder.options.site !== site && !instance.hasFactory)
      throw new Error('another upstream of this server has the same name. Give one of them another "name"');
    if (!holder) {
      const store = storeOf(requester.ctx);
      holder = new Holder({ site, pool: this.#pool, events: this.#events, instance, store, upstream });
      holders.add(holder, requester.owner);
    }
    this.#holders.set(instance, holder);
    return holder;
  }

  async #identify(instance: InstanceHandle): Promise<UpstreamIdentity> {
    const identity = this.#identities.get(instance) ?? (await identifyUpstream(this.#site, this.#entry, instance));
    // Keep the first if several requests compute it at once, since a token may have changed between them.
    if (!this.#identities.has(instance)) this.#identities.set(instance, identity);
    return this.#identities.get(instance) as UpstreamIdentity;
  }
}
