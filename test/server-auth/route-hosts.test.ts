import { request } from 'node:http';
import { McpServer } from 'mcpwire/server';
import { serveWebSocket } from 'mcpwire/websocket';
import { expect, onTestFinished, test } from 'vitest';
import { INFO, listen } from '../support/wire.js';

const auth = {
  issuer: 'own',
  resource: 'https://mcp.test/mcp',
  authenticate: () => undefined,
  routes: { paths: ['/login'], fetch: () => new Response('Welcome') },
};

async function onWebSocketPort() {
  const running = await serveWebSocket(new McpServer(INFO), { port: 0, auth });
  onTestFinished(() => running.close({ drainMs: 0 }));
  return running;
}

test.each([
  ['HTTP', () => listen(new McpServer(INFO), { auth })],
  ['WebSockets', onWebSocketPort],
])("on the port for %s, an authenticator's route takes any origin but no foreign host", async (_, start) => {
  const { port } = (await start()).url;
  const statusFor = (host: string) =>
    new Promise((resolve) => {
      const target = { host: '127.0.0.1', port, path: '/login', headers: { host, origin: 'https://page.test' } };
      request(target, (response) => resolve(response.resume().statusCode)).end();
    });
  expect(await Promise.all(['localhost', 'mcp.test', 'page.test'].map(statusFor))).toEqual([200, 200, 403]);
});
