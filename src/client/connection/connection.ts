import { debugLog } from '../../protocol/debug.js';
import { reportTo, runReported } from '../../protocol/errors.js';
import type { Digits } from '../../protocol/messages/json.js';
import { hasMethod, NEWEST_LEGACY, type Revision } from '../../protocol/revisions.js';
import {
  Connection,
  cancellation,
  type OutgoingRequest,
  ownId,
  type Route,
  Watchdog,
} from '../../protocol/rpc/connection.js';
import { connectionClosed, SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import type { Peer, Traceable } from '../../protocol/telemetry/operation.js';
import { tracedRequest } from '../../protocol/telemetry/traced-request.js';
import { recordSession, traced, tracedSend } from '../../protocol/telemetry/tracing.js';
import type * as Spec from '../../protocol/types.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { ClientRequestOptions } from '../options.js';
import {
  type ClientSendOptions,
  type ClientTransport,
  type HttpSession,
  isSessionLost,
} from '../transports/transport.js';
import type { ClientConfig } from './config.js';
import { withEnvelope, withoutEnvelope } from './envelope.js';
import { RequestSessions, sessionReplaced } from './request-sessions.js';

/** What the negotiation found out about the server. For a resumed session, only the revision is known. */
export interface ServerProfile {
  revision: Revision;
  capabilities?: Spec.ServerCapabilities;
  info?: Spec.Implementation;
  instructions?: string;
  discover?: Spec.DiscoverResult;
}

export interface SendOptions extends ClientRequestOptions {
  /** Called when the request starts to wait for a login. */
  onpause?: () => void;
  /** Called each time that the request is about to be sent, which may be in a new session. It throws to stop that. */
  onsend?: () => void;
  shouldAuthorize?: ClientSendOptions['shouldAuthorize'];
  /** Marks a `subscriptions/listen` request. Its timeout ends with the acknowledgement. */
  onacknowledged?: (filter: Spec.SubscriptionFilter, meta?: Record<string, unknown>) => void;
  /** Gets each notification of the request first. The client sees it only if this calls `deliver`. */
  intercept?: (notification: Spec.JSONRPCNotification, deliver: () => void) => void;
  /** The exact digits of large numbers in the params (`protocol/messages/json.ts`), for each request of the call. */
  digits?: Digits;
}

/** How a connection informs the session that owns it. */
export interface ConnectionEvents {
  /** The server has forgotten the session that was negotiated as `stale`. Resolves when there is a new one. */
  onexpired(stale: ServerProfile | undefined): Promise<void>;
  onclose(): void;
}

/** Keeps a call's signal and deadline but drops its `timeout`, for work whose steps have timeouts of their own. */
export function withoutTimeout(options: SendOptions): SendOptions {
  const { signal, maxTotalTimeout, deadline } = options;
  return { signal, maxTotalTimeout, deadline, timeout: Number.POSITIVE_INFINITY };
}

/** Sends messages over one transport in the negotiated revision, and tracks the requests that await a response. */
export class ClientConnection extends Connection<SendOptions> {
  readonly config: ClientConfig;
  readonly transport: ClientTransport;
  readonly sessions: RequestSessions;
  /** The ids of the pending requests of a negotiation, oldest first. */
  readonly handshakeIds = new Set<Spec.RequestId>();
  readonly debug = debugLog('client');
  server: ServerProfile | undefined;
  /** Set while a negotiation is under way. Requests wait for it, and their timeouts keep running. */
  negotiating: Promise<void> | undefined;
  /** Set while the stream of list changes opens. Requests wait for it, so that no change that they cause is missed. */
  subscribing: Promise<void> | undefined;
  /** Set once negotiation has succeeded. Until then the transport may restart, since some servers exit at a probe. */
  established = false;
  /** Why the transport closed before the connection was established. */
  droppedBy: Error | undefined;
  /** The server accepted both the probe and the handshake, so it may announce each change in both forms. */
  speaksBothEras = false;
  /** Set if renewing the session failed, perhaps after a session id was issued. The next message tries again. */
  needsRenewal = false;
  /** The level of the last `logging/setLevel`. */
  logLevel: Spec.LoggingLevel | undefined;

  readonly #events: ConnectionEvents;
  readonly #openedAt = Date.now();
  /** Set if `openTelemetry` is on. */
  readonly #tracing: { side: 'client'; peer(): Peer } | undefined;
  /** The abort controller of each request's stream, for transports without `endRequest`. */
  readonly #streams = new Map<Spec.RequestId | undefined, AbortController>();
  readonly #route: Route = {
    send: (request, options) => this.#sendWhenReady(request, options),
    cancel: (id, reason) => this.server && this.sendCancellation(id, reason),
  };

  constructor(config: ClientConfig, transport: ClientTransport, events: ConnectionEvents) {
    super();
    this.config = config;
    this.transport = transport;
    this.sessions = new RequestSessions(transport);
    this.#events = events;
    const peer = (): Peer => {
      const { sessionId, network, protocolVersion } = transport;
      return { version: this.server?.revision.version ?? protocolVersion, sessionId, network };
    };
    this.#tracing = config.options.openTelemetry ? { side: 'client', peer } : undefined;
  }

  get revision(): Revision {
    return this.server?.revision ?? NEWEST_LEGACY;
  }

  get isModern(): boolean {
    return this.revision.era === 'modern';
  }

  /** Modern HTTP: requests repeat parts of their body in headers, and ending a request's stream cancels it. */
  get isModernHttp(): boolean {
    return this.isModern && this.transport.hasPerRequestStream === true;
  }

  /** Passes a failure that has no caller to `onerror`, or else to stderr. */
  report(error: unknown): void {
    reportTo(this.config.app.onerror, error);
  }

  /** Runs a callback of the application's, and reports its failure. */
  runCallback(callback: () => unknown): void {
    runReported(this.config.app, callback);
  }

  /** Passes a failure that the client recovers from to `onerror`, if that is set and the connection is open. */
  warn(error: unknown): void {
    if (this.config.app.onerror && !this.closed) this.report(error);
  }

  /** Runs the handler of a message from the server, in a span if `openTelemetry` is on. */
  handle<T>(message: Traceable, run: () => MaybePromise<T>): MaybePromise<T> {
    return this.#tracing ? traced({ ...this.#tracing, role: 'receive', message }, run) : run();
  }

  override request(message: OutgoingRequest, options: SendOptions, route: Route): Promise<Spec.Result> {
    if (!this.#tracing) return super.request(message, options, route);
    return tracedRequest({ ...this.#tracing, message }, route, (carried, way) => super.request(carried, options, way));
  }

  /** Sends one request, and resolves with its result, unchecked. */
  call(request: OutgoingRequest, options: SendOptions): Promise<Spec.Result> {
    return this.request(request, options, this.#route);
  }

  async notify(notification: Spec.JSONRPCNotification, options?: SendOptions): Promise<void> {
    if (this.negotiating) await this.negotiating;
    // Drop this notification for a modern server, which asks for the roots each time that it needs them.
    if (this.isModern && notification.method === 'notifications/roots/list_changed') return;
    await this.#sendInSession(() => this.send(withoutEnvelope(notification), options));
  }

  /** Waits for a negotiation that is under way, within the limits of the call that needs its outcome. */
  async whenNegotiated(options: SendOptions): Promise<void> {
    await this.guard(options, async () => this.negotiating);
  }

  /** Runs work under the limits of a request: it is rejected at an abort, a timeout or a close. */
  guard<T>(options: SendOptions, work: (signal: AbortSignal, watchdog: Watchdog) => Promise<T>): Promise<T> {
    if (this.closedBy) return Promise.reject(this.closedBy);
    return new Promise((resolve, reject) => {
      const controller = new AbortController();
      const cancel = (reason: unknown): void => {
        finish();
        controller.abort(reason);
        reject(reason);
      };
      const watchdog = new Watchdog(options, cancel);
      const finish = (): void => {
        watchdog.stop();
        link.remove();
      };
      const link = this.running.add({ id: Number.NaN, cancel });
      new Promise<T>((begin) => begin(work(controller.signal, watchdog))).finally(finish).then(resolve, cancel);
    });
  }

  /** Runs one step of connecting under the request `timeout`, which is paused during a login. */
  step({ timeout }: SendOptions, work: (options: ClientSendOptions) => Promise<void>): Promise<void> {
    return this.guard({ timeout }, (_signal, watchdog) => work({ pauseTimeout: () => watchdog.pause() }));
  }

  start(options: SendOptions): Promise<void> {
    this.droppedBy = undefined;
    return this.step(options, (pausing) => this.transport.start(pausing));
  }

  /** Sends a request that sets the session up. It does not wait for the negotiation, and is never cancelled. */
  async handshake(request: OutgoingRequest, options: SendOptions, revision: Revision): Promise<Spec.Result> {
    if (this.droppedBy) throw this.droppedBy;
    let id: Spec.RequestId = '';
    const send = (message: Spec.JSONRPCRequest): Promise<void> => {
      id = message.id;
      this.handshakeIds.add(id);
      return this.transmit(message, options, revision);
    };
    try {
      return await this.request(request, options, { send, cancel: () => this.#endStream(id) });
    } finally {
      this.handshakeIds.delete(id);
    }
  }

  /** Writes a request in the form of `revision`. */
  transmit(request: Spec.JSONRPCRequest, options: SendOptions, revision: Revision): Promise<void> {
    const message = revision.envelope
      ? withEnvelope(request, revision, this.config, options, this.logLevel)
      : withoutEnvelope(request);
    options.digits?.attachTo(message.params);
    const { transport } = this;
    const { id } = request;
    if (!this.handshakeIds.has(id)) this.sessions.add(id);
    if (!transport.hasPerRequestStream && !transport.endRequest) return this.send(message, options);
    const stream = transport.endRequest ? undefined : new AbortController();
    if (stream) this.#streams.set(id, stream);
    return this.send(message, {
      headers: options.headers,
      resumptionToken: options.resumptionToken,
      onresumptiontoken: options.onresumptiontoken,
      shouldAuthorize: options.shouldAuthorize,
      requestSignal: stream?.signal,
      onRequestStreamEnd: (cause) => {
        if (!this.optionsOf(id)) return;
        const message = `The reply stream ended with no result${cause ? `: ${cause.message}` : ''}`;
        this.fail(id, new SdkError(SdkErrorCode.ConnectionClosed, message, undefined, { cause }));
      },
      pauseTimeout: () => {
        options.onpause?.();
        return this.pause(id);
      },
    });
  }

  send(message: Spec.JSONRPCMessage, options?: ClientSendOptions): Promise<void> {
    if (!this.#tracing) return this.#write(message, options);
    return Promise.resolve(tracedSend(this.#tracing, message, (carried) => this.#write(carried, options)));
  }

  /** Sends a message that names a request of one session. In another session, its id would name another request. */
  async sendTo(session: HttpSession, message: Spec.JSONRPCMessage): Promise<void> {
    if (!this.sessions.isEarlier(session)) return this.send(message);
    if (this.transport.reachesEarlierSessions) return this.send(message, { earlierSession: session });
    throw sessionReplaced();
  }

  /** Fails the calls that run in a replaced session, if the transport cannot tell their messages from the new one's. */
  failStrandedCalls(): void {
    for (const id of this.sessions.stranded()) this.fail(id, sessionReplaced());
  }

  /** Tells the server that a response is no longer wanted. */
  sendCancellation(id: Spec.RequestId, reason: Error): void {
    const session = this.sessions.of(id);
    this.#endStream(id);
    if (this.isModernHttp && !this.sessions.isEarlier(session)) return;
    this.sendTo(session, cancellation(id, reason)).catch((error) => this.warn(error));
  }

  /** Handles a transport that has closed by itself. */
  drop(reason: Error): void {
    if (this.established) this.close(reason);
    else this.droppedBy = reason;
    for (const id of this.handshakeIds) this.fail(id, reason);
  }

  override settle(response: Spec.JSONRPCResponse): boolean {
    if (this.#streams.size > 0) this.#streams.delete(ownId(response.id));
    this.sessions.delete(ownId(response.id));
    return super.settle(response) || this.#cancelLateTask(response);
  }

  override fail(id: Spec.RequestId, error: Error): boolean {
    this.#endStream(id);
    return super.fail(id, error);
  }

  override close(reason: Error = connectionClosed()): void {
    if (this.closed) return;
    if (this.#tracing && this.established) {
      recordSession('client', this.#tracing.peer(), Date.now() - this.#openedAt, this.transport.closeReason);
    }
    super.close(reason);
    this.#events.onclose();
  }

  #write(message: Spec.JSONRPCMessage, options?: ClientSendOptions): Promise<void> {
    this.debug?.('out', message);
    return this.transport.send(message, options);
  }

  #sendWhenReady(request: Spec.JSONRPCRequest, options: SendOptions): Promise<void> {
    const transmit = (): Promise<void> => {
      if (!this.optionsOf(request.id)) return Promise.resolve();
      if (!hasMethod(this.revision, request.method)) throw notInRevision(request.method, this.revision);
      options.onsend?.();
      const sent = this.transmit(request, this.sessions.withSessionTokens(options), this.revision);
      if (!this.transport.sessionId || this.transport.reachesEarlierSessions) return sent;
      return sent.then(() => this.sessions.markRunning(request.id));
    };
    const wait = this.negotiating ?? (options.onacknowledged ? undefined : this.subscribing);
    // A resumption token names an event of its own session, so it is never sent again in a new one.
    const send = options.resumptionToken ? transmit : (): Promise<void> => this.#sendInSession(transmit);
    return wait ? wait.then(send) : send();
  }

  /** Sends a message. If the session has expired, the server has not processed it, so it is resent in a new session. */
  #sendInSession(send: () => Promise<void>): Promise<void> {
    if (this.transport.sessionId === undefined || this.isModern) return send();
    const { server } = this;
    if (this.needsRenewal) return this.#events.onexpired(server).then(send);
    return send().catch((error) =>
      isSessionLost(error) ? this.#events.onexpired(server).then(send) : Promise.reject(error),
    );
  }

  /** Cancels a task whose handle arrives after its call was cancelled, since no one else knows its id. */
  #cancelLateTask(response: Spec.JSONRPCResponse): boolean {
    const isTask = 'result' in response && response.result.resultType === 'task';
    if (!isTask || !this.wasAbandoned(response.id)) return false;
    const params = { taskId: response.result.taskId };
    this.call({ method: 'tasks/cancel', params }, {}).catch(() => undefined);
    return true;
  }

  #endStream(id: Spec.RequestId): void {
    this.transport.endRequest?.(id);
    this.#streams.get(id)?.abort();
    this.#streams.delete(id);
    this.sessions.delete(id);
  }
}

function notInRevision(method: string, { version }: Revision): SdkError {
  const message = `${method} is not part of revision ${version}, which this connection speaks`;
  return new SdkError(SdkErrorCode.MethodNotSupportedByProtocolVersion, message, { method, era: version });
}
