// The ways in which a server program is put to work. Each loads only what it needs, as start-up is measured too.
import type { RequestListener, Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { workOnRequest } from './loop.js';
import { callTool, checkReply, type Era, headersOf, type Message, messagesOf, requestOf } from './operations.js';
import { type Settings, settings } from './workload.js';

type Fetch = (request: Request) => Promise<Response>;

export async function start(faces: Partial<Record<Settings['face'], () => unknown>>): Promise<void> {
  const face = faces[settings.face];
  if (!face) throw new Error(`This server has no ${settings.face} interface`);
  await face();
}

/** Listens on loopback and tells the benchmark where. */
export async function listen(listener?: RequestListener, attach?: (server: Server) => unknown): Promise<void> {
  const { createServer } = await import('node:http');
  const server = createServer(listener);
  await attach?.(server);
  server.listen(0, '127.0.0.1', () => {
    process.send?.({ url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp` });
  });
}

/** For the peers that have only a `fetch` handler: Hono's bridge to `node:http` avoids most of the cost of `Request`. */
export async function listenWithFetch(handler: Fetch): Promise<void> {
  const { getRequestListener } = await import('@hono/node-server');
  await listen(getRequestListener(handler));
}

declare const Bun: { serve(options: { hostname: string; port: number; fetch: Fetch }): { port: number } };

export function listenOnBun(handler: Fetch): void {
  const { port } = Bun.serve({ hostname: '127.0.0.1', port: 0, fetch: (request) => handler(request) });
  process.send?.({ url: `http://127.0.0.1:${port}/mcp` });
}

/** Calls a `fetch` handler with no socket. Making the `Request` and reading the `Response` count for everyone. */
export function driveFetch(handler: Fetch, era: Era = 'modern'): void {
  const operation = callTool();
  const request = requestOf(operation, era);
  const headers = { 'mcp-protocol-version': '2025-06-18', ...headersOf(operation, era) };
  let lastId = 0;
  workOnRequest(async () => {
    const id = ++lastId;
    const response = await handler(new Request('http://127.0.0.1/mcp', { method: 'POST', headers, body: request(id) }));
    checkReply(operation, id, messagesOf(await response.text()));
  });
}

/** Hands parsed messages to a server with no transport. */
export function driveMessages<Parsed>(handle: (message: Parsed) => unknown): void {
  const operation = callTool();
  const message = JSON.parse(requestOf(operation, 'legacy')(0));
  let lastId = 0;
  workOnRequest(async () => {
    const id = ++lastId;
    checkReply(operation, id, [(await handle({ ...message, id })) as Message]);
  });
}
