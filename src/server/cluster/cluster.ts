import type { JobWorker } from '../../backend/backend.js';
import { reportTo } from '../../protocol/errors.js';
import { parseOwnJson, stringifyJson } from '../../protocol/messages/json.js';
import { detached } from '../../util/detached.js';
import { settlesWithin, sleep } from '../../util/timers.js';
import type { ServerContext } from '../context.js';
import { invocationOf } from '../request/invocation.js';
import { backendOf, persist, refuseForBackend } from '../runtime/backend.js';
import { allChanges, type ServerEvent, type ServerEventBus, URI_TOPIC } from '../runtime/events.js';
import { invalidRequest } from '../runtime/refusal.js';
import type { ClusterLink, ServerRuntime } from '../runtime/runtime.js';
import { type ServerSource, sharedEngine } from '../source.js';
import type { ClusterMessage, Messenger, SessionUpdate } from './messages.js';
import { PeerCalls } from './peer-calls.js';
import { Relay } from './relay.js';

const BROADCAST_TOPIC = 'v1:fleet';
/** How many messages may wait for the end of an outage, and for how long. */
const MAX_UNSENT = 1000;
const UNSENT_FOR_MS = 30_000;
const LAST_WRITES_MS = 1000;
const STREAM_POLLS = 50;
const STREAM_POLL_MS = 200;

/** What the cluster tells this instance's legacy sessions. */
export interface SessionListener {
  /** Calls the listener when the session is deleted on any instance. Returns a function that removes it. */
  onDeletion(id: string, listener: () => void): () => void;
  applyUpdate(id: string, news: SessionUpdate): void;
  /** The backend is back after an outage. */
  recover(): void;
  watchedUris(): string[];
}

/** Exchanges change events, session updates and retries with the other instances that share a backend. */
export class Cluster implements ClusterLink, Messenger {
  readonly instance: string;
  readonly peers: PeerCalls;
  closed = false;
  /** Set once this instance has served a legacy session. */
  sessions: SessionListener | undefined;
  readonly #relay: Relay;
  readonly #runtime: ServerRuntime;
  readonly #source: ServerSource;
  readonly #events: ServerEventBus | undefined;
  readonly #received = new WeakSet<ServerEvent>();
  readonly #cleanups: (() => unknown)[] = [];
  readonly #writes = new Set<Promise<unknown>>();
  #worker: Promise<JobWorker> | undefined;
  #stopped = false;
  #unsent = 0;
  #isResyncPending = false;

