import { setTimeout as sleep } from 'node:timers/promises';
import { mount } from 'mcpwire/gateway';
import { McpServer } from 'mcpwire/server';
import { serveWebSocket } from 'mcpwire/websocket';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { gate, INFO, legacy, listen, modern, user } from '../support/wire.js';
import {
  ERAS,
  fixture,
  gatewayOf,
  heard,
  isRunning,
  json,
  LOST,
  local,
  perSessionNotes,
  remote,
  SOON,
  STATEFUL,
  text,
  toolNames,
  withUsers,
} from './support.js';

describe.each(ERAS)('%s callers', (era) => {
  it.each([
    ['users', true, false],
    ['tokens with no subject', false, false],
    ['users behind a mounted gateway', true, true],
    ['tokens with no subject behind a mounted gateway', false, true],
  ])("that are %s get none of each other's state, lists, changes, updates or logs", async (_name, named, nested) => {
    const gateway = gatewayOf({ up: STATEFUL });
    const connect = await withUsers(nested ? gatewayOf({ gateway }) : gateway, era, named);
    const [ada, bob] = [await connect('ada'), await connect('bob')];
    const [adas, bobs] = [ada, bob].map((client) =>
      ['tools/list_changed', 'resources/updated', 'message'].map((method) => heard(client, method)),
    );
    for (const client of [ada, bob]) await client.subscribeResource({ uri: 'note://it' });

    await text(ada, 'note', { set: 'secret' });
    await vi.waitFor(() => expect(adas.map(({ length }) => length)).toEqual([1, 1, 1]), SOON);
    expect([await toolNames(ada), await toolNames(bob)]).toEqual([['secret'], ['nothing']]);
    expect([await text(ada, 'note'), await text(bob, 'note')]).toEqual(['secret', 'nothing']);
    expect(bobs).toEqual([[], [], []]);
  });

  it('have a session each at a legacy URL', async () => {
    const connect = await withUsers(gatewayOf({ up: { url: (await listen(perSessionNotes())).url } }), era);
    await text(await connect('ada'), 'note', { set: 'secret' });
    expect(await text(await connect('bob'), 'note')).toBe('nothing');
    expect(await text(await connect('ada'), 'note')).toBe('secret');
  });

  it('of one user keep one state, and the one that can answer is asked', async () => {
    const connect = await withUsers(gatewayOf({ up: STATEFUL }), era);
    const plain = await connect('ada');
    await text(plain, 'note', { set: 'draft' });
    const asker = await connect('ada', (client) =>
      client.setRequestHandler('elicitation/create', () => ({ action: 'decline' })),
    );
    expect([await text(asker, 'ask'), await text(plain, 'ask')]).toEqual(['decline', 'refused']);
    await plain.close();
    await asker.setLoggingLevel('error');
    expect(await text(asker, 'note')).toBe('draft');
  });

  it('free their processes when their sockets close', async () => {
    const sockets = await serveWebSocket(gatewayOf({ up: STATEFUL }), { port: 0, auth: false });
    onTestFinished(() => sockets.close());
    const [first, second] = [await remote(sockets.url, era), await remote(sockets.url, era)];
    const pids = [await json(first, 'pid'), await json(second, 'pid')];
    await first.close();
    await vi.waitFor(() => expect(pids.map(isRunning)).toEqual([false, true]), SOON);
  });
});

it('keeps the process of a session that has left the cache, and ends it on DELETE', async () => {
  const gateway = gatewayOf({ up: STATEFUL });
  const { url, session, call } = await listen(gateway);
  const headers = await session();
  const pid = async () => Number((await call(legacy('tools/call', { name: 'pid' }), headers)).result.content[0].text);
  const first = await pid();
  for (let round = 0; round < 21; round++) {
    await Promise.all(Array.from({ length: 50 }, async () => call(legacy('ping'), await session())));
  }
  expect(await pid()).toBe(first);
  await fetch(url, { method: 'DELETE', headers });
  await vi.waitFor(() => expect(isRunning(first)).toBe(false), SOON);
});

it("ends a deleted session's subscriptions at a shared upstream", async () => {
  const server = new McpServer(INFO);
  const hooks: string[] = [];
  server.registerResource('it', 'note://it', {}, () => ({ contents: [] }));
  server.use('resources/unsubscribe', (_request, _ctx, next) => hooks.push('-') && next());
  const { url, session, call } = await listen(gatewayOf({ up: { url: (await listen(server)).url } }));
  const headers = await session();
  await call(legacy('resources/subscribe', { uri: 'note://it' }), headers);
  await fetch(url, { method: 'DELETE', headers });
  await vi.waitFor(() => expect(hooks).toEqual(['-']), SOON);
});

