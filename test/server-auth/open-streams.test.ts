import { once } from 'node:events';
import { type Authenticator, type AuthenticatorContext, apiKeys, McpServer } from 'mcpwire/server';
import { serveWebSocket } from 'mcpwire/websocket';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WebSocket } from 'ws';
import { INFO, initialize, type Json, listen } from '../support/wire.js';
import { bearer, listenTo, skipMinute, useTimers } from './set-up.js';

/** Opens each kind of stream with a key, and tells which are still open. */
async function openAll(auth: Authenticator, key: string) {
  const server = new McpServer(INFO);
  const { post, url, httpServer } = await listen(server, { auth, keepAliveMs: 0, onerror: () => undefined });
  const sockets = await serveWebSocket(server, { server: httpServer, auth, keepAliveMs: 0, onerror: () => undefined });
  onTestFinished(() => sockets.close({ drainMs: 0 }));
  const headers = bearer(key);
  const session = { 'mcp-session-id': String((await post(initialize(), headers)).headers.get('mcp-session-id')) };
  const responses = [
    await post(listenTo, headers),
    await fetch(url, { headers: { ...session, ...headers, accept: 'text/event-stream' } }),
  ];
  const socket = new WebSocket(sockets.url, { headers });
  await once(socket, 'open');
  const ended: Json = {};
  const note = (name: string) => (how: Json) => Object.assign(ended, { [name]: how });
  for (const [at, response] of responses.entries())
    response.text().then(() => note(['modern', 'legacy'][at])(response.status), note('error'));
  socket.on('close', note('socket'));
  return ended;
}

const ALL = { modern: 200, legacy: 200, socket: 1008 };

test.each([
  ['is withdrawn', undefined],
  ['loses a scope', { subject: 'alice' }],
  ['passes to someone else', { subject: 'bob', scopes: ['read'] }],
])('streams outlast an outage, and close within a minute when their key %s', async (_, owner) => {
  useTimers();
  const lookup = vi.fn<Json>(() => ({ subject: 'alice', scopes: ['read'] }));
  const ended = await openAll(apiKeys(lookup), 'key');
  await skipMinute();
  lookup.mockRejectedValue(new Error('down'));
  await skipMinute();
  expect(ended).toEqual({});
  lookup.mockReturnValue(owner);
  await skipMinute();
  await expect.poll(() => ended).toEqual(ALL);
  lookup.mockClear();
  await skipMinute();
  expect(lookup).not.toHaveBeenCalled();
});

test('an authenticator closes the streams that it names at once', async () => {
  const servers: AuthenticatorContext[] = [];
  const auth = { ...apiKeys((subject) => ({ subject })), start: (context) => void servers.push(context) };
  const [alice, bob] = [await openAll(auth, 'alice'), await openAll(auth, 'bob')];
  for (const server of servers) server.closeStreams(({ subject }) => subject === 'alice');
  await expect.poll(() => alice).toEqual(ALL);
  expect(bob).toEqual({});
});
