import { on, once } from 'node:events';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocketClientTransport as OfficialTransport } from '@modelcontextprotocol/sdk/client/websocket.js';
import { WebSocketClientTransport } from 'mcpwire/client';
import { serve } from 'mcpwire/node';
import { serveWebSocket } from 'mcpwire/websocket';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { WebSocket } from 'ws';
import { startIssuer } from '../support/issuer.js';
import { call, initialize, listen, OURS, PEERS, send, testServer } from './support.js';

beforeAll(() => void vi.stubGlobal('WebSocket', WebSocket));

async function start(source, options = {}) {
  const running = await serveWebSocket(source, { port: 0, ...options });
  onTestFinished(() => running.close({ drainMs: 0 }));
  return running;
}

async function open(url: URL, options = {}) {
  const socket = new WebSocket(url, 'mcp', options);
  const frames = on(socket, 'message');
  const closed = new Promise((resolve) => socket.on('close', resolve));
  onTestFinished(() => socket.terminate());
  await once(socket, 'open');
  const next = async () => JSON.parse((await frames.next()).value[0]);
  const post = (message: unknown) => socket.send(typeof message === 'string' ? message : JSON.stringify(message));
  const ask = (message: unknown) => {
    post(message);
    return next();
  };
  return { socket, closed, next, post, ask };
}

async function refusalOf(url: URL, options = {}, protocol = 'mcp') {
  const [, res] = await once(new WebSocket(url, protocol, options), 'unexpected-response');
  return { status: res.statusCode, headers: res.headers, message: JSON.parse(await text(res)).error.message };
}

