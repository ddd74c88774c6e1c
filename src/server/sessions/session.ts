import { BackendError, type RecordChanges, type RecordShare } from '../../backend/backend.js';
import type { AuthInfo } from '../../protocol/auth-info.js';
import { recordSession } from '../../protocol/telemetry/tracing.js';
import type { NetworkDetails } from '../../protocol/transport/transport.js';
import type * as Spec from '../../protocol/types.js';
import { randomId } from '../../util/bytes.js';
import { andThen, type MaybePromise, recover } from '../../util/maybe-promise.js';
import { mapValues } from '../../util/record.js';
import { sleep } from '../../util/timers.js';
import type { Cluster } from '../cluster/cluster.js';
import type { SessionUpdate } from '../cluster/messages.js';
import { ServerConnection } from '../connections/connection.js';
import type { ServerContext } from '../context.js';
import { sessionNotFound } from '../http/pipeline.js';
import type { HttpReply } from '../http/reply.js';
import type { ServerInstance } from '../instance.js';
import type { Respond } from '../request/origin.js';
import { backendOf } from '../runtime/backend.js';
import { Backlog, weigh } from '../runtime/memory.js';
import { invalidRequest, Refusal } from '../runtime/refusal.js';
import { subscriptionsOf } from '../subscriptions/legacy.js';
import { checkWatchCount } from '../subscriptions/subscriber.js';
import type { ResumptionOptions } from './resumable-reply.js';
import { storeResult } from './sent-results.js';
import type { SessionFacts } from './session-id.js';
import { Streams } from './streams.js';

/** How long subscriptions, the log level and a deletion are remembered after they were last written. */
export const RECORD_LIFETIME_MS = 24 * 3600 * 1000;

const URI_FIELD = 'uri ';
/** How long a client may take to reopen a GET stream whose instance has gone. */
const REOPEN_POLLS = 12;
const REOPEN_POLL_MS = 250;

/** Each instance numbers its questions in a range of its own, so it can tell a late answer from a misrouted one. */
const IDS_PER_RANGE = 2 ** 18;

export function subscriptionsLost(): Refusal {
  return sessionNotFound(', or its subscriptions may have been lost');
}

/** What a session needs from the table that holds it. */
export interface SessionHost {
  readonly instance: ServerInstance;
  readonly options: ResumptionOptions;
  readonly questionRange: number;
  onDeletion(id: string, listener: () => void): () => void;
  dropIfIdle(session: Session): void;
}

/** The live state of a legacy HTTP session on this instance. What must outlast it is in a record in the store. */
export class Session extends ServerConnection {
  readonly streams: Streams;
  /** How many of its HTTP requests are being served. */
  posts = 0;
  deleted = false;
  protected override readonly ownsSubscriptions = false;
  readonly #host: SessionHost;
  readonly #cluster: Cluster | undefined;
  readonly #owner: string;
  readonly #issuedAt: number;
  readonly #recordKey: string;
  readonly #share: RecordShare;
  /** The URIs are in the record too, so an idle session with many is dropped when memory is short. */
  readonly #cachedUris = new Backlog(() => this.#host.dropIfIdle(this));
  /** The other instance that has the GET stream, if one has. */
  #streamHolder: string | undefined;
  /** True if the latest `write` found the stored record complete, so that no subscription has been lost. */
  #isIntact = false;
  #streamAuth: AuthInfo | undefined;

  /** Passes an error to `onerror`, except refusals and backend errors. The backend reports its own outages. */
  readonly report = (error: unknown): void => {
    if (!(error instanceof BackendError || error instanceof Refusal)) this.runtime.report(error);
  };

