// Servers, and the proxies in front of them, that bend the rules of HTTP, sessions and paging.
import { text } from 'node:stream/consumers';
import { InMemoryTaskStore } from '@modelcontextprotocol/sdk/experimental/tasks';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { McpServer as V1Server } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioClientTransport } from 'mcpwire/client/stdio';
import { describe, expect, test, vi } from 'vitest';
import {
  connected,
  failureOf,
  INFO,
  INITIALIZED,
  programPath,
  QUICK,
  scripted,
  textOf,
  textResult,
} from '../client/support.js';
import { ERAS, gatewayOf, local } from '../gateway/support.js';

describe('a refused probe', () => {
  const headers = { authorization: 'Bearer good' };

  test.each([401, 403])('falls back after %i', async (status) => {
    const { url } = await scripted('legacy', { 'server/discover': (hit) => hit.status(status) });
    expect((await connected(url, {}, { headers })).getProtocolEra()).toBe('legacy');
  });

  test('starts no login while the handshake takes the token', async () => {
    const { url } = await scripted('legacy', { 'server/discover': (hit) => hit.status(401) });
    const authProvider = { token: async () => 'good', onUnauthorized: vi.fn() };
    expect((await connected(url, {}, { authProvider })).getProtocolEra()).toBe('legacy');
    expect(authProvider.onUnauthorized).not.toHaveBeenCalled();
  });

  test('renews a token that both refuse, and stays modern', async () => {
    let token = 'old';
    const guarded = (result) => (hit) =>
      hit.req.headers.authorization === 'Bearer new' ? hit.result(result) : hit.status(401);
    const { url } = await scripted('modern', {
      'server/discover': guarded({ supportedVersions: ['2026-07-28'], capabilities: {} }),
      initialize: guarded(INITIALIZED),
    });
    const authProvider = {
      token: async () => token,
      onUnauthorized: async () => {
        token = 'new';
      },
    };
    expect((await connected(url, {}, { authProvider })).getProtocolEra()).toBe('modern');
  });
});

describe("a Python server's output", () => {
  const start = (style: string) =>
    new StdioClientTransport({
      command: process.execPath,
      args: [programPath('pydantic-like.mjs'), style],
      stderr: 'pipe',
    });
  const SLOW = { versionNegotiation: { probe: { timeoutMs: 1 } } };

  test.each([
    ['plain', {}, []],
    ['rich', {}, []],
    ['plain', SLOW, []],
    ['rich', SLOW, []],
    ['crashing', {}, ['Démarré']],
  ])('about the probe is hidden, and the rest is not: %s, %j', async (style, options, firstStart) => {
    const transport = start(style);
    const output = text(transport.stderr);
    await (await connected(transport, options)).close();
    const shown = [...firstStart, 'Démarré', 'INFO initialize', 'INFO notifications/initialized', ''];
    expect((await output).split(/\n\s*/)).toEqual(shown);
  });

  test('about another crash is shown', async () => {
    const transport = start('broken');
    const output = text(transport.stderr);
    await expect(connected(transport)).rejects.toThrow(/KeyError: API_KEY/);
    expect((await output).match(/Traceback.*\n.*\n.*API_KEY/g)).toHaveLength(2);
  });
});

test.each([
  ['ignores the cursor', { first: ['a', 'x'], x: ['a', 'x'] }, 'a'],
  ['repeats its last cursor', { first: ['a', 'x'], x: ['b', 'x'] }, 'ab'],
  ['goes round', { first: ['a', 'x'], x: ['b', 'y'], y: ['a', 'x'] }, 'ab'],
])('a list that %s gives each page once', async (_, pages, expected) => {
  const { url } = await scripted('legacy', {
    'prompts/list': (hit) => {
      const [name, nextCursor] = pages[hit.body.params?.cursor ?? 'first'];
      hit.result({ prompts: [{ name }], nextCursor });
    },
  });
  const { prompts } = await (await connected(url)).listPrompts();
  expect(prompts.map(({ name }) => name).join('')).toBe(expected);
});

