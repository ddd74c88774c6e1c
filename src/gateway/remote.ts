import { Client } from '../client/index.js';
import { INVALID_PARAMS, isMethodNotFound, ProtocolError, ToolError, toError } from '../protocol/errors.js';
import { parameterHeaders } from '../protocol/headers.js';
import { methodNotFound, repairResult } from '../protocol/messages/check.js';
import { attachDigits, readStoredDigits, refuseLostDigits } from '../protocol/messages/exact-numbers.js';
import { keepDigits } from '../protocol/messages/json.js';
import type { JSONRPCRequest, RequestMeta, Result, ServerCapabilities, Tool } from '../protocol/types.js';
import type { ItemKind, ListedDefinition, Provider, ServerContext, ServerEvent } from '../server/index.js';
import { ITEM_KINDS, proxySources } from '../server/index.js';
import { randomId } from '../util/bytes.js';
import { orUndefined } from '../util/maybe-promise.js';
import { waitWhile } from '../util/timers.js';
import { isCycle, nextHop } from './cycles.js';
import { ALL_LISTS_CHANGED, type Generation, type MountSite, type WaitFor, waitLimit } from './generation.js';
import { EntryUpstream } from './holding/entry-upstream.js';
import { type FetchedList, ListCache, NO_DEFINITIONS } from './list-cache.js';
import {
  CALLER_META_KEY,
  CALLER_STATE_EXTENSION,
  endCallerOf,
  isKnownByToken,
  newPseudonym,
  SEVERAL_CALLERS,
  subdivide,
  toDirectCaller,
} from './pseudonyms.js';
import { relayedState, toCallerError, withoutExecution, withoutServerInfo } from './translate.js';
import type { UpstreamEntry, UpstreamSource, UpstreamStatus } from './types.js';
import { MountedClient } from './upstream/mounted-client.js';
import {
  type CallerProfile,
  type Relay,
  reported,
  stateLost,
  type Upstream,
  type UpstreamEvents,
} from './upstream/upstream.js';
import { sessionOf, updateFor } from './watches.js';

/** How long a replaced upstream is kept for its calls, which may be waiting for a person. */
const RETIREMENT_MS = 600_000;
const KINDS = /* @__PURE__ */ Object.keys(ITEM_KINDS) as ItemKind[];
/** Kept for the process, since such a program makes a new gateway for every request. */
let hasReportedRestarts = false;

/** One running instance of an upstream in another process, as a provider that caches its lists and relays requests. */
export class RemoteGeneration implements Generation {
  readonly provider: Provider;
  readonly upstream: Upstream;

  /** Identifies this generation in a relayed `requestState`. Set on first need. */
  #id: string | undefined;
  readonly #site: MountSite;
  readonly #waitFor: WaitFor;
  readonly #lists: Record<ItemKind, ListCache>;
  readonly #listeners = new Set<(event: ServerEvent) => void>();
  /** The subscriptions at the upstream, by URI. */
  readonly #watches = new Map<string, Set<{ callerId: string; sessionId: string | undefined }>>();
  #runningCalls = 0;
  /** How many calls were answered with a question and await their retry. */
  #openRounds = 0;
  /** Whether to announce list changes at the next start: callers have lists without it, or from an earlier start. */
  #owesListChange = false;
  #hasReportedCycle = false;
  #latestHttp: ServerContext['http'];