  /** `events` gets the changes that other instances announce. */
  constructor(runtime: ServerRuntime, source: ServerSource, events: ServerEventBus | undefined) {
    this.instance = runtime.instanceId;
    this.#runtime = runtime;
    this.#source = source;
    this.#events = events;
    this.#relay = new Relay(runtime, this);
    this.peers = new PeerCalls(this, this.#report);
  }

  get isStopped(): boolean {
    return this.#stopped;
  }

  onSessionEnd(sessionId: string, listener: () => void): () => void {
    return this.sessions?.onDeletion(sessionId, listener) ?? (() => undefined);
  }

  /** Subscribes to the other instances' messages. It resolves even if the backend is down. */
  async join(): Promise<this> {
    const { options } = this.#runtime;
    const { bus } = backendOf(this.#runtime);
    const membership = await options.backend?.join?.({ onerror: this.#report, onrecover: () => this.#recover() });
    const topics = [BROADCAST_TOPIC, topicOfInstance(this.instance)];
    const subscribed = topics.map((topic) => bus.subscribe(topic, this.#receive));
    this.#cleanups.push(...(await Promise.all(subscribed)), () => membership?.leave());
    void this.#workIfNeeded();
    return this;
  }

  forwardRetry(instance: string, retry: ServerContext): Promise<void> {
    return this.#relay.forward(instance, invocationOf(retry));
  }

  work(): void {
    const { jobs } = backendOf(this.#runtime);
    if (!jobs || this.#stopped) return;
    this.#worker ??= detached(() =>
      import('../tasks/worker.js').then(({ startWorker }) => startWorker(this.#source, this.#runtime, jobs)),
    );
  }

  finishBeforeLeaving(write: Promise<unknown>): void {
    const settled: Promise<unknown> = Promise.allSettled([write]).then(() => this.#writes.delete(settled));
    this.#writes.add(settled);
  }

  /** Stops taking queued tasks, as the first step of a shutdown. */
  stop(): void {
    this.#stopped = true;
    void this.#worker?.then((worker) => worker.stop());
  }

  async leave(): Promise<void> {
    this.stop();
    await (await this.#worker)?.close();
    await this.peers.leave();
    if (this.#writes.size > 0) await settlesWithin(Promise.all(this.#writes), LAST_WRITES_MS);
    this.closed = true;
    for (const cleanup of this.#cleanups.splice(0)) await cleanup();
  }

  send(message: ClusterMessage, instance?: string): Promise<boolean> {
    const json = stringifyJson({ ...message, from: this.instance });
    const { bus } = backendOf(this.#runtime);
    return bus.publish(instance ? topicOfInstance(instance) : BROADCAST_TOPIC, json).catch(refuseForBackend);
  }

  post(message: ClusterMessage, instance?: string): Promise<unknown> {
    const deadline = Date.now() + UNSENT_FOR_MS;
    const isWanted = (): boolean => !this.closed && this.#unsent <= MAX_UNSENT && Date.now() < deadline;
    this.#unsent++;
    return persist(() => this.send(message, instance), isWanted)
      .catch(() => undefined)
      .finally(() => this.#unsent--);
  }

  /** Broadcasts a change that happened here. If that fails, the others are later told to assume that all has changed. */
  async announce(event: ServerEvent): Promise<void> {
    if (this.#received.has(event) || event.sessionIds?.length === 0) return;
    try {
      await this.send({ kind: 'event', event: event.sessionIds ? { ...event, sessionsOnly: true } : event });
    } catch {
      if (this.#isResyncPending) return;
      this.#isResyncPending = true;
      const resync = (): Promise<boolean> => this.send({ kind: 'resync' });
      await persist(resync, () => !this.closed).catch(() => undefined);
      this.#isResyncPending = false;
    }
  }

  /** Waits a while for the next events of a legacy call that runs on another instance. Throws if that one is gone. */
  async awaitEvents(instance: string, read: () => Promise<string>): Promise<string> {
    for (let polls = 0; polls < STREAM_POLLS && !this.#stopped; polls++) {
      const isAlive = await this.send({ kind: 'ping' }, instance);
      const events = await read();
      if (events) return events;
      if (!isAlive) throw invalidRequest(410, 'The instance that was serving this call is gone');
      await sleep(STREAM_POLL_MS);
    }
    return '';
  }

  readonly #report = (error: unknown): void => {
    reportTo(this.#runtime.options.onerror ?? sharedEngine(this.#source)?.hooks.onerror, error);
  };

  readonly #receive = (json: string): void => {
    try {
      const message: ClusterMessage & { from: string } = parseOwnJson(json);
      if (message.from === this.instance || message.kind === 'ping') return;
      if (message.kind === 'event') {
        this.#received.add(message.event);
        this.#events?.publish(message.event);
      } else if (message.kind === 'session') this.sessions?.applyUpdate(message.id, message.news);
      else if (message.kind === 'resync') this.#resync();
      else if (message.kind === 'peer') this.peers.receive(message, message.from);
      else this.#relay.receive(message, message.from);
    } catch (error) {
      this.#report(error);
    }
  };

  #recover(): void {
    this.peers.recover();
    this.#resync();
    this.sessions?.recover();
    void this.#workIfNeeded();
  }

  /** Tells every listener that all its lists and resources have changed, since events may have been missed. */
  #resync(): void {
    const { deliver, listeners } = this.#runtime;
    const watched = [...listeners.topics].flatMap((topic) =>
      topic.startsWith(URI_TOPIC) ? topic.slice(URI_TOPIC.length) : [],
    );
    const uris = new Set(watched.concat(this.sessions?.watchedUris() ?? []));
    for (const event of allChanges(uris)) deliver(event);
  }

  /** Starts a worker if the server has task tools or, for a factory, if the job queue has ever been used. */
  async #workIfNeeded(): Promise<void> {
    const server = sharedEngine(this.#source);
    const { jobs } = backendOf(this.#runtime);
    const isNeeded = server ? server.hasTaskTools : await jobs?.wasUsed().catch(() => false);
    if (isNeeded) this.work();
  }
}

function topicOfInstance(instance: string): string {
  return `v1:instance:${instance}`;
}