test.each(['', '\n', '\r\n'])('a last event that ends with %j is read', async (ending) => {
  const { url } = await scripted('modern', {
    'tools/call': (hit) =>
      hit
        .stream()
        .res.end(`data: ${JSON.stringify({ jsonrpc: '2.0', id: hit.body.id, result: textResult('ok') })}${ending}`),
  });
  expect(textOf(await (await connected(url)).callTool({ name: 'a' }))).toBe('ok');
});

test('an event that is cut short is fetched again', async () => {
  const server = await scripted('legacy', {
    'tools/call': (hit) => hit.stream('id: 1\ndata:\n\nid: 2\ndata: {"jsonrpc":').res.end(),
    GET: (hit) => {
      if (hit.req.headers['last-event-id'] !== '1') return hit.status(405);
      hit.stream().event({ id: server.seen('tools/call')[0].body.id, result: textResult('ok') });
    },
  });
  expect(textOf(await (await connected(server.url, {}, QUICK)).callTool({ name: 'a' }))).toBe('ok');
});

test.each([
  [{ id: null, error: { code: -32000, message: 'Bad Request: No valid session ID provided' } }, 2],
  [{ id: null, error: { code: -32000, message: 'Bad Request: Server not initialized' } }, 2],
  [{ error: { code: -32600, message: 'Unknown session' } }, 2],
  [{ error: { code: -32602, message: 'There is no therapy session on that day' } }, 1],
  [{ id: null, error: { code: -32000, message: 'Bad Request' } }, 1],
])('after a 400 with %j there are %i handshakes', async (refusal, handshakes) => {
  const server = await scripted('legacy', {
    'tools/call': (hit) =>
      server.seen('initialize').length === 1 ? hit.json(refusal, 400) : hit.result(textResult('ok')),
  });
  const outcome = await (await connected(server.url)).callTool({ name: 'a' }).then(textOf, () => 'failed');
  expect([outcome, server.seen('initialize').length]).toEqual([handshakes === 2 ? 'ok' : 'failed', handshakes]);
});

test.each([-32602, -32603])('a 400 with the code %i replaces the session if a ping gets it too', async (code) => {
  const reply = (result) => (hit) =>
    server.seen('initialize').length === 1
      ? hit.json({ error: { code, message: 'Invalid session ID' } }, 400)
      : hit.result(result);
  const server = await scripted('legacy', { 'tools/call': reply(textResult('ok')), ping: reply({}) });
  expect(textOf(await (await connected(server.url)).callTool({ name: 'a' }))).toBe('ok');
  expect([server.seen('initialize').length, server.seen('tools/call').length]).toEqual([2, 2]);
});

test.each([
  [404, { code: -32601, message: 'Method not found' }],
  [400, { code: -32601, message: 'This session does not support ping' }],
])("a handler's error about a session does not run again when a ping gets %i with %j", async (status, error) => {
  const server = await scripted('legacy', {
    'tools/call': (hit) => hit.json({ error: { code: -32603, message: 'Charged, but the session expired' } }, 400),
    ping: (hit) => hit.json({ error }, status),
  });
  await expect((await connected(server.url)).callTool({ name: 'a' })).rejects.toThrow('Charged');
  expect(server.seen('tools/call')).toHaveLength(1);
});

test('an output schema for another validator is applied as far as it can be read', async () => {
  const properties = {
    name: { type: 'string', pattern: '(?i)^(?P<first>\\w+)\\Z' },
    size: { type: 'number', required: true, minimum: 0, exclusiveMinimum: true },
  };
  const { url } = await scripted('legacy', {
    'tools/list': (hit) =>
      hit.result({ tools: [{ name: 'a', inputSchema: {}, outputSchema: { type: 'object', properties } }] }),
    'tools/call': (hit) => hit.result({ content: [], structuredContent: hit.body.params.arguments }),
  });
  const client = await connected(url);
  await client.listTools();
  const call = (size) => client.callTool({ name: 'a', arguments: { name: 'Ada', size } });
  expect((await call(1)).structuredContent).toEqual({ name: 'Ada', size: 1 });
  await expect(call(-1)).rejects.toThrow(/size: must be >= 0/);
});