describe('a caller that has lost its connection is told once', () => {
  const users = (gateway, ...names: string[]) =>
    Promise.all(names.map((name) => local(gateway, { authInfo: user(name) })));

  it('at the cap, where the longest idle one is closed', async () => {
    const [ada, bob, eve] = await users(gatewayOf({ up: { ...STATEFUL, maxConnections: 2 } }), 'ada', 'bob', 'eve');
    for (const client of [bob, ada, bob, eve]) await text(client, 'note', { set: 'draft' });
    expect(await text(bob, 'note')).toBe('draft');
    await toolNames(ada);
    expect(await text(ada, 'note', { set: 'lost' })).toMatch(/maxConnections.*lost.*has not run/);
    expect(await text(ada, 'note')).toBe('nothing');
  });

  it('after a crash between calls, which costs no other caller anything', async () => {
    const gateway = gatewayOf({ up: STATEFUL });
    const [ada, bob] = await users(gateway, 'ada', 'bob');
    for (const client of [ada, bob]) await text(client, 'note', { set: 'draft' });
    process.kill(await json(ada, 'pid'));
    await vi.waitFor(() => expect(gateway.errors).toHaveLength(1), SOON);
    expect(await text(ada, 'note')).toMatch(LOST);
    expect([await text(ada, 'note'), await text(bob, 'note')]).toEqual(['nothing', 'draft']);
  });

  it('by the call that a crash fails', async () => {
    const [ada] = await users(gatewayOf({ up: STATEFUL }), 'ada');
    expect(await text(ada, 'die')).toMatch(LOST);
    expect(await text(ada, 'note')).toBe('nothing');
  });

  it('when a legacy URL has ended its session', async () => {
    const server = perSessionNotes();
    server.registerTool('session', {}, (ctx) => String(ctx.sessionId));
    const { url } = await listen(server);
    const [ada] = await users(gatewayOf({ up: { url } }), 'ada');
    await text(ada, 'note', { set: 'draft' });
    await fetch(url, { method: 'DELETE', headers: { 'mcp-session-id': await text(ada, 'session') } });
    expect(await text(ada, 'note')).toMatch(LOST);
    expect(await text(ada, 'note')).toBe('nothing');
  });
});

it("waits for one caller's list although another's connection is slow", async () => {
  const server = perSessionNotes();
  let lists = 0;
  server.use('tools/list', (_request, _ctx, next) => (lists++ === 0 ? gate().opened : sleep(100)).then(next));
  const gateway = gatewayOf({ up: { url: (await listen(server)).url, waitMs: 1500 } });
  expect(await toolNames(await local(gateway, { authInfo: user('ada') }))).toEqual([]);
  expect(await toolNames(await local(gateway, { authInfo: user('bob') }))).toEqual(['note']);
});

it('refuses a new caller while every connection is busy, and closes none', async () => {
  const gateway = gatewayOf({ up: { ...STATEFUL, maxConnections: 1 } });
  const [asked, refused] = [gate(), gate()];
  const elicitation = () => {
    asked.open();
    return refused.opened.then(() => ({}));
  };
  const asking = text(await local(gateway, { authInfo: user('ada'), answers: { elicitation } }), 'ask');
  await asked.opened;
  expect(await text(await local(gateway, { authInfo: user('bob') }), 'note')).toContain('busy');
  refused.open();
  expect(await asking).toBe('accept');
});

it('follows a task in a child across the refresh of a token that has no subject', async () => {
  const connect = await withUsers(gatewayOf({ up: fixture('modern') }), 'modern', false);
  const answer = (client) =>
    client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { name: 'Ada' } }));
  const { task } = await (await connect('old', answer)).tasks.start({ name: 'job' });
  expect(await (await connect('new', answer)).tasks.wait(task.taskId)).toMatchObject({
    content: [{ text: 'job for Ada' }],
  });
});

it('gives a mounted client with state to one caller, unless it is shared', async () => {
  const upstream = await local(perSessionNotes(), { era: 'legacy' });
  for (const shared of [false, true]) {
    const server = new McpServer(INFO);
    server.server.onerror = () => undefined;
    mount(server, upstream, { shared });
    const note = async (name: string, args = {}) => {
      const request = modern('tools/call', { name: 'note', arguments: args });
      return (await server.handleMessage(request, { authInfo: user(name) })).result.content[0].text;
    };
    await note('ada', { set: 'secret' });
    expect(await note('bob')).toMatch(shared ? 'secret' : "another caller's state");
    expect(await note('ada')).toBe('secret');
  }
});

it('tells the callers whose state a replacement has lost, once, and no others', async () => {
  const gateway = gatewayOf({ up: STATEFUL, other: STATEFUL });
  const [ada, bob] = await Promise.all(['ada', 'bob'].map((name) => local(gateway, { authInfo: user(name) })));
  for (const name of ['up_note', 'other_note']) await text(ada, name, { set: 'draft' });
  await toolNames(bob);
  for (const EDITION of ['2', '3']) await gateway.upstreams.up.replace({ ...STATEFUL, env: { EDITION } });
  await toolNames(ada);
  expect(await text(ada, 'up_note', { set: 'lost' })).toMatch(/replaced.*lost.*has not run/);
  const notes = [await text(ada, 'up_note'), await text(ada, 'other_note'), await text(bob, 'up_note')];
  expect(notes).toEqual(['nothing', 'draft', 'nothing']);
});

it('tells the callers whose state a restart has lost, unless it is asked not to', async () => {
  const gateway = gatewayOf({ up: STATEFUL });
  const [ada, bob] = await Promise.all(['ada', 'bob'].map((name) => local(gateway, { authInfo: user(name) })));
  await text(ada, 'note', { set: 'draft' });
  await toolNames(bob);
  await gateway.upstreams.up.replace();
  expect(await text(ada, 'note', { set: 'lost' })).toMatch(/replaced.*lost.*has not run/);
  expect([await text(ada, 'note'), await text(bob, 'note')]).toEqual(['nothing', 'nothing']);
  await text(ada, 'note', { set: 'draft' });
  await gateway.upstreams.up.replace(undefined, { tellCallers: false });
  expect(await text(ada, 'note')).toBe('nothing');
});
