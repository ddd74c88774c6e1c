import type { StoredRecord } from '../../backend/backend.js';
import { reportTo } from '../../protocol/protocol.js';
import type { LoggingLevel } from '../../protocol/types.js';
import { ServerConnection } from '../connection.js';
import type { Hub } from '../hub.js';
import type { ResumptionOptions } from './resumable-reply.js';
import type { SessionFacts } from './session-id.js';
import { Streams } from './streams.js';

/** How long subscriptions, the log level and a deletion are remembered after they were last written. */
export const RECORD_LIFETIME_MS = 24 * 3600 * 1000;

const URI_FIELD = 'uri ';

/** The live state of a legacy HTTP session on this instance. What must outlast it is in a record in the store. */
export class Session extends ServerConnection {
  readonly id: string;
  readonly key: string;
  readonly owner: string;
  readonly streams: Streams;
  /** POSTs that are being served. */
  posts = 0;
  /** Runs after a write to the record. */
  onwritten: (() => void) | undefined;
  readonly #issuedAt: number;

  constructor(hub: Hub, id: string, owner: string, facts: SessionFacts, options: ResumptionOptions) {
    // Instances ask one client questions without agreeing on ids, so each starts somewhere else.
    super(hub, (message) => this.streams.send(message), Math.floor(Math.random() * 2 ** 30));
    this.id = id;
    this.key = facts.key;
    this.owner = owner;
    this.handshake = facts.handshake;
    this.streams = new Streams(facts.key, options, (error) => reportTo(hub.options.onerror, error));
    this.#issuedAt = facts.issuedAt;
  }

  override get sessionId(): string {
    return this.id;
  }

  get inUse(): boolean {
    return this.posts > 0 || this.streams.listening;
  }

  /** Changes go only to the instance that has the GET stream. */
  override listen(): void {
    if (this.streams.listening || this.hub.listeners.has(this)) super.listen();
  }

  override async setSubscribed(uri: string, subscribed: boolean): Promise<void> {
    await this.write({ [URI_FIELD + uri]: subscribed ? '1' : undefined });
    await super.setSubscribed(uri, subscribed);
  }

  override async setLogLevel(level: LoggingLevel): Promise<void> {
    await this.write({ logLevel: level });
    await super.setLogLevel(level);
  }

  /** Takes on what the record says. */
  async load(): Promise<StoredRecord> {
    const record = await this.hub.backend.store.read(this.#recordKey);
    const uris = Object.keys(record).filter((field) => field.startsWith(URI_FIELD));
    this.uris = new Set(uris.map((field) => field.slice(URI_FIELD.length)));
    this.logLevel = record.logLevel as LoggingLevel | undefined;
    this.listen();
    return record;
  }

  /**
   * Writes to the record and renews it. False if subscriptions may have been lost: the record's first write
   * settles that, since an earlier record may have expired, or gone with a restart.
   */
  async write(fields: Record<string, string | undefined> = {}): Promise<boolean> {
    const { store } = this.hub.backend;
    const horizon = Math.max(await store.intactSince(), Date.now() - RECORD_LIFETIME_MS);
    const history = this.#issuedAt >= horizon ? 'whole' : 'partial';
    const standing = await store.claim(this.#recordKey, 'history', history, RECORD_LIFETIME_MS);
    await store.write(this.#recordKey, fields, RECORD_LIFETIME_MS);
    if (Object.keys(fields).length > 0) this.onwritten?.();
    return standing === 'whole';
  }

  override close(reason?: Error): void {
    super.close(reason);
    this.streams.closeStandalone();
  }

  get #recordKey(): string {
    return `v1:session:${this.key}`;
  }
}
