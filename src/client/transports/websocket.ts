import type { Agent, IncomingMessage } from 'node:http';
import type NodeWebSocket from 'ws';
import { LIMITS } from '../../protocol/limits.js';
import { refuseUnparsed } from '../../protocol/messages/frames.js';
import { stringifyMessage } from '../../protocol/messages/serialize.js';
import { connectionClosed, SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import type { NetworkDetails } from '../../protocol/transport/transport.js';
import type { JSONRPCMessage } from '../../protocol/types.js';
import { fromUtf8 } from '../../util/bytes.js';
import { startIdleTimer } from '../../util/timers.js';
import { httpError } from './http/body.js';
import { type ExchangeOptions, type HttpOptions, isChallenge } from './http/endpoint.js';
import type { ResponseStart } from './http/messages.js';
import { RemoteTransport } from './http/remote-transport.js';

export interface WebSocketClientTransportOptions extends Pick<HttpOptions, 'authProvider' | 'fetch' | 'maxBufferSize'> {
  /** Sent with the opening request. Like `authProvider`, they need the `ws` package, and a browser cannot send them. */
  headers?: Record<string, string>;
}

/** The runtime's built-in WebSocket, or one from the `ws` package. */
type Socket = WebSocket & Partial<Pick<NodeWebSocket, 'on' | 'terminate'>>;

const SUBPROTOCOL = 'mcp';
const NORMAL_CLOSURE = 1000;
/** How long to wait for the server's close frame before terminating the socket, which keeps the process alive. */
const CLOSING_MS = 1000;

/**
 * Connects over a WebSocket with the subprotocol `mcp`. Each text frame holds one message.
 * @example
 * await client.connect(new WebSocketClientTransport('wss://example.com/mcp'));
 */
export class WebSocketClientTransport extends RemoteTransport {
  #socket: Socket | undefined;

  constructor(url: URL | string, { headers, ...options }: WebSocketClientTransportOptions = {}) {
    // The endpoint keeps the http(s) form of the URL, since tokens are issued for that.
    super(String(url).replace(/^ws/i, 'http'), { ...options, requestInit: { headers } });
  }

  override get network(): NetworkDetails {
    return { ...super.network, protocol: 'websocket', version: undefined };
  }

  async start(options: ExchangeOptions = {}): Promise<void> {
    if (this.#socket) return;
    const { endpoint } = this;
    const lifetime = endpoint.track(this);
    this.closeReason = undefined;
    for (;;) {
      const sent = await endpoint.authorizer?.headers('GET', endpoint.url);
      const create = await this.#creator({ ...endpoint.ownHeaders(), ...sent });
      if (lifetime.endedBy) throw lifetime.endedBy;
      const refusal = await this.#open(create());
      if (!refusal) return;
      if (isChallenge(refusal) && (await endpoint.recover(refusal, sent, lifetime, options))) continue;
      throw httpError(refusal, '', SdkErrorCode.ClientHttpFailedToOpenStream);
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    const socket = this.#socket;
    if (!socket || socket.readyState !== socket.OPEN) throw new SdkError(SdkErrorCode.NotConnected, 'Not connected');
    if (socket.bufferedAmount <= LIMITS.unreadBytes) return socket.send(stringifyMessage(message));
    this.#end(socket, connectionClosed(`The server left more than ${LIMITS.unreadBytes} bytes unread`));
  }

  async close(): Promise<void> {
    this.endpoint.close();
    if (this.#socket) this.#end(this.#socket);
  }

  async #creator(headers: Record<string, string>): Promise<() => Socket> {
    const { url, authorizer, maxMessageSize: maxPayload } = this.endpoint;
    const address = url.href.replace(/^http/, 'ws');
    const own = (): Socket => new WebSocket(address, SUBPROTOCOL);
    const isOwnEnough = typeof WebSocket === 'function' && !authorizer && Object.keys(headers).length === 0;
    // Use the built-in WebSocket, except on Node, where `ws` is preferred because it can terminate a dead socket.
    if (isOwnEnough && !globalThis.process?.versions?.undici) return own;
    try {
      const ws = await import('ws');
      const agent = customAgent(url);
      return () => new ws.default(address, SUBPROTOCOL, { headers, maxPayload, agent }) as unknown as Socket;
    } catch (cause) {
      if (isOwnEnough) return own;
      throw new Error('WebSocketClientTransport needs the package ws here: npm install ws', { cause });
    }
  }

  /** Waits for the socket to open. Resolves with the HTTP response if the upgrade is refused and `ws` exposes it. */
  #open(socket: Socket): Promise<ResponseStart | undefined> {
    this.#socket = socket;
    socket.binaryType = 'arraybuffer';
    socket.onmessage = ({ data }) => {
      const text = typeof data === 'string' ? data : fromUtf8(data);
      const limit = this.endpoint.maxMessageSize;
      if (text.length <= limit) this.receive(text);
      else this.receive(refuseUnparsed(`The message is larger than ${limit} bytes (maxBufferSize)`, text, text));
    };
    let failure = '';
    socket.onerror = (event) => {
      failure = (event as ErrorEvent).message || 'the connection failed';
    };
    return new Promise((resolve, reject) => {
      socket.onopen = () => resolve(undefined);
      socket.onclose = ({ code, reason }) => {
        const error = connectionClosed(`The WebSocket closed with code ${code}: ${reason || failure || 'no reason'}`);
        reject(error);
        this.#end(socket, error);
      };
      socket.on?.('unexpected-response', (_request: unknown, response: IncomingMessage) => {
        const { statusCode: status = 0, statusMessage: statusText = '', headers } = response;
        resolve({ status, statusText, header: (name) => headers[name]?.toString(), discard: () => undefined });
        this.#socket = undefined;
        socket.close();
      });
    });
  }

  #end(socket: Socket, reason?: Error): void {
    if (this.#socket !== socket) return;
    this.#socket = undefined;
    this.closeReason = reason;
    socket.onmessage = null;
    socket.close(NORMAL_CLOSURE);
    startIdleTimer(() => socket.terminate?.(), CLOSING_MS);
    this.onclose?.();
  }
}

/** Returns the global agent if the application has replaced it, such as for a proxy. `ws` ignores it otherwise. */
function customAgent({ protocol }: URL): Agent | undefined {
  const http = globalThis.process?.getBuiltinModule?.(protocol === 'https:' ? 'node:https' : 'node:http');
  const { globalAgent, Agent: own } = Object(http) as { globalAgent?: Agent; Agent?: unknown };
  return globalAgent?.constructor === own ? undefined : globalAgent;
}
