import { setTimeout as sleep } from 'node:timers/promises';
import {
  Client,
  ClientCredentialsProvider,
  InsufficientScopeError,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from 'mcpwire/client';
import { interactiveLogin } from 'mcpwire/node';
import { expect, onTestFinished, test, vi } from 'vitest';
import { loggedIn } from './logging-in.js';
import { approve, json, memoryProvider, redirect, site, startWorld, tokenFilePath } from './world.js';

const machine = () => new ClientCredentialsProvider({ clientId: 'robot', clientSecret: 'secret' });
const tenTimes = (work) => Promise.allSettled(Array.from({ length: 10 }, work));

function open(url, options, connectOptions = undefined) {
  const client = new Client({ name: 'test', version: '1' });
  const transport = new StreamableHTTPClientTransport(new URL(url), options);
  onTestFinished(() => client.close());
  return { client, transport, connected: client.connect(transport, connectOptions).then(() => client) };
}

test('interactiveLogin logs in within connect(), however long the user takes, and steps up within a call', async () => {
  const { url, issuer } = await startWorld();
  const pauses = [3000, 0];
  const openBrowser = (page) => sleep(pauses.shift()).then(() => fetch(page));
  const authProvider = interactiveLogin({ tokenFile: await tokenFilePath(), openBrowser });
  const client = await open(url, { authProvider }, { timeout: 2500 }).connected;
  expect((await client.callTool({ name: 'write' })).content).toEqual([{ type: 'text', text: 'write' }]);
  expect(issuer.at('/authorize').map(({ form }) => form.scope)).toEqual(['read', 'read write']);
});

test('closing the transport ends a pending login, and frees its port', async () => {
  const { url } = await startWorld();
  const openBrowser = vi.fn();
  const authProvider = interactiveLogin({ tokenFile: await tokenFilePath(), openBrowser });
  const { transport, connected } = open(url, { authProvider });
  const outcome = connected.catch((error) => error);
  await vi.waitUntil(() => openBrowser.mock.lastCall, 10_000);
  await transport.close();
  expect(await outcome).toBeInstanceOf(Error);
  const callback = openBrowser.mock.lastCall[0].searchParams.get('redirect_uri');
  await vi.waitFor(() => expect(fetch(callback)).rejects.toThrow());
});

test.each(['query', 'code'])("your own provider: a redirect, then finishAuth with the callback's %s", async (form) => {
  const { url } = await startWorld();
  const authProvider = memoryProvider();
  const { transport, connected } = open(url, { authProvider });
  await expect(connected).rejects.toThrow(UnauthorizedError);
  expect(authProvider.redirects).toHaveLength(1);
  const query = await approve(authProvider.redirects[0]);
  await (form === 'query' ? transport.finishAuth(query) : transport.finishAuth(query.get('code'), query.get('iss')));
  const client = await open(url, { authProvider }).connected;
  expect((await client.callTool({ name: 'read' })).content).toHaveLength(1);
});

test('ten calls share one refresh, and when that fails one redirect, though their refusals come late', async () => {
  const { url, issuer, server } = await startWorld();
  const authProvider = await loggedIn(url);
  const client = await open(url, { authProvider }).connected;
  const mcp = server.routes['/mcp'];
  let delay = 0;
  server.routes['/mcp'] = (request) => sleep((delay++ % 10) * 50).then(() => mcp(request));

  issuer.accessTokens.clear();
  const served = await tenTimes(() => client.callTool({ name: 'read' }));
  expect(served.map(({ status }) => status)).toEqual(Array(10).fill('fulfilled'));
  expect(issuer.grants('refresh_token')).toHaveLength(1);

  issuer.accessTokens.clear();
  issuer.refreshTokens.clear();
  const refused = await tenTimes(() => client.callTool({ name: 'read' }));
  expect(refused.map(({ reason }) => reason)).toEqual(Array(10).fill(expect.any(UnauthorizedError)));
  expect(authProvider.redirects).toHaveLength(2);
});

test("ten calls share a simple provider's onUnauthorized", async () => {
  const { url, issuer } = await startWorld();
  let token = 0;
  const renew = vi.fn(async () => void issuer.accessTokens.set(String(++token), ['read']));
  const client = await open(url, { authProvider: { token: () => String(token), onUnauthorized: renew } }).connected;
  issuer.accessTokens.clear();
  const served = await tenTimes(() => client.callTool({ name: 'read' }));
  expect(served.map(({ status }) => status)).toEqual(Array(10).fill('fulfilled'));
  expect(renew).toHaveBeenCalledTimes(2);
});

test.each([
  [{}, 1],
  [{ maxStepUpRetries: 3 }, 3],
  [{ onInsufficientScope: 'throw' }, 0],
])('with %o, a scope that is never enough is asked for %i times', async (options, times) => {
  const { url, issuer, server } = await startWorld();
  const client = await open(url, { authProvider: machine(), ...options }).connected;
  server.routes['/mcp'] = ({ method }) =>
    method === 'POST'
      ? json({}, 403, { 'www-authenticate': 'Bearer error="insufficient_scope", scope="more"' })
      : json({}, 405);
  const error = await client.callTool({ name: 'read' }).catch((thrown) => thrown);
  expect(error).toEqual(times ? expect.objectContaining({ status: 403 }) : expect.any(InsufficientScopeError));
  expect(issuer.at('/token').filter(({ form }) => form.scope === 'read more')).toHaveLength(times);
});

test("neither the token nor the user's headers leave the server's origin", async () => {
  const { url, issuer, server } = await startWorld();
  const requestInit = { headers: { 'x-api-key': 'for-the-server' } };
  const client = await open(url, { authProvider: machine(), requestInit }).connected;
  expect(JSON.stringify(issuer.requests)).not.toContain('for-the-server');

  const elsewhere = await site();
  server.routes['/mcp'] = () => redirect(`${elsewhere.origin}/mcp`, 307);
  await expect(client.callTool({ name: 'read' })).rejects.toThrow(/origin/);
  expect(elsewhere.requests).toEqual([]);
});
