import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createNotes } from '../server/fixtures/notes.js';
import { gate, legacy, listen } from '../support/wire.js';
import {
  fixture,
  gatewayOf,
  heard,
  isRunning,
  json,
  local,
  remote,
  SOON,
  scratchFile,
  text,
  toolNames,
} from './support.js';

it('restarts a child that dies, restores subscriptions, and never repeats the call', async () => {
  const gateway = gatewayOf({ up: fixture('modern') });
  const client = await local(gateway, { era: 'legacy' });
  const [updates, changes] = [heard(client, 'resources/updated'), heard(client, 'tools/list_changed')];
  await client.subscribeResource({ uri: 'note://n/1' });
  const file = scratchFile();

  await expect(text(client, 'die', { file })).resolves.toContain('exited with code 7');
  await vi.waitFor(() => expect(changes).toHaveLength(1), SOON);
  // The resource may have changed while no child was subscribed.
  await vi.waitFor(() => expect(updates).toHaveLength(1), SOON);
  await text(client, 'touch');
  await vi.waitFor(() => expect(updates).toHaveLength(2), SOON);
  expect(readFileSync(file, 'utf8')).toBe('ran\n');
  expect(gateway.errors).toEqual([expect.stringMatching(/"up".*exited with code 7/)]);
});

it('serves the rest while one upstream is broken and one is slow, and announces the late one', async () => {
  const gateway = gatewayOf({
    broken: { command: '/opt/private/missing', args: ['--key=hunter2'] },
    slow: { ...fixture('modern', { START_MS: '1500' }), waitMs: 100 },
    notes: createNotes(),
  });
  const client = await remote((await listen(gateway)).url, 'modern');
  const changes = heard(client, 'tools/list_changed');
  const early = await toolNames(client);
  expect(early).toContain('notes_add');
  expect(early).not.toContain('slow_add');
  expect(await client.callTool({ name: 'broken_any' })).toMatchObject({
    isError: true,
    content: [{ text: 'The upstream server "broken" failed' }],
  });
  await expect(client.getPrompt({ name: 'broken_any' })).rejects.toThrow(/^The upstream server "broken" failed$/);

  await vi.waitFor(() => expect(changes.length).toBeGreaterThan(0), SOON);
  await vi.waitFor(async () => expect(await toolNames(client)).toContain('slow_add'), SOON);
  expect(gateway.errors.filter((each) => each.includes('/opt/private/missing'))).toHaveLength(1);
  expect(gateway.errors).toContainEqual(expect.stringMatching(/"slow".*100 ms/));
  await expect(gateway.upstreams.broken.start()).rejects.toThrow('ENOENT');
});

it('replaces an upstream only with one that starts, and lets calls and questions finish on the old one', async () => {
  const EDITION = scratchFile('first');
  const traffic: string[] = [];
  const ontraffic = (direction, message) => traffic.push(`${direction} ${message.method ?? 'reply'}`);
  const gateway = gatewayOf({ dev: { ...fixture('modern', { EDITION }), ontraffic } });
  const [asked, replaced] = [gate(), gate()];
  const elicitation = async ({ message }) => {
    asked.open();
    await replaced.opened;
    return message === 'Which size?' ? { size: 'small' } : { count: 1 };
  };
  const client = await local(gateway, { answers: { elicitation } });
  const changes = heard(client, 'tools/list_changed');
  const pid = await json(client, 'pid');
  expect(traffic).toEqual(expect.arrayContaining(['out tools/call', 'in reply']));

  writeFileSync(EDITION, 'broken');
  await expect(gateway.upstreams.dev.replace()).rejects.toThrow('exited with code 3');
  expect([await text(client, 'edition'), changes]).toEqual(['first', []]);

  writeFileSync(EDITION, 'second');
  const running = [text(client, 'edition', { ms: 3000 }), text(client, 'order')];
  await asked.opened;
  await gateway.upstreams.dev.replace();
  expect(await text(client, 'edition')).toMatch(/replaced.*lost.*has not run/);
  expect(await text(client, 'edition')).toBe('second');
  expect(await running[0]).toBe('first');
  replaced.open();
  expect(await running[1]).toBe('1 small');
  expect(changes).toHaveLength(1);
  await vi.waitFor(() => expect(isRunning(pid)).toBe(false), SOON);
  expect(gateway.errors).toEqual([]);
});

it('follows an HTTP upstream through a restart', async () => {
  const first = await listen(createNotes());
  const client = await local(gatewayOf({ up: { url: first.url } }));
  expect(await text(client, 'effects')).toBe('0');
  await first.close({ drainMs: 0 });
  expect(await client.callTool({ name: 'effects' })).toMatchObject({ isError: true });
  expect(await toolNames(client)).toContain('add');
  await listen(createNotes(), { port: first.port });
  await vi.waitFor(async () => expect(await text(client, 'effects')).toBe('0'), SOON);
});

describe.skipIf(process.platform === 'win32')('no child or grandchild is left', () => {
  const stubborn = fixture('legacy', { STUBBORN: '1' });

  it('after close()', async () => {
    const gateway = gatewayOf({ stubborn });
    const pids = await json(await local(gateway), 'pids');
    expect(pids.map(isRunning)).toEqual([true, true]);
    await gateway.close();
    expect(pids.map(isRunning)).toEqual([false, false]);
  });

  it('after the host quits while a call waits for the start', async () => {
    const { command, args } = fixture('gateway', {}, JSON.stringify({ slow: fixture('modern', { START_MS: '3000' }) }));
    const gateway = spawn(command, args, { stdio: ['pipe', 'ignore', 'inherit'] });
    onTestFinished(() => void gateway.kill());
    gateway.stdin.end(`${JSON.stringify(legacy('tools/call', { name: 'pid' }))}\n`);
    expect(await once(gateway, 'exit')).toEqual([0, null]);
  });

  it.each(['the host quits', 'process.exit()', 'SIGTERM'])('after %s', async (ending) => {
    const { command, args } = fixture('gateway', {}, JSON.stringify({ stubborn }));
    const gateway = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'] });
    onTestFinished(() => void gateway.kill());
    const call = (name: string) => gateway.stdin.write(`${JSON.stringify(legacy('tools/call', { name }))}\n`);
    call('pids');
    const [line] = await once(createInterface(gateway.stdout), 'line');
    const pids = JSON.parse(JSON.parse(line).result.content[0].text);
    expect(pids.map(isRunning)).toEqual([true, true]);

    if (ending === 'SIGTERM') gateway.kill(ending);
    else if (ending === 'process.exit()') call('exit');
    else gateway.stdin.end();
    expect(await once(gateway, 'exit')).toEqual(ending === 'SIGTERM' ? [null, ending] : [0, null]);
    await vi.waitFor(() => expect(pids.map(isRunning)).toEqual([false, false]), SOON);
  });
});
