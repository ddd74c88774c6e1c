import { abortError, type OutgoingRequest, type Route } from '../protocol/connection.js';
import { ProtocolErrorCode } from '../protocol/errors.js';
import { findRevision, hasMethod, NEWEST_LEGACY, type Revision, versionsOf } from '../protocol/revisions.js';
import { connectionClosed, SdkError, SdkErrorCode } from '../protocol/sdk-errors.js';
import type { JSONRPCNotification, JSONRPCRequest, RequestId, Result } from '../protocol/types.js';
import { ResponseCache } from './cache.js';
import { ChangeWatcher } from './changes.js';
import type { Client } from './client.js';
import { withoutEnvelope } from './envelope.js';
import { Link, type LinkOptions } from './link.js';
import { codeOf, negotiate, type Peer } from './negotiate.js';
import type { ClientRequestOptions, ConnectOptions } from './options.js';
import { type Call, follow } from './results.js';
import { Subscriptions } from './subscriptions.js';
import { ToolIndex } from './tools.js';
import { type ClientTransport, statusOf } from './transport.js';

/** A client's dealings with one server, from `connect` to `close`. It outlives the server's own sessions. */
export class Session implements Route {
  readonly link: Link;
  readonly cache: ResponseCache = new ResponseCache(this);
  readonly tools: ToolIndex = new ToolIndex(this);
  readonly subscriptions: Subscriptions = new Subscriptions(this);
  readonly changes: ChangeWatcher = new ChangeWatcher(this);
  peer: Peer | undefined;
  /** Set while a negotiation is under way. Requests wait for it, on their own clocks. */
  ready: Promise<void> | undefined;

  constructor(client: Client, transport: ClientTransport, onclose: (reason: Error) => void) {
    this.link = new Link(client, transport, {
      onnotification: (notification) => this.changes.take(notification),
      onclose: (reason) => {
        this.subscriptions.close();
        this.changes.close();
        onclose(reason);
      },
    });
    transport.ongap = () => this.changes.resync();
    transport.onsessionexpired = () => {
      this.#renew(this.peer, 'handshake').catch((error) => this.link.closed || client.report(error));
    };
  }

  get revision(): Revision {
    return this.peer?.revision ?? NEWEST_LEGACY;
  }

  /** `previous` is what the client knew before, which still holds if the transport resumes a session. */
  async open(options: ConnectOptions, previous: Peer | undefined): Promise<void> {
    const { link } = this;
    const { signal } = options;
    if (signal?.aborted) throw abortError(signal);
    const onabort = (): void => void this.close(abortError(signal as AbortSignal)).catch(() => undefined);
    signal?.addEventListener('abort', onabort);
    try {
      await this.#hold(this.#start(options, previous));
      this.subscriptions.followLists(options);
      await this.subscriptions.opening;
      if (link.closed) throw link.droppedBy ?? connectionClosed();
    } catch (error) {
      throw signal?.aborted ? abortError(signal) : error;
    } finally {
      signal?.removeEventListener('abort', onabort);
    }
  }

  async close(reason: Error): Promise<void> {
    this.link.close(reason);
    await this.link.transport.close();
  }

  /** Sends a request of the application's, whichever era it was written for, and follows it to its final result. */
  request(request: OutgoingRequest, options: ClientRequestOptions): Promise<Result> {
    const special = this.subscriptions.intercept(request, options);
    if (special) return special;
    const { peer } = this;
    const { maxTotalTimeout } = options;
    const deadline = maxTotalTimeout === undefined ? undefined : performance.now() + maxTotalTimeout;
    const call: Call = { session: this, request, options, deadline, rounds: 0 };
    return this.call(request, options).then(
      (result) => follow(call, result),
      async (error) => {
        // The server has been replaced by one that speaks other revisions, and has refused the request unrun.
        if (codeOf(error) !== ProtocolErrorCode.UnsupportedProtocolVersion || peer?.revision.era !== 'modern')
          throw error;
        await this.#renew(peer, 'probe');
        return follow(call, await this.call(request, options));
      },
    );
  }

  /** One request on the wire. */
  call(request: OutgoingRequest, options: LinkOptions): Promise<Result> {
    return this.link.request(request, options, this);
  }

  async notify(notification: JSONRPCNotification, options?: LinkOptions): Promise<void> {
    if (this.ready) await this.ready;
    // A modern server asks for the roots whenever it needs them.
    if (this.revision.era === 'modern' && notification.method === 'notifications/roots/list_changed') return;
    await this.#sendInSession(() => this.link.send(withoutEnvelope(notification), options));
  }

  send(request: JSONRPCRequest, options: LinkOptions): Promise<void> {
    const transmit = (): Promise<void> => {
      if (!this.link.optionsOf(request.id)) return Promise.resolve();
      if (!hasMethod(this.revision, request.method)) throw notInRevision(request.method, this.revision);
      return this.link.transmit(request, options, this.revision);
    };
    const wait = this.ready ?? (options.onacknowledged ? undefined : this.subscriptions.opening);
    return wait ? wait.then(() => this.#sendInSession(transmit)) : this.#sendInSession(transmit);
  }

  cancel(id: RequestId, reason: Error): void {
    if (this.peer) this.link.withdraw(id, reason, this.revision);
  }

  /** A 404 to a session id means that the message was refused unread, so it may go once more, in a new session. */
  #sendInSession(send: () => Promise<void>): Promise<void> {
    const { peer } = this;
    if (this.link.transport.sessionId === undefined || this.revision.era === 'modern') return send();
    return send().catch(async (error) => {
      if (statusOf(error) !== 404) throw error;
      await this.#renew(peer, 'handshake');
      return send();
    });
  }

  async #start(options: ConnectOptions, previous: Peer | undefined): Promise<void> {
    const { link } = this;
    const { transport, client } = link;
    if (client.setUp) await client.setUp;
    transport.setSupportedProtocolVersions?.(versionsOf(client.revisions));
    // Read first: a transport may make up an id of its own as it starts.
    const isResumed = transport.hasPerRequestStream && transport.sessionId !== undefined;
    await transport.start();
    if (isResumed) {
      const known = previous?.revision.era === 'legacy' ? previous : undefined;
      const revision = findRevision(transport.protocolVersion) ?? known?.revision;
      if (revision) transport.setProtocolVersion?.(revision.version);
      this.peer = { ...known, revision: revision ?? NEWEST_LEGACY };
    } else this.peer = await negotiate(link, options);
    if (link.droppedBy) throw link.droppedBy;
    link.established = true;
  }

  /** Negotiates again, once for all who found `stale` to be out of date, and restores what the server has forgotten. */
  async #renew(stale: Peer | undefined, how: 'handshake' | 'probe'): Promise<void> {
    if (this.ready || this.peer !== stale) return this.ready;
    const renewal = async (): Promise<void> => {
      this.peer = await negotiate(this.link, how === 'handshake' ? { prior: { kind: 'legacy' } } : {});
      await this.subscriptions.restore();
      this.changes.resync();
    };
    return this.#hold(renewal());
  }

  #hold(negotiation: Promise<void>): Promise<void> {
    this.ready = negotiation.finally(() => {
      this.ready = undefined;
    });
    return this.ready;
  }
}

function notInRevision(method: string, { version }: Revision): SdkError {
  const message = `${method} is not part of revision ${version}, which this connection speaks`;
  return new SdkError(SdkErrorCode.MethodNotSupportedByProtocolVersion, message, { method, era: version });
}
