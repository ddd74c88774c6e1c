// Upstreams that have one name and different entries. A call runs only on the entry of the gateway that received it.
import { createGateway, type UpstreamSource } from 'mcpwire/gateway';
import { memoryBackend, type ServerSource } from 'mcpwire/server';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { listen } from '../support/wire.js';
import { gatewayOf, json, LOST, perSessionNotes, remote, STATEFUL, text, toolNames, withUsers } from './support.js';

const edition = (EDITION: string) => ({ ...STATEFUL, env: { EDITION } });

describe.each(['a user', 'an anonymous caller'])('%s on one backend', (who) => {
  function fleet() {
    const backend = memoryBackend();
    return async (source: ServerSource) => {
      if (who === 'a user') return (await withUsers(source, 'modern', true, { backend }))('ada');
      return remote((await listen(source, { backend })).url, 'modern');
    };
  }

  it.each(['env', 'args', 'url'])('is told whenever a call reaches an instance with another %s', async (field) => {
    const entryOf = async (value: string): Promise<UpstreamSource> => {
      if (field === 'url') return { url: (await listen(perSessionNotes())).url };
      return field === 'env' ? edition(value) : { ...STATEFUL, args: [...STATEFUL.args, value] };
    };
    const connect = fleet();
    const old = await connect(gatewayOf({ up: await entryOf('1') }));
    const next = await connect(gatewayOf({ up: await entryOf('2') }));
    await text(old, 'note', { set: 'draft' });
    expect(await toolNames(next)).not.toContain('draft');
    expect(await text(old, 'note')).toBe('draft');
    expect(await text(next, 'note', { set: 'lost' })).toMatch(/info\.name.*lost.*has not run/);
    expect([await text(next, 'note'), await text(next, 'note', { set: 'new' })]).toEqual(['nothing', 'new']);
    expect(await text(old, 'note')).toMatch(LOST);
    expect(await text(old, 'note')).toBe('nothing');
  });

  it('keeps a state at each of two gateways with different names', async () => {
    const connect = fleet();
    const start = (name: string) => connect(gatewayOf({ up: edition(name) }, { info: { name, version: '1' } }));
    const [one, two] = [await start('one'), await start('two')];
    await text(one, 'note', { set: 'first' });
    await text(two, 'note', { set: 'second' });
    expect([await text(one, 'note'), await text(two, 'note')]).toEqual(['first', 'second']);
  });
});

it.each([
  ['counts a variable that an entry picks from process.env', () => ({ EDITION: `${process.env.EDITION}` }), LOST],
  ['ignores a copy of the whole of process.env', () => ({ ...process.env }), /^draft$/],
])('%s', async (_name, envOf, expected) => {
  onTestFinished(() => void vi.unstubAllEnvs());
  const backend = memoryBackend();
  const start = async (value: string) => {
    vi.stubEnv('EDITION', value);
    const gateway = gatewayOf({ up: { ...STATEFUL, env: envOf() as Record<string, string> } });
    return (await withUsers(gateway, 'modern', true, { backend }))('ada');
  };
  await text(await start('1'), 'note', { set: 'draft' });
  expect(await text(await start('2'), 'note')).toMatch(expected);
});

it.each([true, false])('replaces an entry with another, with tellCallers: %s', async (tellCallers) => {
  const gateway = gatewayOf({ up: edition('1') });
  const ada = await (await withUsers(gateway, 'modern', true, { backend: memoryBackend() }))('ada');
  await text(ada, 'note', { set: 'draft' });
  await gateway.upstreams.up.replace(edition('2'), { tellCallers });
  if (tellCallers) expect(await text(ada, 'note')).toMatch(LOST);
  expect(await text(ada, 'note')).toBe('nothing');
});

it.each([
  ['equal', '1'],
  ['different', '2'],
])("keeps apart %s entries of one name in a factory's nested gateways", async (_name, second) => {
  const nest = (up: UpstreamSource) => createGateway({ mcpServers: { up } });
  const factory = () => createGateway({ mcpServers: { a: nest(edition('1')), b: nest(edition(second)) } });
  const ada = await (await withUsers(factory, 'modern'))('ada');
  await text(ada, 'a_note', { set: 'draft' });
  expect([await text(ada, 'b_note'), await text(ada, 'a_note')]).toEqual(['nothing', 'draft']);
  expect(await json(ada, 'a_pid')).not.toBe(await json(ada, 'b_pid'));
});
