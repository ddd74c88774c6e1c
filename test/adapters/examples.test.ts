import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { WebSocketClientTransport } from 'mcpwire/client';
import { StdioClientTransport } from 'mcpwire/client/stdio';
import { expect, test, vi } from 'vitest';
import { WebSocket } from 'ws';
import { OURS, V1, V2 } from './support.js';

const argsFor = (name: string) => ['--import', 'tsx', `examples/${name}.ts`];

test('one server counts across stdio, HTTP and WebSocket, and stops when its host leaves', async () => {
  vi.stubGlobal('WebSocket', WebSocket);
  const args = [...argsFor('every-transport'), '0'];
  const child = new StdioClientTransport({ command: process.execPath, args, stderr: 'pipe' });
  const announced = once(child.stderr, 'data');
  const host = await OURS.connect(child);
  const [http, ws] = Array.from(String(await announced).matchAll(/\w+:\/\/\S+/g), ([url]) => new URL(url));
  const onSocket = await OURS.connect(new WebSocketClientTransport(ws));
  const counts: string[] = [];
  for (const peer of [host, await V1.connect(http), await V2.connect(http), onSocket])
    counts.push(await peer.call('count'));
  expect(counts).toEqual(['1', '2', '3', '4']);

  const watcher = new WebSocket(ws, 'mcp');
  await once(watcher, 'open');
  const [[code]] = await Promise.all([once(watcher, 'close'), host.client.close()]);
  expect(code).toBe(1001);
});

test('a custom transport carries a call, and lets the process end', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, argsFor('custom-transport'));
  expect(stdout).toContain('Hello over a port');
});