test.each([
  [{ oneOf: [{ format: 'date' }, { format: 'date-time' }] }, '2025-01-31'],
  [{ oneOf: [{ $ref: '#/$defs/day' }, { maxLength: 10, format: 'email' }] }, '2025-01-31'],
  [{ oneOf: [{ $ref: '#/$defs/day' }, { const: 'never' }] }, 'never'],
  [{ oneOf: [{ pattern: '(?P<a>a)' }, { const: 'b' }] }, 'b'],
  [{ not: { format: 'email' } }, 'Ada'],
  [JSON.parse('{ "if": { "format": "email" }, "then": { "minLength": 5 } }'), 'Ada'],
  [{ type: 'array', contains: { format: 'email' }, maxContains: 1 }, ['ada@example.com', 'Ada']],
])('output is not refused because a rule of %j is ignored', async (rules, value) => {
  const properties = { field: { type: 'string', ...rules }, exact: { not: { const: 1 } } };
  const outputSchema = { type: 'object', properties, $defs: { day: { format: 'date' } } };
  const { url } = await scripted('legacy', {
    'tools/list': (hit) => hit.result({ tools: [{ name: 'a', inputSchema: {}, outputSchema }] }),
    'tools/call': (hit) => hit.result({ content: [], structuredContent: hit.body.params.arguments }),
  });
  const client = await connected(url);
  await client.listTools();
  const echo = (sent) => client.callTool({ name: 'a', arguments: sent });
  expect((await echo({ field: value })).structuredContent).toEqual({ field: value });
  for (const wrong of [{ field: 1 }, { exact: 1 }]) await expect(echo(wrong)).rejects.toThrow('does not match');
});

test('a list with no content reaches a legacy caller of a gateway as text', async () => {
  const { url } = await scripted('modern', {
    'tools/list': (hit) => hit.result({ tools: [{ name: 'a', inputSchema: {} }] }),
    'tools/call': (hit) => hit.result({ content: [], structuredContent: [1, 2] }),
  });
  const client = await local(gatewayOf({ up: { url: String(url) } }), { era: 'legacy' });
  expect(textOf(await client.callTool({ name: 'a' }))).toBe('[1,2]');
});

test('a task of 2025-11-25 that leaves out its ttl is followed', async () => {
  const task = {
    taskId: 't',
    status: 'completed',
    createdAt: '2025-01-01T00:00:00Z',
    lastUpdatedAt: '2025-01-01T00:00:00Z',
  };
  const { url } = await scripted('legacy', {
    initialize: (hit) =>
      hit.result({ ...INITIALIZED, capabilities: { tools: {}, tasks: { requests: { tools: { call: {} } } } } }),
    'tools/list': (hit) =>
      hit.result({ tools: [{ name: 'a', inputSchema: {}, execution: { taskSupport: 'required' } }] }),
    'tools/call': (hit) => hit.result({ task }),
    'tasks/get': (hit) => hit.result(task),
    'tasks/result': (hit) => hit.result(textResult('ok')),
  });
  expect(textOf(await (await connected(url)).callTool({ name: 'a' }))).toBe('ok');
});

test('a session that is gone with 410 is replaced', async () => {
  const server = await scripted('legacy', {
    'tools/call': (hit) =>
      server.seen('initialize').length === 1 ? hit.status(410, {}, 'Session expired') : hit.result(textResult('ok')),
  });
  expect(textOf(await (await connected(server.url)).callTool({ name: 'a' }))).toBe('ok');
});

test.each([undefined, (url, init) => fetch(url, init)])('cookies go back, from that client only', async (fetch) => {
  const server = await scripted('modern', {
    'tools/call': (hit) =>
      hit.result(textResult(hit.req.headers.cookie ?? ''), { 'set-cookie': hit.body.params.arguments.set }),
  });
  const call = async (client, set = [], options = {}) =>
    textOf(await client.callTool({ name: 'a', arguments: { set } }, options));
  const client = await connected(server.url, {}, { fetch });
  await call(client, [
    'lb=one; Expires=Fri, 01 Jan 2100 00:00:00 GMT; Path=/',
    'b=c==; HttpOnly',
    'old=1; Expires=Thu, 01 Jan 1970 00:00:01 GMT',
  ]);
  expect(await call(client, ['b=; Max-Age=0'])).toBe('lb=one; b=c==');
  expect(await call(client, ['user=ada'], { headers: { Cookie: 'own=1' } })).toBe('own=1; lb=one');
  expect(await call(client)).toBe('lb=one');
  expect(await call(await connected(server.url, {}, { fetch }))).toBe('');
});

