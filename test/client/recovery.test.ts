import { setTimeout as sleep } from 'node:timers/promises';
import { SdkErrorCode, StreamableHTTPClientTransport } from 'mcpwire/client';
import { describe, expect, test, vi } from 'vitest';
import {
  connected,
  DISCOVERED,
  failureOf,
  type Hit,
  INITIALIZED,
  newClient,
  QUICK,
  scripted,
  sessionOf,
  textOf,
  textResult,
} from './support.js';

const call = { name: 'work' };

describe('a forgotten session', () => {
  async function restartable(more = {}) {
    const state = { session: 1 };
    const inSession = (act) => (hit: Hit) => (sessionOf(hit) === `s${state.session}` ? act(hit) : hit.status(404));
    const server = await scripted('legacy', {
      initialize: (hit) => hit.result(INITIALIZED, { 'mcp-session-id': `s${state.session}` }),
      'tools/call': inSession((hit) => hit.result(textResult('done'))),
      GET: inSession((hit) => hit.stream()),
      ...more,
    });
    return { ...server, state };
  }

  test('is replaced once for all calls, with its subscriptions and log level first', async () => {
    const { url, state, hits, seen } = await restartable();
    const client = await connected(url);
    await client.subscribeResource({ uri: 'note://a' });
    await client.setLoggingLevel('error');
    state.session++;
    const results = await Promise.all(Array.from({ length: 10 }, () => client.callTool(call)));
    expect(results.map(textOf)).toEqual(Array(10).fill('done'));
    expect(seen('initialize').map(sessionOf)).toEqual([undefined, undefined]);
    expect(hits.filter((hit) => sessionOf(hit) === 's2').map(({ method }) => method)).toEqual([
      ...['notifications/initialized', 'GET', 'logging/setLevel', 'resources/subscribe'],
      ...Array(10).fill('tools/call'),
    ]);
  });

  test('is noticed by an idle client through its stream', async () => {
    const { url, state, seen } = await restartable();
    await (await connected(url, {}, QUICK)).subscribeResource({ uri: 'note://a' });
    state.session++;
    seen('GET')[0].res.destroy();
    await vi.waitFor(() => expect(seen('resources/subscribe').map(sessionOf)).toEqual(['s1', 's2']), 5000);
  });

  test('is noticed after an outage that outlasted the retries, even if calls still pass', async () => {
    let status = 200;
    const { url, seen } = await restartable({ GET: (hit) => (status === 200 ? hit.stream() : hit.status(status)) });
    const client = await connected(url, {}, QUICK);
    const lost = new Promise((resolve) => {
      client.onerror = resolve;
    });
    await client.subscribeResource({ uri: 'note://a' });
    status = 502;
    seen('GET')[0].res.destroy();
    expect(String(await lost)).toMatch(/3 attempts.*502/);
    status = 404;
    await client.ping();
    await vi.waitFor(() => expect(seen('resources/subscribe')).toHaveLength(2), 5000);
  });

  test('is restored by the next call when its renewal broke off half-way', async () => {
    const { url, state, seen } = await restartable({
      'notifications/initialized': (hit) => hit.status(seen('initialize').length === 2 ? 500 : 202),
    });
    const client = await connected(url);
    await client.subscribeResource({ uri: 'note://a' });
    state.session++;
    expect(await failureOf(client.callTool(call))).toMatchObject({ status: 500 });
    expect(textOf(await client.callTool(call))).toBe('done');
    expect(seen('resources/subscribe').map(sessionOf)).toEqual(['s1', 's2']);
  });

  test('leads to the modern era when the server has come back with no other', async () => {
    const error = { code: -32022, message: 'No', data: { supported: ['2026-07-28'] } };
    let isNew = false;
    const { url, seen } = await scripted('legacy', {
      'server/discover': (hit) => (isNew ? hit.result(DISCOVERED) : hit.status(400)),
      initialize: (hit) => (isNew ? hit.json({ error }, 400) : hit.result(INITIALIZED, { 'mcp-session-id': 'old' })),
      'subscriptions/listen': (hit) => hit.acknowledge(),
      'tools/call': (hit) => (sessionOf(hit) ? hit.status(404) : hit.result(textResult('done'))),
    });
    const client = await connected(url);
    await client.subscribeResource({ uri: 'note://a' });
    isNew = true;
    expect(textOf(await client.callTool(call))).toBe('done');
    await vi.waitFor(() => expect(seen('subscriptions/listen')).toHaveLength(1));
  });

  test('gets the call again only once', async () => {
    const { url, seen } = await restartable({ 'tools/call': (hit) => hit.status(404) });
    expect(await failureOf((await connected(url)).callTool(call))).toMatchObject({ status: 404 });
    expect(seen('tools/call')).toHaveLength(2);
  });

  test('is not assumed from a 404 to the first GET, to a call with no session, or from a modern server', async () => {
    const refuse = (hit: Hit) => hit.json({ error: { code: -32601, message: 'No such method' } }, 404);
    const stateless = await scripted('legacy', { initialize: (hit) => hit.result(INITIALIZED), 'tools/call': refuse });
    const modern = await scripted('modern', { 'tools/call': refuse });
    const streamless = await scripted('legacy', { GET: (hit) => hit.status(404) });
    expect(await failureOf((await connected(stateless.url)).callTool(call))).toMatchObject({ status: 404 });
    expect(await failureOf((await connected(modern.url)).callTool(call))).toMatchObject({ code: -32601 });
    await (await connected(streamless.url)).ping();
    expect(
      [stateless.seen('tools/call'), modern.seen('tools/call'), streamless.seen('initialize')].map(
        ({ length }) => length,
      ),
    ).toEqual([1, 1, 1]);
  });
});

