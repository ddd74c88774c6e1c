import { type AuthInfo, ownerOf } from '../../protocol/auth-info.js';
import type { Revision } from '../../protocol/revisions.js';
import type { RunningCall } from '../../protocol/rpc/connection.js';
import { connectionClosed } from '../../protocol/sdk-errors.js';
import * as translation from '../../protocol/translate.js';
import { detached } from '../../util/detached.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import { startIdleTimer, type Timer } from '../../util/timers.js';
import type { SessionListener } from '../cluster/cluster.js';
import type { SessionUpdate } from '../cluster/messages.js';
import type { ServerContext } from '../context.js';
import type { ServerEngine } from '../engine.js';
import { sessionNotFound } from '../http/pipeline.js';
import type { HttpReply } from '../http/reply.js';
import type { HttpExchange, HttpResponse } from '../http/request-response.js';
import type { ServerInstance } from '../instance.js';
import { forwardProviderChanges } from '../providers/change-feed.js';
import { standaloneContext } from '../request/invocation.js';
import type { RequestOrigin, Respond } from '../request/origin.js';
import { loadTranslation } from '../request/result.js';
import { backendOf, refuseForBackend } from '../runtime/backend.js';
import { allChanges } from '../runtime/events.js';
import { Refusal } from '../runtime/refusal.js';
import { engineFor } from '../source.js';
import { subscriptionsOf } from '../subscriptions/legacy.js';
import type { ResumptionOptions } from './resumable-reply.js';
import { RECORD_LIFETIME_MS, Session, type SessionHost, subscriptionsLost } from './session.js';
import { adoptSessionId, readSessionId, writeSessionId } from './session-id.js';

/** Idle sessions kept beyond those in use. They are only a cache: each can be read from its id again. */
const MAX_IDLE = 1000;
const RENEW_EVERY_MS = RECORD_LIFETIME_MS / 4;

/** A cache of the legacy sessions that this instance has served recently. */
export class Sessions implements SessionHost, SessionListener {
  readonly instance: ServerInstance;
  readonly options: ResumptionOptions;
  /** Each gets the id of a session that is deleted, on any instance, whether or not it is cached here. */
  readonly #deletionListeners = new Set<(id: string) => void>();
  /** This instance's random range of question ids. Ids stay within 31 bits, which some clients need. */
  readonly questionRange: number = 1 + Math.floor(Math.random() * (2 ** 13 - 2));
  readonly #cached = new Map<string, Session>();
  #sweepAt = MAX_IDLE;
  #renewal: Timer | undefined;

  constructor(instance: ServerInstance, options: ResumptionOptions) {
    // A restored session needs this module at once, and the store must exist before the first session is issued.
    loadTranslation.provide(translation);
    backendOf(instance);
    this.instance = instance;
    this.options = options;
    void instance.joining?.then((cluster) => Object.assign(cluster, { sessions: this }));
  }

  /** Responds to a handshake, with a new session id if it succeeded. */
  respondWithId({ connection, authInfo }: RequestOrigin, response: HttpResponse, reply: HttpReply): Respond {
    return async (outcome, cause) => {
      if (connection?.handshake && !cause) {
        const id = await writeSessionId(connection.handshake, ownerOf(authInfo));
        response.commonHeaders = { ...response.commonHeaders, 'mcp-session-id': id };
      }
      return reply.finish(outcome, cause);
    };
  }

  /** Throws 404 for an id that is malformed, deleted or another principal's. */
  find(id: string, auth: AuthInfo | undefined): MaybePromise<Session> {
    const owner = ownerOf(auth);
    const session = this.#cached.get(id);
    return session?.owner === owner ? session : this.#restore(id, owner);
  }

