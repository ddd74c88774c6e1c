import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { type Hit, programPath, scripted } from './support.js';

const JSON_TYPE = { 'content-type': 'application/json' };
const STREAM_TYPE = { 'content-type': 'text/event-stream' };

function pour({ res }: Hit, headers: object, start: string, piece: string | Buffer): void {
  const more = () => res.write(piece, (error) => error || more());
  res.writeHead(200, headers).write(start, more);
}

function reply({ res, body }: Hit, value: string): void {
  res.writeHead(200, JSON_TYPE).end(`{"jsonrpc":"2.0","id":${body.id},"result":{"structuredContent":${value}}}`);
}

const REPLIES: Record<string, [(hit: Hit) => void, RegExp]> = {
  body: [(hit) => pour(hit, JSON_TYPE, '"', 'x'.repeat(1 << 20)), /maxBufferSize/],
  event: [(hit) => pour(hit, STREAM_TYPE, 'data: ', 'x'.repeat(1 << 20)), /maxBufferSize/],
  lines: [(hit) => pour(hit, STREAM_TYPE, '\n', 'data: x\n'.repeat(1 << 14)), /pieces/],
  bomb: [
    (hit) => pour(hit, { ...JSON_TYPE, 'content-encoding': 'gzip' }, '', gzipSync(Buffer.alloc(16 << 20, 32))),
    /maxBufferSize/,
  ],
  values: [(hit) => reply(hit, `[${'{},'.repeat(10_000_000)}0]`), /1000000 values/],
  nesting: [(hit) => reply(hit, '['.repeat(200_000) + ']'.repeat(200_000)), /nested/],
  fine: [(hit) => reply(hit, `"${'x'.repeat(20 << 20)}"`), /^resolved$/],
};

test('a client with 256 MB of heap refuses each excess, and goes on', async () => {
  const { url } = await scripted('modern', { 'tools/call': (hit) => REPLIES[hit.body.params.name][0](hit) });
  const args = [
    '--max-old-space-size=256',
    '--import',
    'tsx',
    programPath('small-heap.ts'),
    url,
    ...Object.keys(REPLIES),
  ];
  const outcomes = JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
  for (const [name, [, expected]] of Object.entries(REPLIES)) expect(outcomes[name], name).toMatch(expected);
});