describe('a reply stream that ends early', () => {
  test.each(['modern', 'legacy'] as const)('rejects a %s call at once if it cannot be resumed', async (era) => {
    const { url, seen } = await scripted(era, { 'tools/call': (hit) => hit.stream().res.end() });
    const error = await failureOf((await connected(url)).callTool(call, { timeout: 600_000 }));
    expect(error).toMatchObject({ code: SdkErrorCode.ConnectionClosed, message: expect.stringContaining('no result') });
    expect(seen('tools/call')).toHaveLength(1);
  });

  test('is resumed from its last event', async () => {
    const { url, seen } = await scripted('legacy', {
      'tools/call': (hit) => hit.stream('id: e1\nretry: 20\ndata: \n\n').res.end(),
      GET(hit) {
        if (hit.req.headers['last-event-id'] !== 'e1') return hit.status(405);
        hit
          .stream()
          .event({ id: seen('tools/call')[0].body.id, result: textResult('resumed') }, 'e2')
          .res.end();
      },
    });
    const client = await connected(url);
    const tokens: string[] = [];
    expect(textOf(await client.callTool(call, { onresumptiontoken: (token) => tokens.push(token) }))).toBe('resumed');
    expect(tokens).toEqual(['e1', 'e2']);
    expect(textOf(await client.callTool(call, { resumptionToken: 'e1' }))).toBe('resumed');
    expect(seen('tools/call')).toHaveLength(1);
  });

  test('never repeats the call when the session is gone', async () => {
    const { url, seen } = await scripted('legacy', {
      'tools/call': (hit) => hit.stream('id: e1\ndata: \n\n').res.end(),
      GET: (hit) => hit.status(404),
    });
    expect((await failureOf((await connected(url, {}, QUICK)).callTool(call))).message).toMatch(/no result.*404/);
    expect(seen('tools/call')).toHaveLength(1);
  });
});

test.each([-32020, -32022])('a tool that has run, and passes on the error %i, is not called again', async (code) => {
  const { url, seen } = await scripted('modern', {
    'tools/list': (hit) => hit.result({ tools: [{ ...call, inputSchema: { type: 'object' } }] }),
    'tools/call': (hit) => hit.json({ error: { code, message: 'From further upstream' } }),
  });
  expect(await failureOf((await connected(url)).callTool(call))).toMatchObject({ code });
  expect(seen('tools/call')).toHaveLength(1);
});

