// A factory makes a gateway for each request, and its callers' connections outlive those.
import { readFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { createGateway, type UpstreamSource } from 'mcpwire/gateway';
import { type McpRequestContext, memoryBackend, WebStandardStreamableHTTPServerTransport } from 'mcpwire/server';
import { describe, expect, it, vi } from 'vitest';
import { headersFor, legacy, listen } from '../support/wire.js';
import {
  ERAS,
  gatewayOf,
  heard,
  isRunning,
  json,
  LOST,
  perSessionNotes,
  remote,
  SOON,
  STATEFUL,
  scratchFile,
  text,
  toolNames,
  withUsers,
} from './support.js';

function factoryOf(entry: (request: McpRequestContext) => UpstreamSource) {
  const errors: string[] = [];
  const onerror = ({ message }) => errors.push(message);
  const factory = (request: McpRequestContext) => createGateway({ mcpServers: { up: entry(request) }, onerror });
  return Object.assign(factory, { errors });
}

describe.each(ERAS)('%s callers of a factory', (era) => {
  it.each(['a command', 'a legacy URL', 'a gateway made outside'])('each keep their state in %s', async (kind) => {
    const { url } = await listen(perSessionNotes());
    const outside = gatewayOf({ up: STATEFUL });
    const factory = factoryOf(() => ({ 'a command': { ...STATEFUL }, 'a legacy URL': { url } })[kind] ?? outside);
    const connect = await withUsers(factory, era);
    const [ada, bob] = [await connect('ada'), await connect('bob')];
    await text(ada, 'note', { set: 'draft' });
    expect([await text(bob, 'note'), await text(ada, 'note')]).toEqual(['nothing', 'draft']);
    expect([factory.errors, outside.errors]).toEqual([[], []]);
  });

  it('get the lists, changes and updates of their own connection', async () => {
    const connect = await withUsers(
      factoryOf(() => STATEFUL),
      era,
    );
    const [ada, bob] = [await connect('ada'), await connect('bob')];
    const [adas, bobs] = [ada, bob].map((client) =>
      ['tools/list_changed', 'resources/updated'].map((method) => heard(client, method)),
    );
    for (const client of [ada, bob]) await client.subscribeResource({ uri: 'note://it' });
    await text(ada, 'note', { set: 'secret' });
    await vi.waitFor(() => expect(adas.map(({ length }) => length)).toEqual([1, 1]), SOON);
    expect([await toolNames(ada), await toolNames(bob)]).toEqual([['secret'], ['nothing']]);
    expect(bobs).toEqual([[], []]);
  });
});

it('ends a process with its session, and the others with the handler', async () => {
  const { url, session, call, close } = await listen(factoryOf(() => STATEFUL));
  const sessions = [await session(), await session()];
  const pids: number[] = [];
  for (const each of sessions)
    pids.push(Number((await call(legacy('tools/call', { name: 'pid' }), each)).result.content[0].text));
  await fetch(url, { method: 'DELETE', headers: sessions[0] });
  await vi.waitFor(() => expect(pids.map(isRunning)).toEqual([false, true]), SOON);
  await close();
  expect(pids.map(isRunning)).toEqual([false, false]);
});

it('leaves no process behind for the handshakes of a nested gateway that it makes', async () => {
  const file = scratchFile();
  const script = `require('fs').appendFileSync(process.env.PIDS, process.pid + ' '); import('./${STATEFUL.args[0]}')`;
  const inner = factoryOf(() => ({ ...STATEFUL, args: ['-e', script], env: { PIDS: file } }));
  const connect = await withUsers(factoryOf(inner), 'legacy');
  const running = () => readFileSync(file, 'utf8').trim().split(' ').map(Number).filter(isRunning);
  for (const _client of [1, 2, 3]) expect(await text(await connect('ada'), 'note')).toBe('nothing');
  await vi.waitFor(() => expect(running()).toHaveLength(1), SOON);
  await connect.close();
  expect(running()).toEqual([]);
});

it('tells a caller once that its entry has changed', async () => {
  let EDITION = '1';
  const ada = await (
    await withUsers(
      factoryOf(() => ({ ...STATEFUL, env: { EDITION } })),
      'modern',
    )
  )('ada');
  await text(ada, 'note', { set: 'draft' });
  EDITION = '2';
  expect(await text(ada, 'note', { set: 'lost' })).toMatch(/same entry.*lost.*has not run/);
  expect(await text(ada, 'note')).toBe('nothing');
});

it('keeps at most maxConnections entries of one name, and tells the caller whose entry it closes', async () => {
  const factory = factoryOf(({ authInfo }) => ({
    ...STATEFUL,
    maxConnections: 1,
    env: { WHO: `${authInfo?.subject}` },
  }));
  const connect = await withUsers(factory, 'modern');
  const [ada, bob] = [await connect('ada'), await connect('bob')];
  const pid = await json(ada, 'pid');
  await text(bob, 'note');
  await vi.waitFor(() => expect(isRunning(pid)).toBe(false), SOON);
  expect(await text(ada, 'note')).toMatch(LOST);
  expect(await text(ada, 'note')).toBe('nothing');
});

it('keeps no gateway in memory for a caller whose connection it has closed', async () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const { url } = await listen(perSessionNotes());
  const factory = factoryOf(() => ({ url, maxConnections: 1 }));
  const made: WeakRef<object>[] = [];
  const connect = await withUsers((request) => {
    const gateway = factory(request);
    made.push(new WeakRef(gateway.server));
    return gateway;
  }, 'modern');
  for (let user = 0; user < 20; user++) await text(await connect(`user-${user}`), 'note');
  await vi.waitFor(() => {
    collect();
    expect(made.filter((each) => each.deref()).length).toBeLessThan(10);
  }, SOON);
});

