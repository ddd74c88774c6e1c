import type { Agent, request as httpRequest, IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import type { Lifetime } from '../lifetime.js';
import { type Decoder, decode, decodersFor } from './content-encoding.js';
import type { HttpRequest, HttpResponse } from './messages.js';

/** How long an idle socket is kept: below the common server limit of 5 seconds. Node lowers it to a server's hint. */
const IDLE_SOCKET_MS = 4000;
/** After this long without a response, check for sockets that the server has closed before reusing one. */
const LULL_MS = 5;

interface Pool {
  agent: Agent;
  /** Its `request` is read for each call, since instrumentation may replace it at any time. */
  http: { request: typeof httpRequest };
}

/** Sends with `node:http`, which takes a third of the CPU time that Node's `fetch` does. */
export class NodeSender {
  readonly #pools = new Map<string, Pool>();
  #lastHeardAt = 0;
  #turn: Promise<void> | undefined;

  send(request: HttpRequest, lifetime: Lifetime): Promise<HttpResponse> {
    const pool = this.#poolFor(request.url.protocol);
    this.#turn ??= this.#nextTurn(pool.agent);
    return this.#turn.then(() => this.#exchange(pool, request, lifetime));
  }

  close(): void {
    for (const { agent } of this.#pools.values()) agent.destroy();
    this.#pools.clear();
  }

  /** Waits one turn of the event loop, so that its requests are sent together and wake the server only once. */
  async #nextTurn(agent: Agent): Promise<void> {
    await immediate();
    if (performance.now() - this.#lastHeardAt > LULL_MS) await dropClosedSockets(agent);
    this.#turn = undefined;
  }

  #exchange(pool: Pool, request: HttpRequest, lifetime: Lifetime): Promise<HttpResponse> {
    return new Promise((resolve, reject) => {
      if (lifetime.endedBy) throw lifetime.endedBy;
      const { url, method, body } = request;
      const { hostname } = url;
      // With a string for a body, Node would write the headers as UTF-8 and not as Latin-1.
      const bytes = body === undefined ? undefined : Buffer.from(body);
      const outgoing = pool.http.request({
        agent: pool.agent,
        protocol: url.protocol,
        hostname: hostname.startsWith('[') ? hostname.slice(1, -1) : hostname,
        port: url.port,
        path: url.pathname + url.search,
        method,
        headers: headersOf(request, bytes),
        joinDuplicateHeaders: true,
      });
      let incoming: IncomingMessage | undefined;
      lifetime.begin((reason) => {
        // Do not destroy a completed request: its socket may already be serving another.
        if (!incoming?.complete) outgoing.destroy(reason);
      });
      outgoing.on('response', (response) => {
        incoming = response;
        this.#lastHeardAt = performance.now();
        try {
          resolve(new NodeResponse(response));
        } catch (error) {
          reject(error);
          response.destroy();
        }
      });
      outgoing.on('error', (error: NodeJS.ErrnoException) => {
        // A reset on a reused socket usually means an idle close. The request may have run, so retry only if safe.
        const wasStale = outgoing.reusedSocket && !incoming && (error.code === 'ECONNRESET' || error.code === 'EPIPE');
        if (wasStale && request.repeatable) resolve(this.#exchange(pool, request, lifetime));
        else reject(error);
      });
      outgoing.on('upgrade', (_response, socket) => {
        socket.destroy();
        reject(new Error('The server switched to another protocol'));
      });
      outgoing.end(bytes);
    });
  }

  #poolFor(protocol: string): Pool {
    let pool = this.#pools.get(protocol);
    if (!pool) {
      const http =
        protocol === 'https:' ? process.getBuiltinModule('node:https') : process.getBuiltinModule('node:http');
      pool = { agent: new http.Agent({ keepAlive: true, timeout: IDLE_SOCKET_MS }), http };
      this.#pools.set(protocol, pool);
    }
    return pool;
  }
}

/** Waits one turn of the event loop. It avoids the global `setImmediate`, which fake timers in tests would stop. */
function immediate(): Promise<void> {
  return process.getBuiltinModule('node:timers/promises').setImmediate();
}

/** Lets the event loop poll once, so that no request is written to a socket that the server has already closed. */
async function dropClosedSockets(agent: Agent): Promise<void> {
  await immediate();
  for (const socket of Object.values(agent.freeSockets).flat()) {
    if (socket && (socket.readableEnded || !socket.writable)) socket.destroy();
  }
}

/** Builds the headers as an object and not an array, since instrumentation spreads them to add its own. */
function headersOf({ url, headers }: HttpRequest, body: Buffer | undefined): Record<string, string> {
  const all: Record<string, string> = { host: url.host, 'user-agent': 'mcpwire', 'accept-encoding': 'gzip' };
  Object.assign(all, headers);
  if (body) all['content-length'] = String(body.length);
  return all;
}

class NodeResponse implements HttpResponse {
  readonly status: number;
  readonly statusText: string;
  readonly #incoming: IncomingMessage;
  readonly #decoders: Decoder[] | undefined;

  constructor(incoming: IncomingMessage) {
    this.status = incoming.statusCode ?? 0;
    this.statusText = incoming.statusMessage ?? '';
    this.#incoming = incoming;
    this.#decoders = decodersFor(incoming.headers['content-encoding']);
  }

  header(name: string): string | undefined {
    return this.#incoming.headers[name]?.toString();
  }

  read(take: (text: string) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#incoming.destroyed) throw this.#incoming.errored ?? new Error('aborted');
      const body = this.#decoders?.reduceRight<Readable>(decode, this.#incoming) ?? this.#incoming;
      body.setEncoding('utf8');
      body.on('error', reject).on('end', resolve);
      let isFirst = true;
      body.on('data', (text: string) => {
        try {
          take(isFirst && text.startsWith('\uFEFF') ? text.slice(1) : text);
          isFirst = false;
        } catch (error) {
          reject(error);
          body.destroy();
        }
      });
    });
  }

  discard(): void {
    if (this.#incoming.complete) this.#incoming.resume();
    else this.#incoming.destroy();
  }
}
