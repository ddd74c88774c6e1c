import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, it, onTestFinished } from 'vitest';

const program = (name: string): string[] => [
  '--import',
  'tsx',
  fileURLToPath(new URL(`programs/${name}`, import.meta.url)),
];

async function serveBadly(): Promise<string> {
  const child = spawn(process.execPath, [...program('bad-server.ts'), 'WebSocket']);
  onTestFinished(() => void child.kill());
  return `ws://127.0.0.1:${parseInt((await once(child.stdout, 'data'))[0], 10)}`;
}

it.each(['stdio', 'WebSocket'])('a client with 256 MB of heap refuses each excess over %s', async (transport) => {
  const target = transport === 'stdio' ? [] : [await serveBadly()];
  const args = ['--max-old-space-size=256', ...program('capped-client.ts'), ...target];
  expect(JSON.parse((await promisify(execFile)(process.execPath, args)).stdout)).toEqual({
    nesting: expect.stringMatching(/nested more than 128/),
    values: expect.stringMatching(/more than 1000000 values/),
    items: expect.stringMatching(/content\.0/),
    fine: 'resolved',
    size: expect.stringMatching(/maxBufferSize|payload/),
  });
});
