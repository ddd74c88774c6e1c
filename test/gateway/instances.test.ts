// Several gateways on one backend. A caller's connection is held by one of them, and the others forward to it.
import type { UpstreamSource } from 'mcpwire/gateway';
import { type Backend, McpServer, memoryBackend } from 'mcpwire/server';
import { describe, expect, it, vi } from 'vitest';
import { gate, headersFor, INFO, type Json, legacy, listen, modern } from '../support/wire.js';
import {
  ERAS,
  fixture,
  gatewayOf,
  heard,
  isRunning,
  json,
  LOST,
  perSessionNotes,
  SOON,
  STATEFUL,
  text,
  toolNames,
  withUsers,
} from './support.js';

/** A backend that records all that passes through it, and drops the messages that `drops` picks. */
function watchedBackend() {
  const { bus, store, ...rest } = memoryBackend();
  const traffic: string[] = [];
  const faults = { drops: (_message: string): boolean => false };
  const recorded = (name: string) => [
    name,
    (...args: unknown[]) => traffic.push(JSON.stringify(args)) && store[name](...args),
  ];
  const backend: Backend = {
    ...rest,
    store: Object.fromEntries(Object.keys(store).map(recorded)),
    bus: {
      ...bus,
      publish: async (topic, message) =>
        (traffic.push(message) && faults.drops(message)) || bus.publish(topic, message),
    },
  };
  return { backend, traffic, faults };
}

async function fleet(up: UpstreamSource | (() => UpstreamSource), era = 'modern', hasSubject = true) {
  const { backend, ...watched } = watchedBackend();
  const start = async () => {
    const gateway = gatewayOf({ up: typeof up === 'function' ? up() : up });
    return { gateway, connect: await withUsers(gateway, era, hasSubject, { backend }) };
  };
  return { first: await start(), second: await start(), start, ...watched };
}

describe.each(ERAS)('%s callers', (era) => {
  it.each([
    ['users', true],
    ['tokens with no subject', false],
  ])('that are %s have one state on all instances, with its lists, changes, updates and logs', async (_name, named) => {
    const { first, second, traffic } = await fleet(STATEFUL, era, named);
    const [here, there, bob] = [
      await first.connect('ada-key'),
      await second.connect('ada-key'),
      await second.connect('bob'),
    ];
    const [adas, bobs] = [there, bob].map((client) =>
      ['tools/list_changed', 'resources/updated', 'message'].map((method) => heard(client, method)),
    );
    const pid = await json(here, 'pid');
    // Without a subject, each legacy session is a caller of its own.
    if (era === 'legacy' && !named) return expect(await json(there, 'pid')).not.toBe(pid);
    expect(await toolNames(there)).toEqual(['nothing']);
    for (const client of [there, bob]) await client.subscribeResource({ uri: 'note://it' });
    await text(there, 'note', { set: 'secret' });
    await vi.waitFor(() => expect(adas.map(({ length }) => length)).toEqual([1, 1, 1]), SOON);
    expect([await text(here, 'note'), await text(bob, 'note')]).toEqual(['secret', 'nothing']);
    await text(here, 'note', { set: 'changed' });
    expect([await toolNames(there), await toolNames(bob)]).toEqual([['changed'], ['nothing']]);
    expect([bobs, first.gateway.errors, second.gateway.errors]).toEqual([[[], [], []], [], []]);
    if (!named) expect(traffic.join()).not.toContain('ada-key');
  });

  it('get progress, logs, questions, tasks, errors and cancellation through another instance', async () => {
    const { first, second } = await fleet(fixture('modern'), era);
    const calls: string[] = [];
    for (const [name, { gateway }] of Object.entries({ first, second }))
      gateway.use('tools/call', ({ params }, _ctx, next) => calls.push(`${name} ${params.name}`) && next());
    const pid = await json(await first.connect('ada'), 'pid');
    const ada = await second.connect('ada', (client) =>
      client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { name: 'Ada' } })),
    );
    const logs = heard(ada, 'message');
    await ada.setLoggingLevel('error');
    const progress: Json[] = [];
    await ada.callTool({ name: 'report', arguments: { text: 'hello' } }, { onprogress: (each) => progress.push(each) });
    expect([progress, logs]).toMatchObject([[{ progress: 1, total: 2, message: 'half' }], [{ data: 'hello' }]]);
    expect(await text(ada, 'job')).toBe('job for Ada');
    expect(calls).toEqual(['first pid', 'second report', 'second job']);
    await expect(ada.getPrompt({ name: 'refused' })).rejects.toMatchObject({ code: 4711, data: { why: 'because' } });
    const abort = new AbortController();
    await expect(
      ada.callTool({ name: 'hang' }, { signal: abort.signal, onprogress: () => abort.abort() }),
    ).rejects.toThrow();
    await vi.waitFor(async () => expect(await json(ada, 'seen')).toContain('aborted'), SOON);
    expect(await json(ada, 'pid')).toBe(pid);
  });

  it('are asked for roots, and get a log that follows a call, through another instance', async () => {
    const { first, second } = await fleet(fixture('legacy'), era);
    let uri = 'file:///one';
    const withRoots = (client) => client.setRequestHandler('roots/list', () => ({ roots: [{ uri }] }));
    const [here, there] = [await first.connect('ada', withRoots), await second.connect('ada', withRoots)];
    expect(await json(here, 'roots')).toEqual({ roots: [{ uri }] });
    expect(await json(there, 'roots')).toEqual({ roots: [{ uri }] });
    // A modern client has no way to be reached between calls.
    if (era === 'modern') return;
    const logs = heard(there, 'message');
    await text(there, 'log', { secret: 'mine' });
    await vi.waitFor(() => expect(logs.map(({ data }) => data)).toEqual(['mine', 'mine, later']), SOON);
    uri = 'file:///two';
    await there.sendRootsListChanged();
    await vi.waitFor(async () => expect(await json(there, 'roots')).toEqual({ roots: [{ uri }] }), SOON);
  });

  it('have one session at a legacy URL', async () => {
    const { first, second } = await fleet({ url: (await listen(perSessionNotes())).url }, era);
    await text(await first.connect('ada'), 'note', { set: 'secret' });
    expect(await text(await second.connect('ada'), 'note')).toBe('secret');
    expect(await text(await second.connect('bob'), 'note')).toBe('nothing');
  });
});

