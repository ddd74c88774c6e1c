import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { Client, type ClientOptions } from 'mcpwire/client';
import { StdioClientTransport } from 'mcpwire/client/stdio';
import { onTestFinished, vi } from 'vitest';

export const INFO = { name: 'test', version: '1.0.0' };
export const QUICK = { reconnectionOptions: { initialReconnectionDelay: 10, maxRetries: 3 } };

export function newClient(options?: ClientOptions): Client {
  const client = new Client(INFO, options);
  onTestFinished(() => client.close());
  return client;
}

export async function connected(target, options?: ClientOptions, connecting?): Promise<Client> {
  const client = newClient(options);
  await client.connect(target, connecting);
  return client;
}

/** Time still passes, and the returned function moves it on until the client has made up for lost updates. */
export function useClock() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true, advanceTimeDelta: 1 });
  onTestFinished(() => void vi.useRealTimers());
  return () => vi.advanceTimersByTimeAsync(6000);
}

export async function listen(listener?: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { server, url: `http://127.0.0.1:${Object(server.address()).port}/mcp` };
}

export const textResult = (said: string) => ({ content: [{ type: 'text', text: said }] });
export const textOf = (result): string => result.content[0].text;
export const failureOf = (work: Promise<unknown>) =>
  work.then(
    (value) => Promise.reject(new Error(`Resolved with ${JSON.stringify(value)}`)),
    (error) => error,
  );

/** One HTTP request to a scripted server, and the ways to answer it. */
export class Hit {
  readonly req: IncomingMessage;
  readonly res: ServerResponse;
  readonly body;
  /** The JSON-RPC method, or else the HTTP one. */
  readonly method: string;

  constructor(req: IncomingMessage, res: ServerResponse, body) {
    this.req = req;
    this.res = res;
    this.body = body;
    this.method = body?.method ?? req.method;
  }

  json(members: object, status = 200, headers = {}): void {
    this.res.writeHead(status, { 'content-type': 'application/json', ...headers });
    this.res.end(JSON.stringify({ jsonrpc: '2.0', id: this.body?.id, ...members }));
  }

  result(result: object, headers = {}): void {
    this.json({ result }, 200, headers);
  }

  status(status: number, headers = {}, said = ''): void {
    this.res.writeHead(status, headers).end(said);
  }

  stream(start = ': open\n\n'): this {
    this.res.writeHead(200, { 'content-type': 'text/event-stream' }).write(start);
    return this;
  }

  event(members: object, id?: string): this {
    this.res.write(`${id ? `id: ${id}\n` : ''}data: ${JSON.stringify({ jsonrpc: '2.0', ...members })}\n\n`);
    return this;
  }

  acknowledge(): this {
    const _meta = { 'io.modelcontextprotocol/subscriptionId': this.body.id };
    const params = { _meta, notifications: this.body.params.notifications };
    return this.stream().event({ method: 'notifications/subscriptions/acknowledged', params });
  }
}

export const sessionOf = (hit: Hit) => hit.req.headers['mcp-session-id'];

type Script = Record<string, (hit: Hit) => unknown>;

const capabilities = { tools: { listChanged: true }, resources: { subscribe: true }, prompts: {}, logging: {} };
export const INITIALIZED = { protocolVersion: '2025-11-25', capabilities, serverInfo: INFO };
export const DISCOVERED = { resultType: 'complete', supportedVersions: ['2026-07-28'], capabilities };

const OPENINGS: Record<string, Script> = {
  modern: { 'server/discover': (hit) => hit.result(DISCOVERED) },
  legacy: {
    'server/discover': (hit) => hit.status(400),
    initialize: (hit) => hit.result(INITIALIZED, { 'mcp-session-id': 'first' }),
    GET: (hit) => hit.status(405),
  },
};

/** A server of one era that does what the script says for each method. Whatever else comes is simply accepted. */
export async function scripted(era: 'modern' | 'legacy', script: Script = {}) {
  const hits: Hit[] = [];
  const listening = await listen(async (req, res) => {
    const body = await text(req);
    const hit = new Hit(req, res, body ? JSON.parse(body) : undefined);
    hits.push(hit);
    const act = script[hit.method] ?? OPENINGS[era][hit.method];
    if (act) act(hit);
    else if (hit.body?.method && 'id' in hit.body) hit.result({});
    else hit.status(202);
  });
  return { ...listening, hits, seen: (method: string) => hits.filter((hit) => hit.method === method) };
}

export const programPath = (name: string): string => fileURLToPath(new URL(`programs/${name}`, import.meta.url));

export function program(name: string, args: string[] = [], parameters = {}): StdioClientTransport {
  return new StdioClientTransport({ command: process.execPath, args: [programPath(name), ...args], ...parameters });
}
