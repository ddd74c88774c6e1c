import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import * as official from '@modelcontextprotocol/client';
import { StdioClientTransport as OfficialStdio } from '@modelcontextprotocol/client/stdio';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { StreamableHTTPClientTransport as V1Http } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { HttpTransport } from '@tmcp/transport-http';
import { SSEClientTransport, StreamableHTTPClientTransport, WebSocketClientTransport } from 'mcpwire/client';
import { StdioClientTransport } from 'mcpwire/client/stdio';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import { tmcp, v1, v2 } from './programs/peers.mjs';
import { connected, failureOf, INFO, listen, newClient, program, programPath, textOf } from './support.js';

async function v1Http(): Promise<URL> {
  const sessions = new Map();
  const { url } = await listen(async (req, res) => {
    let transport = sessions.get(req.headers['mcp-session-id']);
    if (!transport) {
      const onsessioninitialized = (id: string) => void sessions.set(id, transport);
      transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized });
      await (await v1()).connect(transport);
    }
    await transport.handleRequest(req, res);
  });
  return new URL(url);
}

async function v1Sse(): Promise<URL> {
  let transport: SSEServerTransport;
  const { url } = await listen(async (req, res) => {
    if (req.url?.startsWith('/messages')) return transport.handlePostMessage(req, res);
    if (req.method !== 'GET') return void res.writeHead(404).end('Cannot POST');
    transport = new SSEServerTransport('/messages', res);
    await (await v1()).connect(transport);
  });
  return new URL(url);
}

async function v2Http(options = {}): Promise<URL> {
  return new URL((await listen(toNodeHandler(createMcpHandler(v2, options)))).url);
}

async function tmcpHttp(): Promise<URL> {
  const transport = new HttpTransport(await tmcp(), { path: '/mcp' });
  const respond = async (request: Request) => (await transport.respond(request)) ?? new Response(null, { status: 404 });
  return new URL((await listen(getRequestListener(respond, { overrideGlobalObjects: false }))).url);
}

async function v1WebSocket(token?: string): Promise<string> {
  const verifyClient = ({ req }) => !token || req.headers.authorization === `Bearer ${token}`;
  const sockets = new WebSocketServer({ host: '127.0.0.1', port: 0, verifyClient });
  onTestFinished(() => sockets.close());
  const server = await v1();
  sockets.on('connection', (socket) => {
    expect(socket.protocol).toBe('mcp');
    const transport = {
      start: async () => {},
      close: async () => socket.close(),
      send: async (message) => socket.send(JSON.stringify(message)),
    };
    socket.on('message', (data) => Object(transport).onmessage(JSON.parse(String(data))));
    void server.connect(transport);
  });
  await once(sockets, 'listening');
  return `ws://127.0.0.1:${Object(sockets.address()).port}`;
}

const officialStdio = (peer: string) =>
  new OfficialStdio({ command: process.execPath, args: [programPath('peers.mjs'), peer] });
const PATIENT = { versionNegotiation: { probe: { timeoutMs: 30_000 } } };

async function exercise(client): Promise<void> {
  const names = (await client.listTools()).tools.map(({ name }) => name);
  expect((await client.callTool({ name: 'add', arguments: { a: 2, b: 3 } })).structuredContent).toEqual({ sum: 5 });
  if (names.includes('greet')) expect(textOf(await client.callTool({ name: 'greet' }))).toBe('Hello Ada');
}