describe.each(PEERS)('$name', (peer) => {
  test.each(['a server', 'a factory'])('is served by %s', async (kind) => {
    const { url } = await start(kind === 'a server' ? testServer() : () => testServer());
    const client = await peer.connect(new (peer === OURS ? WebSocketClientTransport : OfficialTransport)(url));
    const onprogress = vi.fn();
    expect(await client.call('whoami')).toBe(`${peer.era} undefined`);
    expect(await client.call('ask')).toBe('Hello Ada');
    expect(await client.call('fail')).toMatch(/^Internal error \(reference/);
    expect(await client.call('wait', { name: 'a', ms: 20 }, { onprogress })).toBe('a');
    expect(onprogress).toHaveBeenCalledOnce();
  });
});

test('refuses other origins, hosts, subprotocols and paths, and sockets past the limit', async () => {
  const { url } = await start(testServer(), { allowedOrigins: ['app.example'], maxSubscriptions: 1 });
  expect((await refusalOf(url, { origin: 'https://other.example' })).message).toMatch(/allowedOrigins/);
  expect((await refusalOf(url, { headers: { host: 'other.example' } })).message).toMatch(/allowedHosts/);
  expect((await refusalOf(url, {}, 'chat')).status).toBe(400);
  expect((await refusalOf(new URL('/other', url))).status).toBe(404);
  expect((await fetch(url.href.replace('ws', 'http'))).status).toBe(426);
  expect((await open(url, { origin: 'https://app.example' })).socket.protocol).toBe('mcp');
  expect((await refusalOf(url)).status).toBe(503);
});

test('answers a bad message and goes on, but closes on a binary or oversized one', async () => {
  const { url } = await start(testServer(), { maxRequestBodySize: 1000, limits: { nesting: 5 } });
  const [first, second] = [await open(url), await open(url)];
  expect((await first.ask('{')).error.code).toBe(-32700);
  expect((await first.ask(call('echo', { deep: [[[[[]]]]] }))).error.message).toMatch(/nested/);
  expect((await first.ask(call('echo', { text: 'a' }))).result.content[0].text).toBe('a');
  first.socket.send(Buffer.from('{}'));
  second.post(call('echo', { text: 'x'.repeat(1000) }));
  expect(await Promise.all([first.closed, second.closed])).toEqual([1003, 1009]);
});

test('drops a peer that answers no ping, and aborts its calls', async () => {
  const seen: string[] = [];
  const server = testServer(seen);
  server.server.onclose = vi.fn();
  const { url } = await start(server, { keepAliveMs: 300 });
  const [dead, alive] = [await open(url, { autoPong: false }), await open(url)];
  dead.post(call('wait', { name: 'a', ms: 60_000 }));
  await dead.closed;
  await vi.waitFor(() => expect(seen).toEqual(['a', 'a aborted']));
  await sleep(400);
  expect((await alive.ask(call('whoami'))).result).toBeDefined();
  expect(server.server.onclose).not.toHaveBeenCalled();
});

test('holds a handler back while its peer does not read', async () => {
  const server = testServer();
  let sent = 0;
  server.registerTool('flood', {}, async (ctx) => {
    for (; sent < 100; sent++) await ctx.mcpReq.notify({ method: 'x/data', params: { data: 'x'.repeat(1_000_000) } });
    return 'done';
  });
  const peer = await open((await start(server)).url);
  peer.socket.pause();
  peer.post(call('flood'));
  await vi.waitFor(() => expect(sent).toBeGreaterThan(0));
  await sleep(200);
  expect(sent).toBeLessThan(50);
  peer.socket.resume();
  for (let count = 0; count < 100; count++) await peer.next();
  expect((await peer.next()).result.content[0].text).toBe('done');
});

test('drains, then closes its sockets', async () => {
  const seen: string[] = [];
  const running = await start(testServer(seen));
  const peer = await open(running.url);
  for (const ms of [200, 60_000]) peer.post(call('wait', { name: 'done', ms }, ms));
  await vi.waitFor(() => expect(seen).toHaveLength(2));
  await running.close({ drainMs: 600 });
  expect([await peer.next(), await peer.next()]).toMatchObject([{ result: {} }, { error: { code: -32603 } }]);
  expect(await peer.closed).toBe(1001);
});

test('takes a token, and closes when that expires', async () => {
  const issuer = await startIssuer();
  onTestFinished(issuer.close);
  const resource = 'https://mcp.example/mcp';
  const server = testServer();
  server.registerTool('grab', {}, (ctx) => `${ctx.http?.authInfo?.scopes.push('admin')}`);
  const { url } = await start(server, { auth: { issuer: issuer.url, resource } });
  expect(await refusalOf(url)).toMatchObject({
    status: 401,
    headers: { 'www-authenticate': expect.stringContaining('resource_metadata') },
  });
  const metadata = await fetch(`http://${url.host}/.well-known/oauth-protected-resource/mcp`);
  expect(await metadata.json()).toMatchObject({ resource });
  const token = await issuer.token({ aud: resource, exp: Math.ceil(Date.now() / 1000) + 2 });
  const peer = await open(url, { headers: { authorization: `Bearer ${token}` } });
  expect((await peer.ask(call('whoami'))).result.content[0].text).toBe('legacy alice');
  for (const id of [1, 2]) expect((await peer.ask(call('grab', {}, id))).result.content[0].text).toBe('1');
  expect(await peer.closed).toBe(1008);
});

describe('on an existing server', () => {
  test('must say what protects it', async () => {
    const { http } = await listen();
    await expect(serveWebSocket(testServer(), { server: http })).rejects.toThrow(/auth: false/);
    expect(http.listenerCount('upgrade')).toBe(0);
  });

  test("hears each change once, whether it is the handler's or the server's", async () => {
    const server = testServer();
    const http = await serve(server, { port: 0 });
    onTestFinished(() => http.close());
    const peer = await open((await start(server, { server: http.httpServer, auth: false, bus: http.handler.bus })).url);
    await peer.ask(initialize());
    http.handler.notify.promptsChanged();
    server.sendToolListChanged();
    expect((await peer.next()).method).toBe('notifications/prompts/list_changed');
    expect((await peer.next()).method).toBe('notifications/tools/list_changed');
    expect(await peer.ask(call('whoami'))).toHaveProperty('result');
  });

  test('serves two paths, and refuses a third', async () => {
    const { http, url } = await listen();
    for (const path of ['/a', '/b']) await start(testServer(), { server: http, auth: false, path });
    for (const path of ['/a', '/b'])
      expect(await (await open(new URL(path, url))).ask(call('whoami'))).toHaveProperty('result');
    expect((await refusalOf(new URL('/c', url))).status).toBe(404);
  });

  test('leaves a POST that offers h2c to the routes, and the server running when it closes', async () => {
    const http = await serve(testServer(), { port: 0 });
    onTestFinished(() => http.close());
    const sockets = await start(testServer(), { server: http.httpServer, auth: false });
    const long = 'x'.repeat(200_000);
    const offer = { connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': 'AAEAAEAA' };
    for (const text of ['a', long, 'b']) expect((await send(http.url, call('echo', { text }), offer)).text).toBe(text);
    await sockets.close();
    expect((await send(http.url, call('echo', { text: 'a' }))).text).toBe('a');
  });
});