describe('a listen stream', () => {
  test('is reopened after a drop, and what was missed counts as changed', async () => {
    const { url, seen } = await scripted('modern', { 'subscriptions/listen': (hit) => hit.acknowledge() });
    const onChanged = vi.fn();
    await connected(url, { listChanged: { tools: { onChanged, autoRefresh: false, debounceMs: 0 } } }, QUICK);
    seen('subscriptions/listen')[0].res.destroy();
    await vi.waitFor(() => expect(onChanged).toHaveBeenCalledWith(null, null), 5000);
    expect(seen('subscriptions/listen')).toHaveLength(2);
  });

  test('is given up, with a report, when the budget is spent', async () => {
    const { url, seen } = await scripted('modern', { 'subscriptions/listen': (hit) => hit.acknowledge().res.end() });
    const client = await connected(url, {}, QUICK);
    client.onerror = vi.fn();
    expect(await (await client.listen({ toolsListChanged: true })).closed).toBe('remote');
    expect(seen('subscriptions/listen')).toHaveLength(4);
    expect(client.onerror).toHaveBeenCalledExactlyOnceWith(
      expect.objectContaining({ message: expect.stringContaining('3 attempts') }),
    );
  });

  test('outlives the request timeout, and ends when the server says so', async () => {
    const { url, seen } = await scripted('modern', { 'subscriptions/listen': (hit) => hit.acknowledge() });
    const subscription = await (await connected(url)).listen({ toolsListChanged: true }, { timeout: 500 });
    await sleep(600);
    const [hit] = seen('subscriptions/listen');
    hit.event({ id: hit.body.id, result: { resultType: 'complete' } }).res.end();
    expect(await subscription.closed).toBe('graceful');
  });
});

describe('Retry-After', () => {
  test('is waited for', async () => {
    const times: number[] = [];
    const { url } = await scripted('modern', {
      'tools/call': (hit) =>
        times.push(Date.now()) > 1 ? hit.result(textResult('done')) : hit.status(429, { 'retry-after': '1' }),
    });
    expect(textOf(await (await connected(url)).callTool(call))).toBe('done');
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(990);
  });

  test.each([
    [503, '0', 4],
    [429, '3600', 1],
    [500, '0', 1],
  ])('of a %i with %s s is reported after %i requests', async (status, wait, requests) => {
    const { url, seen } = await scripted('modern', {
      'tools/call': (hit) => hit.status(status, { 'retry-after': wait }),
    });
    expect(await failureOf((await connected(url, {}, QUICK)).callTool(call))).toMatchObject({ status });
    expect(seen('tools/call')).toHaveLength(requests);
  });
});

