import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { SdkErrorCode } from 'mcpwire/client';
import { getDefaultEnvironment, StdioClientTransport } from 'mcpwire/client/stdio';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connected, DISCOVERED, failureOf, newClient, program, programPath, scripted, textOf } from './support.js';

const probing = (timeoutMs: number) => ({ versionNegotiation: { probe: { timeoutMs } } });

function counted(...args: string[]) {
  const folder = mkdtempSync(join(tmpdir(), 'mcpwire-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const SPAWN_LOG = join(folder, 'spawns');
  return {
    transport: program('scripted.mjs', args, { env: { SPAWN_LOG } }),
    spawns: () => readFileSync(SPAWN_LOG).length,
  };
}

describe('negotiation', () => {
  test.each([
    ['modern', 'modern', 1],
    ['error', 'legacy', 1],
    ['empty', 'legacy', 1],
    ['null-id', 'legacy', 1],
    ['exit', 'legacy', 2],
  ])('a probe answered with %s gives %s, with no wait and %i spawns', async (probe, era, expected) => {
    const { transport, spawns } = counted(probe);
    const client = newClient(probing(600_000));
    client.onclose = vi.fn();
    await client.connect(transport);
    expect(client.getProtocolEra()).toBe(era);
    expect(textOf(await client.callTool({ name: 'echo' }))).toContain('echo');
    expect(spawns()).toBe(expected);
    expect(client.onclose).not.toHaveBeenCalled();
  });

  test('a transport that its owner closes during the probe is not started again', async () => {
    const { transport, spawns } = counted('silent');
    const connecting = failureOf(connected(transport, probing(600_000)));
    await vi.waitFor(() => expect(spawns()).toBe(1), 10_000);
    await transport.close();
    expect([(await connecting).code, spawns()]).toEqual([SdkErrorCode.ConnectionClosed, 1]);
  });

  test('silence gives the handshake, by default and in one spawn', async () => {
    const { transport, spawns } = counted('silent');
    expect((await connected(transport)).getNegotiatedProtocolVersion()).toBe('2025-06-18');
    expect(spawns()).toBe(1);
  });

  test('a server of ours that starts after the handshake was sent is still modern', async () => {
    const args = ['--import', 'tsx', programPath('own.ts')];
    const client = await connected(new StdioClientTransport({ command: process.execPath, args }), probing(1));
    expect(client.getProtocolEra()).toBe('modern');
    expect(textOf(await client.callTool({ name: 'era' }))).toBe('modern');
  });

  test('probe.maxRetries lengthens the wait for a silent server', async () => {
    const { url, seen } = await scripted('modern', {
      'server/discover': (hit) => setTimeout(() => hit.result(DISCOVERED), 100),
    });
    await connected(url, { versionNegotiation: { probe: { timeoutMs: 10, maxRetries: 10_000 } } });
    expect(seen('initialize')).toEqual([]);
  });

  test.each([
    ['modern', 'modern'],
    ['dual', 'modern'],
    ['error', 'legacy'],
    ['exit', 'legacy'],
  ])('a slow start does not change the outcome of %s', async (probe, era) => {
    expect((await connected(program('scripted.mjs', [probe, 'slow']), probing(20))).getProtocolEra()).toBe(era);
  });
});

test('a child that cannot start gives its exit code and last words', async () => {
  const error = await failureOf(connected(program('scripted.mjs', ['broken'], { stderr: 'pipe' })));
  expect(error.message).toMatch(/exited with code 3[\s\S]*DATABASE_URL is not set/);
  expect(error).toMatchObject({ code: SdkErrorCode.ConnectionClosed, data: { exitCode: 3 } });
});

test('a missing command is named', async () => {
  const error = await failureOf(connected(new StdioClientTransport({ command: 'no-such-command' })));
  expect(error).toMatchObject({ code: 'ENOENT', message: expect.stringContaining('Cannot start no-such-command') });
});

test('an exit in mid-call rejects it, closes once, and explains later calls', async () => {
  const client = await connected(program('scripted.mjs', ['modern']));
  client.onclose = vi.fn();
  expect((await failureOf(client.callTool({ name: 'crash' }))).message).toContain('exited with code 7');
  expect((await failureOf(client.listTools())).message).toMatch(/^Not connected.*code 7/);
  await client.close();
  expect(client.onclose).toHaveBeenCalledOnce();
});

test('piped stderr that nobody reads does not block the child', async () => {
  const client = await connected(program('scripted.mjs', ['modern'], { stderr: 'pipe' }));
  expect(textOf(await client.callTool({ name: 'log' }))).toBe('logged');
});

test('piped stderr that is read arrives whole', async () => {
  const transport = program('scripted.mjs', ['modern'], { stderr: 'pipe' });
  let size = 0;
  transport.stderr?.on('data', (chunk) => {
    size += chunk.length;
  });
  await (await connected(transport)).callTool({ name: 'log' });
  await vi.waitFor(() => expect(size).toBe(4 << 20), 10_000);
});

test.skipIf(process.platform !== 'linux')('closing ends the whole tree behind a shell', async () => {
  const args = ['-c', '"$0" "$1" modern stubborn; true', process.execPath, programPath('scripted.mjs')];
  const client = await connected(new StdioClientTransport({ command: 'sh', args }));
  const pids = textOf(await client.callTool({ name: 'pids' })).split(' ');
  const isAlive = (pid: string): boolean => {
    try {
      return !/\) Z/.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    } catch {
      return false;
    }
  };
  expect(pids.map(isAlive)).toEqual([true, true]);
  await client.close();
  expect(pids.map(isAlive)).toEqual([false, false]);
});

test('five images of 4 MB arrive', async () => {
  const { content } = await (await connected(program('scripted.mjs', ['modern']))).callTool({ name: 'images' });
  expect(content.map((block) => Object(block).data.length)).toEqual(Array(5).fill(4 << 20));
});

test('a reply over the limit fails only its own call', async () => {
  const client = await connected(program('scripted.mjs', ['modern'], { maxBufferSize: 1 << 20 }));
  const [big, small] = await Promise.all([
    failureOf(client.callTool({ name: 'images' })),
    client.callTool({ name: 'echo' }),
  ]);
  expect(big.message).toContain('maxBufferSize');
  expect(textOf(small)).toContain('echo');
});

test('a banner on stdout goes to onerror, and nowhere without one', async () => {
  const stderr = vi.spyOn(console, 'error');
  onTestFinished(() => stderr.mockRestore());
  await connected(program('scripted.mjs', ['modern', 'banner']));
  expect(stderr).not.toHaveBeenCalled();
  const client = newClient();
  client.onerror = vi.fn();
  await client.connect(program('scripted.mjs', ['modern', 'banner']));
  expect(client.onerror).toHaveBeenCalledOnce();
});

test('a server inherits few variables', () => {
  vi.stubEnv('API_KEY', 'secret');
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(getDefaultEnvironment()).toHaveProperty('PATH');
  expect(getDefaultEnvironment()).not.toHaveProperty('API_KEY');
});

test.each([
  ['stdio', 200_000],
  ['http', 30_000],
])('the heap stays flat over %s for %i calls', { timeout: 300_000 }, async (transport, calls) => {
  const args = ['--expose-gc', '--import', 'tsx', programPath('heap.ts'), transport, String(calls)];
  const [early, late] = JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
  expect(late - early).toBeLessThan(1_000_000);
});