  constructor(host: SessionHost, id: string, owner: string, facts: SessionFacts) {
    const { cluster } = host.instance;
    // Instances ask one client questions without agreeing on ids, so each starts at a random one.
    const firstId = Math.floor((host.questionRange + Math.random() / 4) * IDS_PER_RANGE);
    super(host.instance, (message) => this.#sendOnGetStream(message), firstId, id);
    this.#host = host;
    this.#cluster = cluster;
    this.#recordKey = `v1:session:${facts.key}`;
    this.#owner = owner;
    this.#share = { kind: 'session', owner };
    this.handshake = facts.handshake;
    this.streams = new Streams({ key: facts.key, options: host.options, report: this.report, owner, id, cluster });
    this.#issuedAt = facts.issuedAt;
  }

  override get owner(): string {
    return this.#owner;
  }

  override get sessionId(): string {
    return this.id;
  }

  override get network(): NetworkDetails {
    return { transport: 'tcp', protocol: 'http' };
  }

  /** Records how long a deleted session has lasted. One that is only abandoned has no end that a server could see. */
  recordDuration(): void {
    if (this.runtime.isTraced) recordSession('server', this.peer, Date.now() - this.#issuedAt);
  }

  get inUse(): boolean {
    return this.posts > 0 || this.streams.listening;
  }

  /** Responds on `reply`, and keeps the session in use until that is done. */
  respondOn(reply: HttpReply): Respond {
    this.posts++;
    return (outcome, cause) => andThen(reply.finish(outcome, cause), () => void this.posts--);
  }

  /** Calls the listener when the session is deleted, and not when this object is only evicted from the cache. */
  override onEnd(listener: () => void): () => void {
    if (this.deleted) queueMicrotask(listener);
    return this.#host.onDeletion(this.id, listener);
  }

  /** Listens for changes only if this instance holds the session's GET stream. */
  override listen(): void {
    if (this.streams.listening || this.runtime.listeners.has(this)) super.listen();
  }

  /** Throws a 404 if earlier subscriptions or the GET stream were lost, so that the client restarts. */
  override async checkSubscribable(): Promise<void> {
    if (!(this.#isIntact || (await this.write())) || (await this.#hasLostStream())) throw subscriptionsLost();
  }

  /** Checks updates against the credentials of a GET, unless a subscription on this instance has shown the same. */
  watchFor(makeContext: () => MaybePromise<ServerContext>, authInfo: AuthInfo | undefined): void {
    this.#streamAuth = authInfo;
    subscriptionsOf(this).watchFor(makeContext, authInfo);
  }

  override async setSubscribed(uri: string, subscribed: boolean, authInfo?: AuthInfo): Promise<void> {
    // Updates are now checked against this token, so the client must reopen its stream when that expires.
    const expiresAt = authInfo?.expiresAt;
    if (expiresAt && expiresAt < (this.#streamAuth?.expiresAt ?? Number.POSITIVE_INFINITY))
      this.streams.expireAt(expiresAt);
    const isNew = subscribed && !this.uris.has(uri);
    const isIntact = await this.write({ [URI_FIELD + uri]: subscribed ? '1' : undefined }, authInfo?.scopes);
    if (subscribed && !isIntact) throw subscriptionsLost();
    if (!isNew || !this.#cluster) return;
    // Checks the limit again in the store, since other instances may have added subscriptions meanwhile.
    const fields = Object.keys(await backendOf(this.runtime).store.read(this.#recordKey));
    const count = fields.filter((field) => field.startsWith(URI_FIELD)).length;
    if (count > this.runtime.limits.watchedUris) await this.setSubscribed(uri, false);
    checkWatchCount(this.runtime, count);
  }

  /** Throws if a frame answers a question of another instance, and there is no backend to pass it on. */
  checkAnswers(frame: unknown): void {
    const isMisrouted = ({ id, method }: Partial<Spec.JSONRPCRequest>): boolean =>
      method === undefined && typeof id === 'number' && Math.floor(id / IDS_PER_RANGE) !== this.#host.questionRange;
    if (this.#cluster || ![frame].flat().map(Object).some(isMisrouted)) return;
    const message =
      'This answer reached an instance that did not ask the question. Several instances need a shared backend';
    throw invalidRequest(400, message);
  }

  override async setLogLevel(level: Spec.LoggingLevel): Promise<void> {
    await this.write({ logLevel: level });
  }

  override settle(answer: Spec.JSONRPCResponse): boolean {
    // In a cluster, another instance may have asked the question.
    return super.settle(answer) || this.#forward({ answer }) || this.#cluster !== undefined;
  }

  override progress(progress: Spec.ProgressNotificationParams): boolean {
    return super.progress(progress) || this.#forward({ progress });
  }

  override cancel(id: Spec.RequestId, reason?: string): boolean {
    return super.cancel(id, reason) || this.#forward({ cancelled: reason === undefined ? [id] : [id, reason] });
  }

  /** Applies what another instance reports of this session. */
  applyUpdate({ changes, scopes, resumed, answer, progress, cancelled, message }: SessionUpdate): void {
    if (changes) this.#apply(changes);
    // A subscription with new scopes closes the GET stream, so that the client reopens it with its newer token.
    if (scopes?.some((scope) => !this.#streamAuth?.scopes.includes(scope))) this.streams.closeStandalone();
    if (resumed) void storeResult(resumed);
    if (answer) super.settle(answer);
    if (progress) super.progress(progress);
    if (cancelled) super.cancel(...cancelled);
    if (message) recover(() => this.streams.send(message), this.report);
  }

  /** Whether an instance still listens for this session, and so has stored what a resumed GET stream has missed. */
  async isHeard(): Promise<boolean> {
    if (!this.#streamHolder) return this.runtime.listeners.has(this);
    return Boolean(await this.#cluster?.send({ kind: 'ping' }, this.#streamHolder));
  }

  /** Makes this the instance that has the GET stream. False if subscriptions may have been lost. */
  async claimStream(): Promise<boolean> {
    const { listeners } = this.runtime;
    const cluster = this.#cluster;
    // Takes a place among the listeners first, while a refusal can still be sent.
    if (!listeners.has(this)) listeners.set(this, []);
    this.listen();
    let isIntact = false;
    try {
      isIntact = (await this.write(cluster && { stream: cluster.instance })) || (await this.#acceptsLoss());
      // The session may have been restored here while its record could not be read.
      if (cluster) await this.load();
      return isIntact && !this.deleted;
    } finally {
      if (!isIntact && !this.streams.listening) listeners.remove(this);
    }
  }

  /** Gives the GET stream up, if another instance has claimed it. */
  yieldStream(): void {
    if (!this.#streamHolder) return;
    this.runtime.listeners.remove(this);
    for (const message of this.streams.handOver()) void this.#sendOnGetStream(message);
  }

  /** Reads the subscriptions, the log level and the stream's holder from the record. */
  async load(): Promise<void> {
    const record = await backendOf(this.runtime).store.read(this.#recordKey);
    this.uris.clear();
    this.#apply(record);
  }

  /**
   * Writes to the record and renews it. False if subscriptions may have been lost, because the session is older than
   * its user's last loss of a record or a record's lifetime. The record's first write decides this, in its `history` field.
   */
  async write(fields?: RecordChanges, scopes?: string[]): Promise<boolean> {
    const { store } = backendOf(this.runtime);
    const horizon = Math.max(await store.intactSince(this.#share), Date.now() - RECORD_LIFETIME_MS);
    const history = this.#issuedAt >= horizon ? 'whole' : 'partial';
    const recorded = await store.claim(this.#recordKey, 'history', history, RECORD_LIFETIME_MS, this.#share);
    await store.write(this.#recordKey, fields ?? {}, RECORD_LIFETIME_MS, this.#share);
    if (fields) {
      const changes = mapValues(fields, (value) => (value as string | undefined) ?? null);
      this.#apply(changes);
      // Awaited, so that the others know before the client's next request reaches them.
      await this.#cluster?.send({ kind: 'session', id: this.id, news: { changes, scopes } });
    }
    this.#isIntact = recorded === 'whole';
    return this.#isIntact;
  }

  override close(reason?: Error): void {
    super.close(reason);
    this.#cachedUris.set(0);
    this.streams.closeStandalone();
  }

  /** After subscriptions were lost: false for the first GET, whose 404 tells the client, and true if it retries. */
  async #acceptsLoss(): Promise<boolean> {
    const attempt = randomId();
    const { store } = backendOf(this.runtime);
    const first = await store.claim(this.#recordKey, 'refusedGet', attempt, RECORD_LIFETIME_MS, this.#share);
    if (first !== attempt) await this.write({ history: 'whole' });
    return first !== attempt;
  }

  /** Whether the GET stream was on an instance that has gone, and the client has given up reopening it. */
  async #hasLostStream(): Promise<boolean> {
    for (let polls = 0; polls < REOPEN_POLLS; polls++) {
      if (!this.#streamHolder || (await this.isHeard())) return false;
      await sleep(REOPEN_POLL_MS);
    }
    return true;
  }

  #apply(changes: NonNullable<SessionUpdate['changes']>): void {
    for (const [field, value] of Object.entries(changes)) {
      if (field.startsWith(URI_FIELD)) this.uris[value ? 'add' : 'delete'](field.slice(URI_FIELD.length));
    }
    // The watcher has its own copy of each URI.
    if (!this.closed) this.#cachedUris.set(2 * weigh([...this.uris]) + (this.subscriptions?.bytes ?? 0));
    const { logLevel, deleted, stream } = changes;
    if (logLevel) this.logLevel = logLevel as Spec.LoggingLevel;
    if (deleted) this.deleted = true;
    if (stream) {
      this.#streamHolder = stream === this.#cluster?.instance ? undefined : stream;
      this.yieldStream();
    }
    this.listen();
  }

  #sendOnGetStream(message: Spec.JSONRPCMessage): MaybePromise<void> {
    if (!this.#streamHolder) return this.streams.send(message);
    this.#forward({ message }, this.#streamHolder);
  }

  #forward(news: SessionUpdate, instance?: string): false {
    this.#cluster?.post({ kind: 'session', id: this.id, news }, instance);
    return false;
  }
}