test.each([
  ['v1 over stdio', 'legacy', () => program('peers.mjs', ['v1'])],
  ['v1 over HTTP', 'legacy', v1Http],
  ['v1 over SSE, found from its URL', 'legacy', v1Sse],
  ['v1 over WebSocket', 'legacy', () => v1WebSocket()],
  ['v2 over stdio', 'modern', () => program('peers.mjs', ['v2'])],
  ['v2 over HTTP', 'modern', v2Http],
  ['v2 over HTTP, modern only and streaming', 'modern', () => v2Http({ legacy: 'reject', responseMode: 'sse' })],
  ['tmcp over stdio', 'modern', () => program('peers.mjs', ['tmcp'])],
  ['tmcp over HTTP', 'modern', tmcpHttp],
  ["v1 through v1's HTTP transport", 'legacy', async () => new V1Http(await v1Http())],
  ["v1 through v2's HTTP transport", 'legacy', async () => new official.StreamableHTTPClientTransport(await v1Http())],
  ["v2 through v2's HTTP transport", 'modern', async () => new official.StreamableHTTPClientTransport(await v2Http())],
  ["v2 through v2's stdio transport", 'modern', () => officialStdio('v2')],
  ["v1 through v2's SSE transport", 'legacy', async () => new official.SSEClientTransport(await v1Sse())],
])('our client works with %s', async (_name, era, target) => {
  const client = newClient(PATIENT);
  client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { name: 'Ada' } }));
  await client.connect(await target());
  expect(client.getProtocolEra()).toBe(era);
  expect(await client.ping()).toEqual({});
  await exercise(client);
});

test('a v2 server that starts after the handshake was sent is still modern', async () => {
  const client = newClient({ versionNegotiation: { probe: { timeoutMs: 1 } } });
  client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { name: 'Ada' } }));
  await client.connect(program('peers.mjs', ['v2']));
  expect(client.getProtocolEra()).toBe('modern');
  await exercise(client);
});

test.each([
  ['HTTP to v1', 'legacy', async () => new StreamableHTTPClientTransport(await v1Http())],
  ['HTTP to v2', 'modern', async () => new StreamableHTTPClientTransport(await v2Http())],
  ['SSE', 'legacy', async () => new SSEClientTransport(await v1Sse())],
  ['WebSocket', 'legacy', async () => new WebSocketClientTransport(await v1WebSocket())],
  ['stdio', 'modern', () => program('peers.mjs', ['v2'])],
])('the official client works with our transport: %s', async (_name, era, transport) => {
  const client = new official.Client(INFO, { capabilities: { elicitation: {} }, versionNegotiation: { mode: 'auto' } });
  onTestFinished(() => client.close());
  client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { name: 'Ada' } }));
  await client.connect(await transport());
  expect(client.getProtocolEra()).toBe(era);
  await exercise(client);
});

test('listChanged hears a v2 server', async () => {
  const handler = createMcpHandler(v2);
  const onChanged = vi.fn();
  await connected((await listen(toNodeHandler(handler))).url, { listChanged: { tools: { onChanged, debounceMs: 0 } } });
  handler.notify.toolsChanged();
  await vi.waitFor(() => expect(onChanged).toHaveBeenCalledWith(null, expect.any(Array)), 10_000);
});

test('a WebSocket renews its token after a 401, and reports one without a provider', async () => {
  const url = await v1WebSocket('fresh');
  expect(await failureOf(connected(url))).toMatchObject({ status: 401 });
  let token = 'stale';
  const onUnauthorized = () => {
    token = 'fresh';
  };
  expect(await (await connected(url, {}, { authProvider: { token: () => token, onUnauthorized } })).ping()).toEqual({});
});

test('the published memory server works', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'mcpwire-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const args = [createRequire(import.meta.url).resolve('@modelcontextprotocol/server-memory/dist/index.js')];
  const env = { MEMORY_FILE_PATH: join(folder, 'memory.jsonl') };
  const client = await connected(new StdioClientTransport({ command: process.execPath, args, env, stderr: 'ignore' }));
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain('read_graph');
  const entities = [{ name: 'Ada', entityType: 'person', observations: ['Wrote the first program'] }];
  await client.callTool({ name: 'create_entities', arguments: { entities } });
  expect((await client.callTool({ name: 'read_graph', arguments: {} })).structuredContent).toMatchObject({ entities });
});
