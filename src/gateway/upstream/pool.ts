import type { Client, Implementation, RequestMeta, Result } from '../../client/index.js';
import { connectionClosed } from '../../protocol/sdk-errors.js';
import { type Caller, type ItemKind, ToolError } from '../../server/index.js';
import { randomId } from '../../util/bytes.js';
import { directIdOf, keepsCallerState } from '../pseudonyms.js';
import type { UpstreamEntry } from '../types.js';
import { toDeclare } from './capabilities.js';
import type { UpstreamConnection } from './connection.js';
import { type ConnectionSettings, Supervisor, type SupervisorOptions } from './supervisor.js';
import type { CallContext, CallerProfile, Relay, UpstreamEvents } from './upstream.js';
import { isCommand, MAX_UNTOLD_CALLERS, reported, stateLost } from './upstream.js';

type PoolEvents = Omit<UpstreamEvents, 'onstale'>;

const MAX_PROCESSES = 32;
const MAX_URL_CONNECTIONS = 1000;

/**
 * The connections to the server of an entry. A command, a legacy server or a gateway to one may keep state, so each caller
 * has a connection of its own, and is told if that closes. Another URL, or an entry with `shared`, has one for all.
 */
export class ConnectionPool {
  client: Client | undefined;
  failure: Error | undefined;
  isClosed = false;
  readonly maxConnections: number;
  readonly #entry: UpstreamEntry;
  readonly #events: PoolEvents;
  readonly #supervisorOptions: SupervisorOptions;
  readonly #active = new Map<string, Supervisor>();
  /** The callers whose connection was closed, oldest first. */
  readonly #evicted = new Map<string, Supervisor>();
  readonly #closing = new Set<Promise<unknown>>();
  /** The connection that was opened to learn about the server. The first caller takes it over. */
  #spare: Supervisor | undefined;
  #id: string | undefined;

  constructor(entry: UpstreamEntry, info: Implementation, events: PoolEvents) {
    this.#entry = entry;
    this.#events = events;
    this.maxConnections = entry.maxConnections ?? (isCommand(entry) ? MAX_PROCESSES : MAX_URL_CONNECTIONS);
    if (!(this.maxConnections >= 1)) throw new TypeError('"maxConnections" must be a number of at least 1');
    this.#supervisorOptions = {
      entry,
      info,
      onchange: events.onchange,
      onerror: events.onerror,
      onopen: ({ client, callerId }, isRestart) => {
        const isFirst = !this.client;
        this.client = client;
        this.failure = undefined;
        if (isFirst || isRestart) events.onstart(callerId);
      },
      onlost: (error) => {
        reported.add(error);
        if (error.message !== this.failure?.message) events.onerror(error);
        this.failure = error;
      },
      onclosing: (closing) => {
        this.#closing.add(closing);
        void closing.then(() => this.#closing.delete(closing));
      },
    };
  }

  /** Made on first need, since Workers give no random values at start-up. */
  get id(): string {
    this.#id ??= randomId(9);
    return this.#id;
  }

