// Routes Node's global HTTP agents through the proxy, for WebSockets, which do not use `fetch`.
import http, { type ClientRequestArgs } from 'node:http';
import https from 'node:https';
import { isIPv6 } from 'node:net';
import type { Duplex } from 'node:stream';
import tls from 'node:tls';
import { toError } from '../../protocol/errors.js';
import { authorizationFor, proxyFor, throughProxy } from './environment.js';

export function tunnelGlobalAgents(): void {
  http.globalAgent = new TunnelAgent('http:');
  https.globalAgent = new TunnelAgent('https:') as http.Agent as https.Agent;
}

class TunnelAgent extends http.Agent {
  readonly protocol: string;
  readonly defaultPort: number;

  constructor(protocol: 'http:' | 'https:') {
    super();
    this.protocol = protocol;
    this.defaultPort = protocol === 'https:' ? 443 : 80;
  }

  override createConnection(
    options: ClientRequestArgs,
    done: (error: Error | null, socket: Duplex) => void,
  ): undefined {
    this.#connect(options).then(
      (socket) => done(null, socket),
      (error) => done(error, undefined as never),
    );
  }

  async #connect(options: ClientRequestArgs): Promise<Duplex> {
    const host = String(options.host);
    const authority = `${isIPv6(host) ? `[${host}]` : host}:${options.port}`;
    const proxy = proxyFor(new URL(`${this.protocol}//${authority}`));
    const socket = proxy ? await openTunnel(proxy, authority) : (super.createConnection(options) as Duplex);
    return this.protocol === 'https:' ? tls.connect({ ...(options as tls.ConnectionOptions), socket }) : socket;
  }
}

function openTunnel(proxy: URL, authority: string): Promise<Duplex> {
  const authorization = authorizationFor(proxy);
  const headers = { host: authority, ...(authorization && { 'proxy-authorization': authorization }) };
  const { request, Agent } = proxy.protocol === 'https:' ? https : http;
  return new Promise((resolve, reject) => {
    const fail = (error: unknown): void => reject(throughProxy(proxy, toError(error)));
    request(proxy.origin, { method: 'CONNECT', path: authority, headers, agent: new Agent() })
      .on('error', fail)
      .on('connect', ({ statusCode }, socket) => {
        if (statusCode === 200) return resolve(socket);
        socket.destroy();
        fail(`The tunnel was refused with HTTP ${statusCode}`);
      })
      .end();
  });
}