it('starts one process when first calls reach several instances at once', async () => {
  const { first, second, start } = await fleet(STATEFUL);
  const clients = await Promise.all([first, second, await start()].map(({ connect }) => connect('ada')));
  const pids = await Promise.all([...clients, ...clients].map((client) => json(client, 'pid')));
  expect(new Set(pids).size).toBe(1);
});

it('keeps apart two upstreams of one name in nested gateways', async () => {
  const { first, second } = await fleet(() =>
    gatewayOf({ a: gatewayOf({ up: STATEFUL }), b: gatewayOf({ up: STATEFUL }) }),
  );
  await text(await first.connect('ada'), 'a_note', { set: 'draft' });
  const ada = await second.connect('ada');
  expect([await text(ada, 'a_note'), await text(ada, 'b_note')]).toEqual(['draft', 'nothing']);
});

it('keeps the digits of long numbers in both directions', async () => {
  const script = `require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
    const { id, method } = JSON.parse(line);
    const results = {
      initialize: '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"n","version":"1"}}',
      'tools/list': '{"tools":[]}',
      'tools/call': '{"content":[],"structuredContent":' + /{"n":\\d+}/.exec(line) + '}',
    };
    const outcome = results[method] ? '"result":' + results[method] : '"error":{"code":-32601,"message":"No"}';
    if (id !== undefined) console.log('{"jsonrpc":"2.0","id":' + JSON.stringify(id) + ',' + outcome + '}');
  })`;
  const backend = memoryBackend();
  const request = modern('tools/call', { name: 'echo', arguments: { n: 1 } });
  const body = JSON.stringify(request).replace('"n":1', '"n":9007199254740993');
  for (const _instance of [1, 2]) {
    const { post } = await listen(gatewayOf({ up: { ...STATEFUL, args: ['-e', script] } }), { backend });
    expect(await (await post(body, headersFor(request))).text()).toContain('{"n":9007199254740993}');
  }
});

it('frees the process of a session that is deleted at another instance', async () => {
  const backend = memoryBackend();
  const start = () => listen(gatewayOf({ up: STATEFUL }), { backend });
  const [first, second] = [await start(), await start()];
  const headers = await first.session();
  const pidAt = async ({ call }) =>
    Number((await call(legacy('tools/call', { name: 'pid' }), headers)).result.content[0].text);
  const pid = await pidAt(first);
  expect(await pidAt(second)).toBe(pid);
  await fetch(second.url, { method: 'DELETE', headers });
  await vi.waitFor(() => expect(isRunning(pid)).toBe(false), SOON);
});

