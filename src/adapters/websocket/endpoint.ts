import type { IncomingMessage } from 'node:http';
import { type WebSocket, WebSocketServer } from 'ws';
import type { Backend } from '../../backend/backend.js';
import { type AuthInfo, ownerOf } from '../../protocol/auth-info.js';
import { toError } from '../../protocol/errors.js';
import type { AuthSetting } from '../../server/auth/gate/authenticator.js';
import { createGate, type Gate } from '../../server/auth/gate/gate.js';
import { connectSource } from '../../server/connect-source.js';
import { TransportConnection } from '../../server/connections/transport-connection.js';
import { DEFAULT_MAX_REQUEST_BODY_SIZE } from '../../server/http/body.js';
import { Guard, type GuardOptions } from '../../server/http/guard.js';
import { refuse } from '../../server/http/status.js';
import { DRAIN_MS, ServerInstance } from '../../server/instance.js';
import type { CloseOptions, ServingOptions } from '../../server/options.js';
import { errorForCaller } from '../../server/request/failure.js';
import type { ServerEvent, ServerEventBus } from '../../server/runtime/events.js';
import { invalidRequest, shuttingDown, unavailable } from '../../server/runtime/refusal.js';
import type { ServerSource } from '../../server/source.js';
import { detached } from '../../util/detached.js';
import { Quota } from '../../util/share.js';
import { NodeRequest } from '../node/request-response.js';
import { POLICY_VIOLATION, SocketTransport } from './socket-transport.js';
import { responseOn } from './upgrade.js';

export interface WebSocketOptions extends ServingOptions, GuardOptions {
  /** As for `createMcpHandler`. The token comes with the opening request, and the socket closes when it expires. */
  auth?: AuthSetting | false;
  /** The largest message. A larger one closes its socket with code 1009. */
  maxRequestBodySize?: number;
  /** The time between pings. A peer that is silent from one to the next is dropped. 0 turns that off. */
  keepAliveMs?: number;
  backend?: Backend;
  /** A handler's `bus`, so that its `notify` reaches these clients too. */
  bus?: ServerEventBus;
}

const SUBPROTOCOL = 'mcp';
const KEEP_ALIVE_MS = 30_000;

/** Admits WebSockets and connects each to the server. */
export class WebSocketEndpoint {
  readonly gate: Gate | undefined;
  readonly guard: Guard;
  readonly #instance: ServerInstance;
  readonly #sockets: WebSocketServer;
  readonly #connections = new Map<SocketTransport, TransportConnection>();
  readonly #quota = new Quota();
  readonly #pinger: ReturnType<typeof setInterval> | undefined;
  #closing = false;

  constructor(source: ServerSource, options: WebSocketOptions) {
    const { auth, bus, keepAliveMs = KEEP_ALIVE_MS, maxRequestBodySize = DEFAULT_MAX_REQUEST_BODY_SIZE } = options;
    this.#instance = new ServerInstance(source, options, bus && deduplicated(bus));
    this.guard = new Guard(options);
    this.gate = auth ? createGate(auth, this.#instance) : undefined;
    this.#sockets = new WebSocketServer({
      noServer: true,
      clientTracking: false,
      maxPayload: maxRequestBodySize,
      handleProtocols: () => SUBPROTOCOL,
    });
    if (keepAliveMs > 0) this.#pinger = detached(() => setInterval(() => this.#ping(), keepAliveMs).unref());
  }

  /** Checks and authenticates an upgrade request, and accepts it or sends an HTTP error. Never rejects. */
  async upgrade(req: IncomingMessage, head: Buffer): Promise<void> {
    const request = new NodeRequest(req);
    try {
      this.guard.check(request);
      await this.#instance.joining;
      const authInfo = await this.gate?.authenticate(request);
      const offered = request.header('sec-websocket-protocol')?.split(',');
      if (offered && !offered.some((name) => name.trim() === SUBPROTOCOL)) {
        throw invalidRequest(400, `Offer the subprotocol "${SUBPROTOCOL}"`);
      }
      if (this.#closing) throw shuttingDown();
      const { max } = this.#instance.listeners;
      if (!this.#quota.allows(ownerOf(authInfo), max)) {
        throw unavailable(`This caller can have no more of the server's ${max} sockets (maxSubscriptions)`);
      }
      this.#sockets.handleUpgrade(req, req.socket, head, (ws) => this.#accept(ws, req, request, authInfo));
    } catch (thrown) {
      const error = toError(thrown);
      const source = { server: this.#instance.server, origin: { runtime: this.#instance, remote: true } };
      refuse(responseOn(req), error, undefined, errorForCaller(source, error));
    }
  }

  async close({ drainMs = DRAIN_MS }: CloseOptions = {}): Promise<void> {
    this.#closing = true;
    clearInterval(this.#pinger);
    const connections = [...this.#connections.values()];
    for (const connection of connections) connection.refusesNewCalls = true;
    await this.#instance.close(() => TransportConnection.shutDownAll(this.#instance, connections, { drainMs }));
    this.gate?.close();
  }

  #accept(ws: WebSocket, req: IncomingMessage, request: NodeRequest, authInfo: AuthInfo | undefined): void {
    const http = { webRequest: (): Request => request.webRequest() };
    const transport = new SocketTransport(ws, req.socket, { authInfo, origin: { http } });
    const { server, source, report } = this.#instance;
    const about = server ? {} : { authInfo, requestInfo: request.webRequest() };
    const connection = connectSource(source, transport, this.#instance, about);
    this.#connections.set(transport, connection);
    const release = this.#quota.take(ownerOf(authInfo));
    const revoke = (): void => void transport.close(POLICY_VIOLATION, 'Access has been revoked');
    const unwatch = authInfo && this.gate?.watch(request, authInfo, revoke);
    transport.onclose = () => {
      unwatch?.();
      release();
      this.#connections.delete(transport);
    };
    connection.start(report).catch(report);
  }

  #ping(): void {
    for (const transport of this.#connections.keys()) transport.ping();
  }
}

/** Wraps a bus to drop duplicates: a server that is also behind the HTTP handler publishes each change twice. */
function deduplicated(bus: ServerEventBus): ServerEventBus {
  const seen = new WeakSet<ServerEvent>();
  let deliver: ServerEventBus['publish'] | undefined;
  const publish = (event: ServerEvent): void => {
    if (seen.has(event)) return;
    seen.add(event);
    // Only for this tick, since a program may publish one object many times.
    queueMicrotask(() => seen.delete(event));
    deliver?.(event);
  };
  return {
    publish,
    subscribe(listener) {
      deliver = listener;
      return bus.subscribe(publish);
    },
  };
}
