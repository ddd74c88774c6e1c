import { fromUtf8 } from '../protocol/bytes.js';
import { DEFAULT_REQUEST_TIMEOUT_MSEC } from '../protocol/constants.js';
import { refuseUnparsed } from '../protocol/frames.js';
import { LIMITS } from '../protocol/limits.js';
import { connectionClosed, SdkError, SdkErrorCode, SdkHttpError } from '../protocol/sdk-errors.js';
import { TextTransport } from '../protocol/text-transport.js';
import type { JSONRPCMessage } from '../protocol/types.js';
import type { ResponseHead } from './auth/authorizer.js';
import { Endpoint, type HttpOptions } from './http/endpoint.js';
import { settlesWithin } from './lifetime.js';
import type { ClientTransport } from './transport.js';

export interface WebSocketClientTransportOptions extends Pick<HttpOptions, 'authProvider' | 'fetch' | 'maxBufferSize'> {
  /** Sent with the opening request. Like `authProvider`, they need the `ws` package, and a browser cannot send them. */
  headers?: Record<string, string>;
}

const SUBPROTOCOL = 'mcp';
const NORMAL_CLOSURE = 1000;

/** One message in each text frame, under the subprotocol `mcp`. */
export class WebSocketClientTransport extends TextTransport implements ClientTransport {
  readonly remote = true;
  readonly serverKey: string;
  closeReason: Error | undefined;

  /** The same URL over HTTP, which is what tokens are issued for. */
  readonly #endpoint: Endpoint;
  #socket: WebSocket | undefined;

  constructor(url: URL | string, { headers, ...options }: WebSocketClientTransportOptions = {}) {
    super();
    this.#endpoint = new Endpoint(String(url).replace(/^ws/i, 'http'), { ...options, requestInit: { headers } });
    this.serverKey = this.#endpoint.url.href.replace(/^http/, 'ws');
  }

  principalKey(): Promise<string> {
    return this.#endpoint.principalKey();
  }

  /** Completes a login with the query of its callback, or with the code and issuer from it. */
  finishAuth(callback: URLSearchParams | string, iss?: string): Promise<void> {
    return this.#endpoint.finishAuth(callback, iss);
  }

  async start(): Promise<void> {
    const { authorizer, url } = this.#endpoint;
    const history = {};
    this.closeReason = undefined;
    while (!this.#socket) {
      const sent = await authorizer?.headers('GET', url);
      const refusal = await this.#open({ ...this.#endpoint.ownHeaders(), ...sent });
      if (!refusal) return;
      const { status } = refusal;
      const isChallenge = status === 401 || status === 403;
      if (isChallenge && sent && (await authorizer?.recover(refusal, { sent, history }))) continue;
      const code = status === 401 ? SdkErrorCode.ClientHttpAuthentication : SdkErrorCode.ClientHttpFailedToOpenStream;
      throw new SdkHttpError(code, `The server refused the WebSocket with HTTP ${status}`, { status });
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    const socket = this.#socket;
    if (!socket || socket.readyState !== socket.OPEN) throw new SdkError(SdkErrorCode.NotConnected, 'Not connected');
    if (socket.bufferedAmount <= LIMITS.unreadBytes) return socket.send(JSON.stringify(message));
    this.#end(socket, connectionClosed(`The server left more than ${LIMITS.unreadBytes} bytes unread`));
  }

  async close(): Promise<void> {
    this.#endpoint.close();
    if (this.#socket) this.#end(this.#socket);
  }

  /** Resolves with the server's refusal, where the runtime shows it. */
  async #open(headers: Record<string, string>): Promise<ResponseHead | undefined> {
    const { socket, refused } = await this.#createSocket(headers);
    this.#socket = socket;
    socket.binaryType = 'arraybuffer';
    socket.onmessage = ({ data }) => this.#take(typeof data === 'string' ? data : fromUtf8(data));
    let failure = '';
    socket.onerror = (event) => {
      failure = (event as ErrorEvent).message || 'the connection failed';
    };
    const opened = new Promise<undefined>((resolve, reject) => {
      socket.onopen = () => resolve(undefined);
      socket.onclose = ({ code, reason }) => {
        const error = connectionClosed(`The WebSocket closed with code ${code}: ${reason || failure || 'no reason'}`);
        reject(error);
        this.#end(socket, error);
      };
    });
    const outcome = Promise.race([opened, refused]);
    if (!(await settlesWithin(outcome, DEFAULT_REQUEST_TIMEOUT_MSEC))) socket.close();
    const refusal = await outcome;
    if (refusal) {
      this.#socket = undefined;
      socket.close();
    }
    return refusal;
  }

  async #createSocket(headers: Record<string, string>): Promise<{ socket: WebSocket; refused: Promise<ResponseHead> }> {
    const needsHeaders = this.#endpoint.authorizer !== undefined || Object.keys(headers).length > 0;
    if (typeof WebSocket === 'function' && !needsHeaders) {
      return { socket: new WebSocket(this.serverKey, SUBPROTOCOL), refused: new Promise(() => undefined) };
    }
    const { default: NodeWebSocket } = await import('ws').catch((cause) => {
      throw new Error('WebSocketClientTransport needs the package ws here: npm install ws', { cause });
    });
    const socket = new NodeWebSocket(this.serverKey, SUBPROTOCOL, {
      headers,
      maxPayload: this.#endpoint.maxMessageSize,
    });
    const refused = new Promise<ResponseHead>((resolve) => {
      socket.on('unexpected-response', (_request, response) => {
        resolve({ status: response.statusCode ?? 0, header: (name) => response.headers[name]?.toString() });
      });
    });
    return { socket: socket as unknown as WebSocket, refused };
  }

  #take(text: string): void {
    const limit = this.#endpoint.maxMessageSize;
    if (text.length <= limit) this.receive(text);
    else this.receive(refuseUnparsed(`The message is larger than ${limit} bytes (maxBufferSize)`, text, text));
  }

  #end(socket: WebSocket, reason?: Error): void {
    if (this.#socket !== socket) return;
    this.#socket = undefined;
    this.closeReason = reason;
    socket.onmessage = null;
    socket.close(NORMAL_CLOSURE);
    this.onclose?.();
  }
}
