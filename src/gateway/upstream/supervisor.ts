import { Client, type ClientCapabilities, type Implementation } from '../../client/index.js';
import { toError } from '../../protocol/errors.js';
import { connectionClosed, SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import { Backoff, DEFAULT_RECONNECTION, STEADY_AFTER_MS } from '../../util/backoff.js';
import { detached } from '../../util/detached.js';
import { sleep, startIdleTimer, type Timer } from '../../util/timers.js';
import { keepsCallerState, SEVERAL_CALLERS } from '../pseudonyms.js';
import type { UpstreamEntry } from '../types.js';
import { UpstreamConnection } from './connection.js';
import { dial, loadChildTransport } from './dial.js';
import { Subscriptions } from './subscriptions.js';
import { isCommand, reported, type UpstreamEvents } from './upstream.js';

/** A request waits for a restart that is due within this time, and otherwise fails at once. */
const WORTH_WAITING_MS = 1000;
/** How many times a command that has never started is retried in the background. */
const FIRST_START_RETRIES = 3;

/** What the supervisors of one upstream have in common. */
export interface SupervisorOptions extends Pick<UpstreamEvents, 'onchange' | 'onerror'> {
  entry: UpstreamEntry;
  info: Implementation;
  onopen(connection: UpstreamConnection, isRestart: boolean): void;
  onlost(error: Error): void;
  /** Gets the promise of each connection that is being closed. */
  onclosing(closing: Promise<unknown>): void;
}

export interface ConnectionSettings {
  /** The one caller that the connection serves. Undefined if it is shared, or not yet assigned. */
  callerId: string | undefined;
  capabilities: ClientCapabilities;
  masked: boolean;
}

/** Keeps one connection open: starts it on demand, and restarts it with its subscriptions when it is lost. */
export class Supervisor {
  readonly subscriptions: Subscriptions = new Subscriptions();
  settings: ConnectionSettings;
  connection: UpstreamConnection | undefined;
  runningRequests = 0;
  lastUsedAt = 0;
  /** Why a connection that may have held its caller's state has closed, until the caller has been told. */
  stateLostBy: Error | undefined;
  /** Stops listening for the end of its caller's session. */
  removeEndListener: (() => void) | undefined;
  readonly #options: SupervisorOptions;
  readonly #backoff = new Backoff({ ...DEFAULT_RECONNECTION, maxRetries: Number.POSITIVE_INFINITY });
  #opening: Promise<void> | undefined;
  #failure: { error: Error; retryAt: number } | undefined;
  #restart: Timer | undefined;
  #hasOpened = false;
  #stops = 0;

  constructor(options: SupervisorOptions, settings: ConnectionSettings) {
    this.#options = options;
    this.settings = settings;
  }

  /** Runs `work` once the connection is open. */
  async run<T>(work: (connection: UpstreamConnection) => Promise<T>): Promise<T> {
    const stops = this.#stops;
    this.runningRequests++;
    try {
      if (!this.connection || this.#opening) await this.#whenOpen();
      if (!this.connection) throw connectionClosed();
      return await work(this.connection);
    } catch (error) {
      // Mark the error as reported: a deliberate close needs no report, and a lost connection has had one.
      if (stops !== this.#stops && error instanceof SdkError) reported.add(error);
      throw error;
    } finally {
      this.runningRequests--;
      this.lastUsedAt = performance.now();
    }
  }

  /** Changes the settings of a connection that has served no call. It is reopened if the server must learn them. */
  configure(settings: ConnectionSettings): void {
    const { connection, settings: earlier } = this;
    const knowsCapabilities =
      connection?.isModern || JSON.stringify(earlier.capabilities) === JSON.stringify(settings.capabilities);
    this.settings = settings;
    if (!connection) return;
    if (knowsCapabilities && (earlier.masked || !settings.masked)) connection.callerId = settings.callerId;
    else this.stop(connectionClosed());
  }

  /** Closes the connection and does not restart it. A later request opens another. */
  stop(reason: Error): void {
    const { connection } = this;
    clearTimeout(this.#restart);
    this.#stops++;
    this.connection = undefined;
    this.#opening = undefined;
    if (!connection) return;
    if (connection.callerId && connection.hasServedCalls) {
      // Until its stack is read, an error keeps the objects of its frames alive, such as a factory's whole gateway.
      void reason.stack;
      this.stateLostBy = reason;
    }
    this.#options.onclosing(connection.client.close().catch(this.#options.onerror));
  }

  async #whenOpen(): Promise<void> {
    const waitMs = this.connection ? 0 : (this.#failure?.retryAt ?? 0) - performance.now();
    if (waitMs > WORTH_WAITING_MS) throw this.#failure?.error;
    if (waitMs > 0) {
      const stops = this.#stops;
      await sleep(waitMs + 1);
      // Give up if it was stopped meanwhile: a process started now would keep this one alive.
      if (stops !== this.#stops) throw this.#failure?.error ?? connectionClosed();
    }
    this.#open();
    await this.#opening;
  }

  #open(): void {
    if (this.connection) return;
    const { info, onchange, onerror } = this.#options;
    const client = new Client(info, { capabilities: this.settings.capabilities, logger: { warn: onerror } });
    const connection = new UpstreamConnection(client, onchange);
    connection.callerId = this.settings.callerId;
    client.onerror = onerror;
    client.fallbackNotificationHandler = (notification) => connection.onnotification(notification);
    const startedAt = performance.now();
    const lose = (cause: unknown): void => {
      if (this.connection !== connection) return;
      if (!this.#opening && performance.now() - startedAt > STEADY_AFTER_MS) this.#backoff.reset();
      this.#scheduleRestart(toError(cause));
    };
    this.connection = connection;
    this.#opening = detached(() => this.#connect(connection, lose));
    this.#opening.catch(lose);
  }

  async #connect(connection: UpstreamConnection, lose: (cause: unknown) => void): Promise<void> {
    const { client } = connection;
    const { entry, onopen, onerror } = this.#options;
    await (isCommand(entry) && loadChildTransport());
    if (this.connection !== connection) throw connectionClosed();
    const onhandshake = (): void => {
      // Refuse a second handshake: the client would repeat the request in a new session, without the caller's state.
      if (!connection.callerId || !connection.hasServedCalls) return;
      const error = connectionClosed('The server has ended the session');
      lose(error);
      throw error;
    };
    await dial(client, entry, this.settings.masked, { onhandshake, pseudonym: () => pseudonymFor(connection, entry) });
    const transport: { closeReason?: Error } = Object(client.transport);
    client.onclose = () => lose(transport.closeReason ?? connectionClosed());
    // Over HTTP, the end of the subscription stream is the only sign that a modern server has gone away.
    void client.autoOpenedSubscription?.closed.then((how) => {
      if (how === 'remote' && this.runningRequests === 0) lose(transport.closeReason ?? connectionClosed());
    });
    await this.subscriptions.restore(connection, onerror);
    if (this.connection !== connection) {
      await client.close();
      throw this.#failure?.error ?? connectionClosed();
    }
    const isRestart = this.#failure !== undefined || this.stateLostBy !== undefined;
    this.#opening = undefined;
    this.#failure = undefined;
    this.#hasOpened = true;
    onopen(connection, isRestart);
  }

  #scheduleRestart(error: Error): void {
    this.stop(error);
    this.#options.onlost(error);
    const delay = this.#backoff.next() ?? 0;
    this.#failure = { error, retryAt: performance.now() + delay };
    if (this.#mayRestart(error)) this.#restart = detached(() => startIdleTimer(() => this.#open(), delay));
  }

  /** Whether to restart in the background. A failed login is retried only for a request, as it may open a browser. */
  #mayRestart(error: Error): boolean {
    const { entry } = this.#options;
    if (isCommand(entry)) return this.#hasOpened || this.#backoff.attempts <= FIRST_START_RETRIES;
    return !entry.authProvider || (error instanceof SdkError && error.code !== SdkErrorCode.ClientHttpAuthentication);
  }
}

/** What a connection tells a URL about its caller. Only a gateway, or an entry with `shared: false`, gets a pseudonym. */
function pseudonymFor(connection: UpstreamConnection, entry: UpstreamEntry): string | undefined {
  if (entry.shared || isCommand(entry)) return undefined;
  if (!connection.callerId) return connection.isModern ? SEVERAL_CALLERS : undefined;
  return entry.shared === false || keepsCallerState(connection.client) ? connection.pseudonym : undefined;
}