  constructor(site: MountSite, source: UpstreamSource) {
    readStoredDigits();
    this.#site = site;
    this.#waitFor = waitLimit(site);
    this.upstream = upstreamFor(site, source, {
      onstart: (callerId) => {
        if (this.#owesListChange) for (const event of ALL_LISTS_CHANGED) this.#onchange({ ...event, callerId });
        this.#owesListChange = true;
      },
      onchange: (event) => this.#onchange(event),
      onstale: (event) => this.#invalidate(event),
      // Report only the current generation's errors. A replacement's start-up error goes to the caller of `replace`.
      onerror: (error) => site.current === this && site.report(error),
    });
    const cacheOf = (kind: ItemKind): ListCache =>
      new ListCache({
        upstream: this.upstream,
        waitFor: this.#waitFor,
        fetch: (ctx) => this.#fetch(kind, ctx),
        isCycle: (ctx) => this.#isCycle(ctx),
        onlate: (callerId) => this.#announce({ kind: `${ITEM_KINDS[kind].capability}_list_changed`, callerId }),
      });
    this.#lists = Object.fromEntries(KINDS.map((kind) => [kind, cacheOf(kind)])) as Record<ItemKind, ListCache>;
    this.provider = this.#createProvider();
  }

  get capabilities(): ServerCapabilities | undefined {
    return this.upstream.client?.getServerCapabilities();
  }

  status(): UpstreamStatus {
    const { failure: error, client } = this.upstream;
    return error ? { status: 'failed', error } : { status: client ? 'connected' : 'connecting' };
  }

  async start(profile: CallerProfile, ctx?: ServerContext): Promise<void> {
    await this.upstream.start?.(profile, ctx);
  }

  async retire(): Promise<void> {
    const deadline = performance.now() + RETIREMENT_MS;
    const isBusy = (): boolean => this.#runningCalls + this.#openRounds > 0 || this.upstream.isBusy === true;
    await waitWhile(() => isBusy() && performance.now() < deadline);
    await this.upstream.close();
  }

  #createProvider(): Provider {
    const upstream = this.upstream;
    const lacks = (kind: ItemKind): boolean => !!this.capabilities && !this.capabilities[ITEM_KINDS[kind].capability];
    const sources = proxySources({
      isServer: true,
      list: (kind, ctx) => (lacks(kind) ? NO_DEFINITIONS : this.#lists[kind].show(ctx)),
      isPublic: (kind) => lacks(kind) || this.#lists[kind].isPublic,
      lookUp: (kind, ctx, refresh) =>
        lacks(kind) ? NO_DEFINITIONS : this.#lists[kind].lookUp(ctx, refresh, refresh && this.#isOnlyCandidate(kind)),
      latest: (kind, ctx) => ctx && (lacks(kind) ? NO_DEFINITIONS : this.#lists[kind].latest(ctx)),
      // Among equal prefixes, route an unlisted name to an upstream that is still starting, as its list is unknown.
      guessPriority: (kind) => (lacks(kind) ? undefined : Number(!this.capabilities)),
      send: (request, ctx, definition) => this.#relay(request, ctx, definition),
      watch: (uri, ctx) => this.#watch(uri, ctx),
    });
    return {
      ...sources,
      onChange: (listener) => {
        this.#listeners.add(listener);
        return () => void this.#listeners.delete(listener);
      },
      introduce: async (_request, ctx) => {
        await this.#waitFor(this.start(this.#noteProfile(ctx), ctx));
        const { [CALLER_STATE_EXTENSION]: _theirs, ...extensions } = this.capabilities?.extensions ?? {};
        if (!upstream.isShared) extensions[CALLER_STATE_EXTENSION] = {};
        return { instructions: upstream.client?.getInstructions(), extensions };
      },
      handlerFor: (method) =>
        method.startsWith('tasks/')
          ? undefined
          : (request, ctx) => this.#send({ request, ctx, caller: endCallerOf(ctx) }),
      onNotification: ({ method }, ctx) =>
        method === 'notifications/roots/list_changed' && upstream.rootsChanged?.(ctx),
      onFrame: attachDigits,
      release: () => this.#release(),
      close: () => upstream.close(),
    };
  }

  /** Ends the connections. After a POST, only a server that was made for that one request is released. */
  #release(): unknown {
    if (!hasReportedRestarts && this.#latestHttp?.req?.method === 'POST' && this.upstream.callersWithState?.().length) {
      hasReportedRestarts = true;
      this.#site.report('it is restarted for every request, and loses its state. Create the gateway once');
    }
    return this.upstream.stop?.();
  }

  /** Whether no other mount can have the name, so that a call should wait for this one's list. */
  #isOnlyCandidate(kind: ItemKind): boolean {
    const { options, siblings } = this.#site;
    return ITEM_KINDS[kind].field === 'name' && (Boolean(options.prefix) || siblings.length === 1);
  }