test('a cookie does not cross origins, either way, where redirects are followed', async () => {
  const echo = (name) => (hit) => hit.result(textResult(hit.req.headers.cookie ?? ''), { 'set-cookie': `${name}=1` });
  const other = await scripted('modern', { 'tools/call': echo('other') });
  const own = await scripted('modern', {
    'tools/call': (hit) =>
      hit.body.params.name === 'moved' ? hit.status(307, { location: String(other.url) }) : echo('own')(hit),
  });
  const client = await connected(own.url, {}, { requestInit: { redirect: 'follow' } });
  const seen = [];
  for (const name of ['a', 'moved', 'a']) seen.push(textOf(await client.callTool({ name })));
  expect(seen).toEqual(['', '', 'own=1']);
});

describe('a tool of 2025-11-25 that requires a task', () => {
  async function connect() {
    const taskStore = new InMemoryTaskStore();
    const capabilities = { tasks: { cancel: {}, requests: { tools: { call: {} } } } };
    const server = new V1Server(INFO, { capabilities, taskStore });
    server.registerTool('plain', {}, () => textResult('plain'));
    for (const name of ['completed', 'failed', 'endless']) {
      const createTask = async ({ taskStore }) => {
        const task = await taskStore.createTask({ pollInterval: 10 });
        const result = { ...textResult(name), isError: name === 'failed' };
        if (name !== 'endless') setTimeout(() => taskStore.storeTaskResult(task.taskId, name, result), 20);
        return { task };
      };
      server.experimental.tasks.registerToolTask(name, { execution: { taskSupport: 'required' } }, { createTask });
    }
    const [near, far] = InMemoryTransport.createLinkedPair();
    await server.connect(far);
    return { client: await connected(near), taskStore };
  }

  test('is followed to its result, listed or not', async () => {
    const { client } = await connect();
    for (const name of ['completed', 'plain']) expect(textOf(await client.callTool({ name }))).toBe(name);
    expect(await client.callTool({ name: 'failed' })).toMatchObject({ ...textResult('failed'), isError: true });
    const { task } = await client.tasks.start({ name: 'completed' });
    expect(textOf(await client.tasks.wait(task.taskId))).toBe('completed');
  });

  test('is cancelled with its call', async () => {
    const { client, taskStore } = await connect();
    const { taskId } = await failureOf(client.callTool({ name: 'endless' }, { timeout: 300 }));
    await expect.poll(async () => (await taskStore.getTask(taskId))?.status).toBe('cancelled');
  });

  test.each(ERAS)('is an ordinary tool to a %s caller of a gateway', async (era) => {
    const gateway = gatewayOf({ up: (await connect()).client });
    const client = await local(gateway, { era });
    const tool = (await client.listTools()).tools.find(({ name }) => name.endsWith('completed'));
    expect(tool.execution).toBeUndefined();
    expect(textOf(await client.callTool({ name: tool.name }))).toBe('completed');
  });

  test('has its questions answered', async () => {
    const task = { taskId: 't', status: 'input_required', createdAt: '', lastUpdatedAt: '', ttl: null };
    const server = await scripted('legacy', {
      initialize: (hit) =>
        hit.result({ ...INITIALIZED, capabilities: { tools: {}, tasks: { requests: { tools: { call: {} } } } } }),
      'tools/list': (hit) =>
        hit.result({ tools: [{ name: 'a', inputSchema: { type: 'object' }, execution: { taskSupport: 'required' } }] }),
      'tools/call': (hit) => hit.result({ task }),
      'tasks/get': (hit) => hit.result(task),
      'tasks/result': (hit) => hit.stream().event({ id: 'q', method: 'roots/list' }),
      POST: (hit) => {
        hit.status(202);
        const [waiting] = server.seen('tasks/result');
        waiting.event({ id: waiting.body.id, result: textResult(hit.body.result.roots[0].uri) });
      },
    });
    const onquestion = () => ({ roots: [{ uri: 'file:///a' }] });
    expect(textOf(await (await connected(server.url)).callTool({ name: 'a' }, { onquestion }))).toBe('file:///a');
  });
});
