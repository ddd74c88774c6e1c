// One process of a fleet: the conformance fixture and a few tools more. It prints its URL when it is ready.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { serve } from 'mcpwire/node';
import { redisBackend } from 'mcpwire/redis';
import { createTaskWorker } from 'mcpwire/server';
import * as z from 'zod';
import { createFixture } from '../../conformance/fixture.js';
import type { InstanceSettings } from './processes.js';

const { redis, worker, concurrency, journal }: InstanceSettings = JSON.parse(String(process.argv[2]));
const backend = redisBackend(new Redis(redis, { lazyConnect: true }), { concurrency, leaseMs: 2000 });
const server = createFixture();
const NAME = z.object({ name: z.string() });

server.registerTool('pid', { description: 'Says which process serves it' }, () => `${process.pid}`);

server.registerTool('interview', { description: 'Asks twice' }, async (ctx) => {
  const [first, second] = [await ctx.ask('First?', NAME), await ctx.ask('Second?', NAME)];
  return `${first.content?.name} ${second.content?.name}`;
});

server.registerTool(
  'hang',
  { description: 'Asks, then announces its cancellation as a change of tools' },
  async (ctx) => {
    await ctx.ask('Ready?', NAME);
    await ctx.progress(1);
    await new Promise((resolve) => ctx.mcpReq.signal.addEventListener('abort', resolve));
    server.sendToolListChanged();
    return 'late';
  },
);

server.registerTool(
  'touch',
  { description: 'Updates a resource', inputSchema: z.object({ uri: z.string() }) },
  (args) => server.sendResourceUpdated(args).then(() => 'touched'),
);

for (const idempotent of [true, false]) {
  const config = { description: 'Notes that it ran', inputSchema: z.object({ n: z.number() }), task: { idempotent } };
  server.registerTool(idempotent ? 'repeatable' : 'once', config, async ({ n }) => {
    appendFileSync(String(journal), `${n} ${process.pid}\n`);
    await sleep(200);
    return `${n}`;
  });
}

// Outages are what some tests are about.
const onerror = (error: Error): unknown => error.message.startsWith('Redis failed') || console.error(error);
const running = worker
  ? { ...createTaskWorker(server, { backend, onerror }), url: 'worker:' }
  : await serve(server, { port: 0, backend, onerror, retryInterval: 100 });
process.once('SIGTERM', () => void running.close({ drainMs: 500 }));
console.log(String(running.url));
