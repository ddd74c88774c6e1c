// A stdio server with the faults that its arguments name.
import { spawn } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const [probe, ...faults] = process.argv.slice(2);
const write = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
const text = (said) => ({ content: [{ type: 'text', text: said }] });

if (process.env.SPAWN_LOG) appendFileSync(process.env.SPAWN_LOG, 'x');
if (probe === 'broken') {
  console.error('DATABASE_URL is not set');
  process.exit(3);
}
if (faults.includes('banner')) console.log('Server started!');
if (faults.includes('slow')) await sleep(600);
if (faults.includes('stubborn')) {
  process.on('SIGTERM', () => undefined);
  setInterval(() => undefined, 1000);
}

const discovered = { resultType: 'complete', supportedVersions: ['2026-07-28'], capabilities: { tools: {} } };
const PROBES = {
  modern: (id) => write({ id, result: discovered }),
  dual: (id) => write({ id, result: discovered }),
  error: (id) => write({ id, error: { code: -32601, message: 'Method not found' } }),
  empty: (id) => write({ id, result: {} }),
  'null-id': () => write({ id: null, error: { code: -32600, message: 'Invalid request' } }),
  silent() {},
  exit: () => process.exit(1),
};

const TOOLS = {
  echo: (params) => text(JSON.stringify(params)),
  crash: () => process.exit(7),
  pids: () => text(`${process.pid} ${spawn('sleep', ['600'], { stdio: 'ignore' }).pid}`),
  images: () => ({ content: Array(5).fill({ type: 'image', mimeType: 'image/png', data: 'A'.repeat(4 << 20) }) }),
  log: () => new Promise((resolve) => process.stderr.write('x'.repeat(4 << 20), () => resolve(text('logged')))),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (method === 'server/discover') PROBES[probe](id);
  else if (method === 'tools/call') write({ id, result: await TOOLS[params.name](params) });
  else if (method === 'initialize' && probe === 'modern') {
    write({ id, error: { code: -32022, message: 'Too old', data: { supported: ['2026-07-28'], requested: '' } } });
  } else if (method === 'initialize') {
    write({
      id,
      result: { protocolVersion: '2025-06-18', capabilities: {}, serverInfo: { name: 'old', version: '1' } },
    });
  }
}