  #noteProfile(ctx: ServerContext): CallerProfile {
    const { capabilities, masked, isSession } = endCallerOf(ctx);
    this.#site.profile = { capabilities, masked, isSession };
    return this.#site.profile;
  }

  /** Fetches one list from the upstream. Undefined if that fails. */
  async #fetch(kind: ItemKind, ctx: ServerContext): Promise<FetchedList | undefined> {
    if (this.#isCycle(ctx)) return { items: NO_DEFINITIONS };
    this.#noteProfile(ctx);
    try {
      const result = await this.upstream.list(kind, nextHop(ctx.mcpReq._meta, this.#site.hopId()), ctx);
      return { ...result, items: (result[kind] as ListedDefinition[]).map(withoutExecution) };
    } catch (error) {
      if (isMethodNotFound(error)) return { items: NO_DEFINITIONS };
      this.#owesListChange = true;
      if (!reported.has(toError(error)) && !ctx.mcpReq.signal.aborted) this.#site.report(error);
      return undefined;
    }
  }

  /** Passes on a request for one item. The upstream's `requestState` is encrypted for the caller on its way out. */
  async #relay(request: JSONRPCRequest, ctx: ServerContext, definition: ListedDefinition | undefined): Promise<Result> {
    const { method } = request;
    const { task: _legacyTask, ...params } = request.params ?? {};
    keepDigits(params, request.params);
    if (method === 'completion/complete' && this.capabilities && !this.capabilities.completions)
      throw methodNotFound(method);
    const purpose = `${this.#site.name} ${method} ${params.name ?? params.uri}`;
    let caller = endCallerOf(ctx);
    // The upstream may have been replaced, and this generation closed, since the item was found.
    const remotes = this.#site.generations.filter((each) => each instanceof RemoteGeneration);
    let generation = remotes.find((each) => each === this.#site.current) ?? this;
    if (params.requestState !== undefined) {
      const state = await relayedState.verify(String(params.requestState), ctx);
      if (state.purpose !== purpose) throw new ProtocolError(INVALID_PARAMS, 'Invalid or expired requestState');
      params.requestState = state.value;
      caller = { ...caller, id: state.callerId ?? caller.id };
      generation = remotes.find((each) => each.#id === state.generation) ?? generation;
      generation.#openRounds = Math.max(0, generation.#openRounds - 1);
    }
    // Send no parameter headers if the schema's header annotations are invalid, as no client would.
    const schema = method === 'tools/call' ? (definition as Tool | undefined)?.inputSchema : undefined;
    const headers = schema && orUndefined(() => parameterHeaders(schema, params.arguments));
    const result = await generation.#send({ request: { method, params }, ctx, caller, headers });
    if (result.resultType !== 'input_required' || result.requestState === undefined) return result;
    generation.#openRounds++;
    // Record the id of a caller that is known only by its token, since a token refresh would change it.
    const callerId = isKnownByToken(caller, ctx) ? caller.id : undefined;
    generation.#id ??= randomId(9);
    const state = { purpose, generation: generation.#id, callerId, value: String(result.requestState) };
    return keepDigits({ ...result, requestState: await relayedState.mint(state, ctx) }, result);
  }

  async #send({ request: { method, params }, ctx, caller, headers }: Relay<ServerContext>): Promise<Result> {
    if (this.#isCycle(ctx)) throw new ToolError(`The upstream server "${this.#site.name}" leads back to this server`);
    refuseLostDigits(params);
    const { untoldCallers, current, name } = this.#site;
    if (untoldCallers.peek(caller.id) && current === this && !ctx.mcpReq.signal.aborted) {
      untoldCallers.delete(caller.id);
      throw stateLost(`The upstream server "${name}" was replaced`, false);
    }
    this.#latestHttp = ctx.http;
    const _meta = { ...(params?._meta as RequestMeta), ...nextHop(ctx.mcpReq._meta, this.#site.hopId()) };
    // Never relay the caller's own value, which could name another caller.
    if (CALLER_META_KEY in _meta) delete _meta[CALLER_META_KEY];
    const isOfSeveral = ctx.mcpReq._meta?.[CALLER_META_KEY] === SEVERAL_CALLERS;
    this.#runningCalls++;
    try {
      if (isOfSeveral && !this.upstream.isShared) await this.#refuseUnlessShared(caller);
      const received = await this.upstream.send({
        request: { method, params: keepDigits({ ...params, _meta }, params) },
        ctx,
        // Any two such calls may be of different users, so neither may get the other's logs or questions.
        caller: isOfSeveral ? subdivide(caller, newPseudonym()) : caller,
        headers,
      });
      const result = repairResult(method, received);
      return ctx.client.era === 'legacy' ? keepDigits(withoutServerInfo(result), result) : result;
    } catch (error) {
      throw toCallerError(this.#site, error, ctx, caller);
    } finally {
      this.#runningCalls--;
    }
  }

  /** Refuses a call whose user is not known. An upstream that has not started yet may turn out to be shared. */
  async #refuseUnlessShared(profile: CallerProfile): Promise<void> {
    await this.start(profile);
    if (this.upstream.isShared) return;
    const advice = 'Restart the gateway in front, or set shared: false on its entry';
    throw new ToolError(`The upstream server "${this.#site.name}" needs to tell callers apart. ${advice}.`);
  }

  async #watch(uri: string, ctx: ServerContext): Promise<() => void> {
    const caller = endCallerOf(ctx);
    const watch = { callerId: caller.id, sessionId: sessionOf(ctx) };
    const unsubscribe = await this.upstream.watch(uri, caller, ctx).catch((error) => {
      throw toCallerError(this.#site, error, ctx, caller);
    });
    this.#watches.set(uri, (this.#watches.get(uri) ?? new Set()).add(watch));
    return () => {
      if (!this.#watches.get(uri)?.delete(watch)) return;
      if (this.#watches.get(uri)?.size === 0) this.#watches.delete(uri);
      unsubscribe();
    };
  }

  /** Whether the request has been relayed to this upstream before. */
  #isCycle(ctx: ServerContext): boolean {
    if (!isCycle(ctx.mcpReq._meta, this.#site.hopId())) return false;
    if (!this.#hasReportedCycle)
      this.#site.report('it leads back to this server, so its requests are not relayed again');
    this.#hasReportedCycle = true;
    return true;
  }

  #onchange(event: ServerEvent): void {
    const { callerId, params } = event;
    if (isCycle(params?._meta, this.#site.hopId())) return;
    if (event.kind !== 'resource_updated') {
      this.#invalidate(event);
      this.#announce({ kind: event.kind, callerId, params: { _meta: nextHop(params?._meta, this.#site.hopId()) } });
      return;
    }
    const watches = [...(this.#watches.get(event.uri) ?? [])].filter(
      (watch) => (callerId ?? watch.callerId) === watch.callerId,
    );
    if (watches.length > 0) this.#announce({ ...updateFor(event.uri, watches), callerId });
  }

  #invalidate(event: ServerEvent): void {
    for (const kind of KINDS) if (event.kind.startsWith(ITEM_KINDS[kind].capability)) this.#lists[kind].invalidate();
  }

  #announce(event: ServerEvent): void {
    if (this.#listeners.size === 0 && event.kind !== 'resource_updated') this.upstream.publish?.(toDirectCaller(event));
    for (const listener of this.#listeners) listener(toDirectCaller(event));
  }
}

function upstreamFor(site: MountSite, source: UpstreamSource, events: UpstreamEvents): Upstream {
  const { name, options } = site;
  const { command, url } = Object(source);
  if (source instanceof Client) return new MountedClient(source, options.shared, events);
  if (command ? typeof command === 'string' : URL.canParse(url)) {
    const entry = source as UpstreamEntry;
    const { shared = entry.shared, maxConnections = entry.maxConnections, ontraffic } = options;
    const withOptions = { ...entry, name, shared, maxConnections, ontraffic: entry.ontraffic ?? ontraffic };
    return new EntryUpstream(site, withOptions, events);
  }
  throw new TypeError(`The upstream "${name}" needs a "command" or a "url", or to be a server or client of mcpwire`);
}