  /** Serves a GET, which opens the session's notification stream or resumes an earlier stream. */
  async listen(exchange: HttpExchange, session: Session, revision: Revision): Promise<void> {
    let stopHearing: (() => void) | undefined;
    let hasGap = false;
    session.posts++;
    try {
      const claim = async (): Promise<void> => {
        hasGap = Boolean(exchange.request.header('last-event-id')) && !(await session.isHeard());
        session.watchFor(() => this.#contextOf(session, exchange), exchange.authInfo);
        if (!(await session.claimStream())) throw subscriptionsLost();
        stopHearing = await this.#hearFactory(session, exchange).catch(() => undefined);
      };
      await session.streams.get(exchange, revision, claim).catch(async (error) => {
        // After a restart the event is unknown because the session is, and only a 404 makes the client start again.
        const isUnknownEvent = error instanceof Refusal && error.status === 400;
        if (isUnknownEvent && !(await session.write())) throw subscriptionsLost();
        refuseForBackend(error);
      });
      // A client that resumes expects to have missed nothing, so it must be told.
      if (hasGap) for (const event of allChanges(session.uris)) session.deliver(event);
      // A later GET may have reached another instance while this one was opening.
      session.yieldStream();
      this.#renewal ??= detached(() => startIdleTimer(() => this.#renew(), RENEW_EVERY_MS));
    } finally {
      session.posts--;
      if (stopHearing) session.streams.onStandaloneEnd(stopHearing);
    }
  }

  async delete(exchange: HttpExchange, session: Session): Promise<void> {
    await session.write({ deleted: '1' });
    session.recordDuration();
    this.#drop(session, 'The session was deleted');
    for (const listener of this.#deletionListeners) listener(session.id);
    session.subscriptions?.end();
    // The subscriptions were made on other instances, or before this session last went idle.
    if (session.uris.size > 0) subscriptionsOf(session).end(await this.#contextOf(session, exchange));
    await session.streams.deleteEvents().catch(session.report);
  }

  onDeletion(id: string, listener: () => void): () => void {
    const ondelete = (deleted: string): unknown => deleted === id && listener();
    this.#deletionListeners.add(ondelete);
    return () => void this.#deletionListeners.delete(ondelete);
  }

  /** Applies what another instance says of a session. */
  applyUpdate(id: string, news: SessionUpdate): void {
    const session = this.#cached.get(id);
    session?.applyUpdate(news);
    if (news.changes?.deleted) for (const listener of this.#deletionListeners) listener(id);
    if (!session?.deleted) return;
    this.#drop(session, 'The session was deleted');
    session.streams.deleteEvents().catch(session.report);
  }

  /** After a backend outage, drops idle sessions and reloads the others, since either side may have lost updates. */
  recover(): void {
    // Even an idle session is reloaded if something waits for its deletion.
    const mayDrop = this.#deletionListeners.size === 0;
    for (const session of this.#cached.values()) {
      if (mayDrop && !session.inUse && !this.instance.listeners.has(session)) this.#drop(session);
      else this.#refresh(session).catch(session.report);
    }
  }

  dropIfIdle(session: Session): void {
    if (!session.inUse && this.#cached.get(session.id) === session) this.#drop(session);
  }

  watchedUris(): string[] {
    return [...this.#cached.values()].flatMap((session) => [...session.uris]);
  }

  *running(): Iterable<RunningCall> {
    for (const session of this.#cached.values()) yield* session.running;
  }

  close(): void {
    clearTimeout(this.#renewal);
    for (const session of this.#cached.values()) {
      this.#drop(session, 'The server was closed');
      // With a backend, the session goes on at another instance.
      if (!this.instance.cluster) session.subscriptions?.end();
    }
  }

  /** Forwards the changes of a factory's providers while a GET stream is open. Returns a function that stops that. */
  async #hearFactory(session: Session, exchange: HttpExchange): Promise<(() => void) | undefined> {
    const { server: shared, hasFactoryProviders } = this.instance;
    // After a restart, a GET may be the first request.
    if (shared || !(hasFactoryProviders || session.uris.size > 0)) return undefined;
    const server = await this.#serverFor(session, exchange);
    const stop = forwardProviderChanges(server.router.added, this.instance);
    return () => {
      stop();
      server.clients.closeIfUnused();
    };
  }

  /** A context for what the server does on behalf of a GET or a DELETE, which carry no message. */
  async #contextOf(connection: Session, exchange: HttpExchange): Promise<ServerContext> {
    const { request, authInfo } = exchange;
    const http = { webRequest: (): Request => request.webRequest() };
    const origin = { runtime: this.instance, connection, authInfo, remote: true, http };
    const message = { jsonrpc: '2.0', id: '', method: 'resources/subscribe' } as const;
    return standaloneContext(await this.#serverFor(connection, exchange), message, origin);
  }

  async #serverFor(session: Session, { request, authInfo }: HttpExchange): Promise<ServerEngine> {
    const { server, source } = this.instance;
    try {
      return server ?? (await engineFor(source, { era: 'legacy', authInfo, requestInfo: request.webRequest() }));
    } catch (error) {
      session.report(error);
      throw error;
    }
  }

  async #restore(id: string, owner: string): Promise<Session> {
    const facts = await readSessionId(id, owner);
    if (!facts) {
      const adopted = this.instance.loginChallenge && (await adoptSessionId(id, owner));
      if (!adopted) throw sessionNotFound();
      return this.#cached.get(adopted) ?? this.#restore(adopted, owner);
    }
    const session = new Session(this, id, owner, facts);
    // While the store is down, the id says enough to serve a call.
    await session.load().catch(session.report);
    if (session.deleted) throw sessionNotFound();
    // Another request of this session may have been quicker.
    const known = this.#cached.get(id);
    if (known) return known;
    if (this.#cached.size >= this.#sweepAt) this.#sweep();
    this.#cached.set(id, session);
    return session;
  }

  async #refresh(session: Session): Promise<void> {
    // The client comes back for its stream, gets a 404, and starts again.
    if (session.streams.listening && !(await session.write())) session.streams.closeStandalone();
    await session.load();
    if (session.deleted) this.applyUpdate(session.id, { changes: { deleted: '1' } });
  }

  /** Drops the older half of the idle sessions. */
  #sweep(): void {
    const idle = [...this.#cached.values()].filter((session) => !session.inUse);
    for (const session of idle.slice(0, -MAX_IDLE / 2)) this.#drop(session);
    this.#sweepAt = this.#cached.size + MAX_IDLE / 2;
  }

  #drop(session: Session, why = 'The session went idle'): void {
    this.#cached.delete(session.id);
    session.close(connectionClosed(why));
  }

  /** Renews the records of sessions whose GET stream is open, so that they do not expire. */
  #renew(): void {
    const listening = [...this.#cached.values()].filter((session) => session.streams.listening);
    for (const session of listening) session.write().catch(session.report);
    this.#renewal = listening.length > 0 ? startIdleTimer(() => this.#renew(), RENEW_EVERY_MS) : undefined;
  }
}