it('keeps no record for a shared upstream or a modern URL', async () => {
  const server = new McpServer(INFO);
  server.registerTool('note', {}, () => 'nothing');
  for (const up of [{ ...STATEFUL, shared: true }, { url: (await listen(server)).url }]) {
    const { first, traffic } = await fleet(up);
    const ada = await first.connect('ada');
    traffic.length = 0;
    expect([await text(ada, 'note'), traffic]).toEqual(['nothing', []]);
  }
});

describe('a caller is told once, and its subscription moves,', () => {
  it.each([
    ['has closed', (holder) => holder.connect.close()],
    ['has closed its gateway', (holder) => holder.gateway.upstreams.up.close()],
    ['has restarted the upstream', (holder) => holder.gateway.upstreams.up.replace()],
  ])('when the holder %s', async (_name, end) => {
    const { first, second, start } = await fleet(STATEFUL);
    await text(await first.connect('ada'), 'note', { set: 'draft' });
    await toolNames(await first.connect('bob'));
    const [ada, elsewhere] = [await second.connect('ada'), await (await start()).connect('ada')];
    const updates = heard(ada, 'resources/updated');
    await ada.subscribeResource({ uri: 'note://it' });
    await end(first);
    await vi.waitFor(() => expect(updates).toHaveLength(1), SOON);
    expect(await toolNames(ada)).toEqual(['nothing']);
    expect(await text(elsewhere, 'note', { set: 'lost' })).toMatch(/lost.*has not run/);
    expect([await text(ada, 'note'), await text(await second.connect('bob'), 'note')]).toEqual(['nothing', 'nothing']);
    await text(elsewhere, 'note', { set: 'again' });
    await vi.waitFor(() => expect(updates).toHaveLength(2), SOON);
  });
});

it('tells a caller once of a restart at its own instance, unless it is asked not to', async () => {
  const { first } = await fleet(STATEFUL);
  const ada = await first.connect('ada');
  await text(ada, 'note', { set: 'draft' });
  await first.gateway.upstreams.up.replace();
  expect(await text(ada, 'note')).toMatch(LOST);
  expect(await text(ada, 'note', { set: 'draft' })).toBe('draft');
  await first.gateway.upstreams.up.replace(undefined, { tellCallers: false });
  expect(await text(ada, 'note')).toBe('nothing');
});

it('tells a caller once of a crash at the holder', async () => {
  const { first, second } = await fleet(STATEFUL);
  await text(await first.connect('ada'), 'note', { set: 'draft' });
  const ada = await second.connect('ada');
  expect(await text(ada, 'die')).toMatch(LOST);
  expect(await text(ada, 'note')).toBe('nothing');
});

it.each([
  ['drains', (holder) => holder.connect.close({ drainMs: 30_000 })],
  ['replaces the upstream', (holder) => holder.gateway.upstreams.up.replace()],
])('finishes a forwarded call while the holder %s', async (name, end) => {
  const { first, second } = await fleet(STATEFUL);
  await text(await first.connect('ada'), 'note');
  const [asked, allowed] = [gate(), gate()];
  const ada = await second.connect('ada', (client) =>
    client.setRequestHandler('elicitation/create', () => {
      asked.open();
      return allowed.opened.then(() => ({ action: 'decline' }));
    }),
  );
  const asking = text(ada, 'ask');
  await asked.opened;
  const ending = end(first);
  if (name !== 'drains') await ending;
  await vi.waitFor(async () => expect(await text(ada, 'note')).toMatch(LOST), SOON);
  allowed.open();
  expect(await asking).toBe('decline');
  await ending;
});

it.each(['call', 'reply'])(
  'never repeats a call whose %s message the bus has lost, and keeps the state',
  async (step) => {
    const server = perSessionNotes();
    let runs = 0;
    server.registerTool('count', {}, () => String(++runs));
    const { first, second, faults } = await fleet({ url: (await listen(server)).url });
    await text(await first.connect('ada'), 'note', { set: 'draft' });
    const ada = await second.connect('ada');
    await toolNames(ada);
    faults.drops = (message) => message.includes(`"step":"${step}"`);
    expect(await text(ada, 'count')).toContain('may have run');
    faults.drops = () => false;
    expect([await text(ada, 'note'), runs]).toEqual(['draft', step === 'call' ? 0 : 1]);
  },
);