describe('negotiation over HTTP', () => {
  test.each([
    ['an empty 200', (hit) => hit.status(200)],
    ['an empty 202', (hit) => hit.status(202)],
    ['an empty JSON body', (hit) => hit.status(200, { 'content-type': 'application/json' })],
    ['a {} result', (hit) => hit.result({})],
    ['a null id', (hit) => hit.json({ id: null, error: { code: -32000, message: 'Not initialized' } })],
    ['a 500', (hit) => hit.status(500)],
    ['an empty stream', (hit) => hit.stream().res.end()],
    ['a reset', (hit) => hit.res.destroy()],
    [
      'a list of old revisions',
      (hit) => hit.json({ error: { code: -32022, message: 'No', data: { supported: ['2025-11-25'] } } }, 400),
    ],
  ])('%s leads to the handshake with no wait', async (_name, act) => {
    const { url } = await scripted('legacy', { 'server/discover': act });
    expect((await connected(url, { versionNegotiation: { probe: { timeoutMs: 600_000 } } })).getProtocolEra()).toBe(
      'legacy',
    );
  });

  test('silence leads to the handshake, and the probe is dropped', async () => {
    const { url, seen } = await scripted('legacy', { 'server/discover': () => undefined });
    expect((await connected(url, { versionNegotiation: { probe: { timeoutMs: 50 } } })).getProtocolEra()).toBe(
      'legacy',
    );
    await vi.waitFor(() => expect(seen('server/discover')[0].res.closed).toBe(true));
    expect(seen('notifications/cancelled')).toEqual([]);
  });

  test('no revision in common and a pin never lead to the handshake, and a 401 outlasts its failure', async () => {
    const error = { code: -32022, message: 'No', data: { supported: ['2099-01-01'] } };
    const future = await scripted('modern', { 'server/discover': (hit) => hit.json({ error }, 400) });
    const locked = await scripted('modern', { 'server/discover': (hit) => hit.status(401) });
    const old = await scripted('legacy');
    expect(await failureOf(connected(future.url))).toMatchObject({ code: -32022, supported: ['2099-01-01'] });
    expect(await failureOf(connected(locked.url))).toMatchObject({ code: SdkErrorCode.ClientHttpAuthentication });
    const pinned = connected(old.url, { versionNegotiation: { mode: { pin: '2026-07-28' } } });
    expect(await failureOf(pinned)).toMatchObject({ code: SdkErrorCode.EraNegotiationFailed });
    expect([future, old].flatMap(({ seen }) => seen('initialize'))).toEqual([]);
  });

  test('the wait for a login is neither silence nor a timeout', async () => {
    const { url } = await scripted('modern', {
      'server/discover': (hit) => (hit.req.headers.authorization ? hit.result(DISCOVERED) : hit.status(401)),
    });
    let token: string | undefined;
    const onUnauthorized = async () => {
      token = await sleep(1200, 'token');
    };
    const client = await connected(url, {}, { timeout: 1000, authProvider: { token: () => token, onUnauthorized } });
    expect(client.getProtocolEra()).toBe('modern');
  });

  test('prior connects with no round trip, and is dropped if the server has changed', async () => {
    const error = { code: -32022, message: 'No', data: { supported: ['2025-11-25'] } };
    const { url, hits } = await scripted('legacy', {
      'tools/call': (hit) =>
        hit.req.headers['mcp-method'] ? hit.json({ error }, 400) : hit.result(textResult('done')),
    });
    const client = await connected(url, {}, { prior: { kind: 'modern', discover: DISCOVERED } });
    expect([hits.length, client.getProtocolEra()]).toEqual([0, 'modern']);
    expect(textOf(await client.callTool(call))).toBe('done');
    expect(client.getProtocolEra()).toBe('legacy');
  });

  test('a session id resumes with no handshake, and terminateSession ends it', async () => {
    const { url, hits, seen } = await scripted('legacy');
    const transport = new StreamableHTTPClientTransport(url, { sessionId: 'kept', protocolVersion: '2025-06-18' });
    await (await connected(transport)).ping();
    expect(hits[0].req.headers).toMatchObject({ 'mcp-session-id': 'kept', 'mcp-protocol-version': '2025-06-18' });
    await transport.terminateSession();
    expect([hits[0].method, seen('DELETE').map(sessionOf), transport.sessionId]).toEqual(['ping', ['kept'], undefined]);
  });

  test('a call made while connecting waits, and an abort ends connecting', async () => {
    const client = newClient();
    const connecting = client.connect((await scripted('legacy')).url);
    expect((await client.callTool(call)).content).toEqual([]);
    await connecting;
    const { url } = await scripted('modern', { 'server/discover': () => undefined });
    const error = await failureOf(connected(url, {}, { signal: AbortSignal.timeout(50) }));
    expect(error.code).toBe(SdkErrorCode.RequestAborted);
  });
});

test('an abort, a 413 and a close are three errors that say so', async () => {
  const { url, seen } = await scripted('modern', {
    'tools/list': () => undefined,
    'tools/call': (hit) => hit.status(413),
  });
  const client = await connected(url);
  const aborted = await failureOf(client.listTools(undefined, { signal: AbortSignal.timeout(20) }));
  const tooLarge = await failureOf(client.callTool(call));
  const before = seen('tools/list').length;
  const waiting = failureOf(client.listTools());
  await vi.waitFor(() => expect(seen('tools/list').length).toBeGreaterThan(before));
  await client.close();
  expect(aborted).toMatchObject({ code: SdkErrorCode.RequestAborted, message: expect.stringContaining('aborted') });
  expect(tooLarge).toMatchObject({ status: 413, message: expect.stringContaining('too large') });
  expect(await waiting).toMatchObject({
    code: SdkErrorCode.ConnectionClosed,
    message: expect.stringContaining('client was closed'),
  });
  expect(await failureOf(client.listTools())).toMatchObject({ code: SdkErrorCode.NotConnected });
});