it("never sends a request with the credentials of another request's entry", async () => {
  const server = perSessionNotes();
  server.registerTool('token', {}, (ctx) => String(ctx.http?.req?.headers.get('authorization')));
  const { url } = await listen(server);
  let token = '';
  const factory = factoryOf(() => {
    const own = token;
    return { url, authProvider: { token: () => own } };
  });
  const client = await remote((await listen(factory)).url, 'modern');
  for (token of ['first', 'second', 'first']) expect(await text(client, 'token')).toBe(`Bearer ${token}`);
});

it('restarts an upstream of a gateway that was made outside, and tells its callers', async () => {
  const outside = gatewayOf({ up: STATEFUL });
  const ada = await (
    await withUsers(
      factoryOf(() => outside),
      'modern',
    )
  )('ada');
  await text(ada, 'note', { set: 'draft' });
  await outside.upstreams.up.replace();
  expect(await text(ada, 'note')).toMatch(LOST);
  expect(await text(ada, 'note')).toBe('nothing');
});

it("keeps a caller's state across the instances of a factory", async () => {
  const backend = memoryBackend();
  const start = async () =>
    (
      await withUsers(
        factoryOf(() => STATEFUL),
        'modern',
        true,
        { backend },
      )
    )('ada');
  const [first, second] = [await start(), await start()];
  await text(first, 'note', { set: 'draft' });
  expect(await text(second, 'note')).toBe('draft');
});

it('reports, once, that a gateway which is connected for each request loses its state', async () => {
  const factory = factoryOf(() => STATEFUL);
  for (const set of ['one', 'two']) {
    const transport = new WebStandardStreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await factory({ era: 'legacy' }).connect(transport);
    const message = legacy('tools/call', { name: 'note', arguments: { set } });
    const init = { method: 'POST', headers: headersFor(message), body: JSON.stringify(message) };
    expect(await (await transport.handleRequest(new Request('http://localhost/mcp', init))).text()).toContain(set);
    await transport.close();
  }
  await vi.waitFor(() => expect(factory.errors).toEqual([expect.stringContaining('Create the gateway once')]), SOON);
});