  get isShared(): boolean {
    const { client } = this;
    return (
      this.#entry.shared ??
      (!isCommand(this.#entry) && client?.getProtocolEra() === 'modern' && !keepsCallerState(client))
    );
  }

  async start(profile: CallerProfile): Promise<void> {
    // Start nothing if the server is already known: a handshake alone does not need another process.
    if (this.client) return;
    if (this.isClosed) throw connectionClosed();
    this.#spare ??= new Supervisor(this.#supervisorOptions, this.#settingsFor(profile, undefined));
    await this.#spare.run(async () => undefined);
  }

  list(kind: ItemKind, _meta: RequestMeta, ctx: CallContext, caller: Caller): Promise<Result> {
    return this.#use(caller, ctx, (connection) => connection.list(kind, _meta, ctx, caller));
  }

  send(relay: Relay): Promise<Result> {
    return this.#use(relay.caller, relay.ctx, async (connection, supervisor) => {
      this.#throwIfStateLost(supervisor, relay, false);
      try {
        return await connection.send(relay, this.isShared && !isCommand(this.#entry));
      } catch (error) {
        this.#throwIfStateLost(supervisor, relay, true);
        throw error;
      }
    });
  }

  watch(uri: string, caller: Caller): Promise<() => void> {
    return this.#use(caller, undefined, (_connection, supervisor) =>
      supervisor.subscriptions.add(uri, () => supervisor.connection?.client),
    );
  }

  callersWithState(): string[] {
    return [...this.#active.values(), ...this.#evicted.values()].flatMap(({ settings, connection, stateLostBy }) =>
      settings.callerId && (connection?.hasServedCalls || stateLostBy) ? settings.callerId : [],
    );
  }

  rootsChanged(ctx: CallContext, caller: Caller): void {
    this.#active.get(this.#keyOf(caller))?.connection?.rootsChanged(ctx, caller);
  }

  /** Closes a caller's connections that may have state, with no notice. Without `evenIfBusy`, only the idle ones. */
  discard(callerId: string, evenIfBusy: boolean): void {
    for (const supervisor of [...this.#active.values(), ...this.#evicted.values()]) {
      const { settings, connection, runningRequests } = supervisor;
      if (settings.callerId !== callerId || (runningRequests > 0 && !evenIfBusy)) continue;
      if (connection?.hasServedCalls) supervisor.stop(connectionClosed());
      supervisor.stateLostBy = undefined;
    }
  }

  stop(): Promise<unknown> {
    const reason = connectionClosed('The gateway has stopped it');
    this.#spare?.stop(reason);
    for (const [key, supervisor] of this.#active) this.#evict(key, supervisor, reason);
    return Promise.all(this.#closing);
  }

  close(): Promise<unknown> {
    this.isClosed = true;
    const stopped = this.stop();
    for (const key of this.#evicted.keys()) this.#remove(key);
    return stopped;
  }

  async #use<T>(
    caller: Caller,
    ctx: CallContext | undefined,
    work: (connection: UpstreamConnection, supervisor: Supervisor) => Promise<T>,
  ): Promise<T> {
    // Connect first, since whether callers share a connection depends on the server's revision.
    if (!this.client && !ctx?.mcpReq.signal.aborted) await this.start(caller);
    // Start no process for a host that has left: it would keep this process alive.
    if (this.isClosed || ctx?.mcpReq.signal.aborted) throw connectionClosed();
    const key = this.#keyOf(caller);
    const supervisor = this.#active.get(key) ?? this.#activate(key, caller);
    this.#addCapabilities(supervisor, caller);
    return supervisor.run((connection) =>
      // Pick the connection again if the key changed: a server that has restarted may speak another revision.
      this.#keyOf(caller) === key ? work(connection, supervisor) : this.#use(caller, ctx, work),
    );
  }

  /** A caller's pool key. A child that exposes exceptions gets a separate one, so it never serves a remote client. */
  #keyOf({ id, masked }: Caller): string {
    const key = this.isShared ? 'shared' : id;
    return masked || !isCommand(this.#entry) ? key : `${key} unmasked`;
  }

  #settingsFor(profile: CallerProfile, callerId: string | undefined): ConnectionSettings {
    const { isShared } = this;
    const masked = profile.masked || !isCommand(this.#entry);
    return { callerId: isShared ? undefined : callerId, capabilities: toDeclare(profile, isShared), masked };
  }

  #activate(key: string, caller: Caller): Supervisor {
    const active = [...this.#active];
    const free = this.maxConnections - active.length;
    const directId = directIdOf(caller.id);
    const own = caller.credential
      ? active.filter(([, { settings }]) => directIdOf(settings.callerId ?? '') === directId)
      : [];
    // A user can make up any number of pseudonyms, so it gets another connection only while more are free than it has.
    const isOverShare = directId !== caller.id && own.length >= Math.max(1, free);
    if (isOverShare || free <= 0) this.#evictIdlest(isOverShare ? own : active);
    const supervisor = this.#evicted.get(key) ?? this.#assign(key, caller);
    this.#evicted.delete(key);
    this.#active.set(key, supervisor);
    return supervisor;
  }

  /** Gives a new caller the spare connection, or else a new one. */
  #assign(key: string, caller: Caller): Supervisor {
    const settings = this.#settingsFor(caller, caller.id);
    const supervisor = this.#spare ?? new Supervisor(this.#supervisorOptions, settings);
    this.#spare = undefined;
    supervisor.configure(settings);
    if (caller.isSession && !this.isShared) supervisor.removeEndListener = caller.onSessionEnd(() => this.#remove(key));
    return supervisor;
  }

  /** Adds a caller's capabilities to a connection that has served no call. A legacy server restarts to get them. */
  #addCapabilities(supervisor: Supervisor, caller: Caller): void {
    const { connection, settings, runningRequests } = supervisor;
    if (connection?.hasServedCalls || runningRequests > 0) return;
    const capabilities = { ...settings.capabilities };
    for (const [name, value] of Object.entries(toDeclare(caller, this.isShared))) Object(capabilities)[name] ??= value;
    supervisor.configure({ ...settings, capabilities });
  }

  /** Tells a caller, once, that the state which the server kept for it is lost. With `wasSent`, its request may have run. */
  #throwIfStateLost(supervisor: Supervisor, { ctx, caller }: Relay, wasSent: boolean): void {
    const cause = supervisor.stateLostBy;
    // Keep the notice for the next request if this one was cancelled, since its error would reach nobody.
    if (!cause || ctx.mcpReq.signal.aborted) return;
    supervisor.stateLostBy = undefined;
    const server = `upstream server "${this.#entry.name}"`;
    const what = wasSent ? `The ${server} failed` : `The connection to the ${server} was closed`;
    const why = cause instanceof ToolError || !caller.masked ? `: ${cause.message}` : '';
    throw stateLost(what + why, wasSent, cause);
  }

  /** Closes one idle connection: first those that have served only lists, and last those with subscriptions. */
  #evictIdlest(candidates: [string, Supervisor][]): void {
    const cost = ({ connection, subscriptions }: Supervisor): number =>
      subscriptions.size > 0 ? 2 : Number(connection?.hasServedCalls === true);
    const [idlest] = candidates
      .filter(([, supervisor]) => supervisor.runningRequests === 0)
      .sort(([, a], [, b]) => cost(a) - cost(b) || a.lastUsedAt - b.lastUsedAt);
    const limit = `${candidates.length} connections to the upstream server`;
    if (!idlest) throw new ToolError(`All ${limit} are busy (maxConnections). Try again.`);
    const reason = new ToolError(`It was idle, and all ${limit} were taken (maxConnections)`);
    this.#evict(...idlest, reason);
    if (idlest[1].stateLostBy === reason) this.#events.onerror(`closed a caller's connection. ${reason.message}`);
  }

  #evict(key: string, supervisor: Supervisor, reason: Error): void {
    supervisor.stop(reason);
    this.#active.delete(key);
    this.#evicted.set(key, supervisor);
    if (!supervisor.stateLostBy && supervisor.subscriptions.size === 0) this.#remove(key);
    else if (this.#evicted.size > MAX_UNTOLD_CALLERS) this.#remove(this.#evicted.keys().next().value as string);
  }

  #remove(key: string): void {
    const supervisor = this.#active.get(key) ?? this.#evicted.get(key);
    this.#active.delete(key);
    this.#evicted.delete(key);
    supervisor?.removeEndListener?.();
    supervisor?.stop(connectionClosed());
  }
}
