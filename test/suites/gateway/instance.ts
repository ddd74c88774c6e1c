// One gateway of a fleet, in front of one URL or else a command that keeps state. It prints its own URL when it is ready.
import { Redis } from 'ioredis';
import { createGateway } from 'mcpwire/gateway';
import { serve } from 'mcpwire/node';
import { redisBackend } from 'mcpwire/redis';

const { redis, upstream } = JSON.parse(String(process.argv[2]));
const backend = redisBackend(new Redis(redis, { lazyConnect: true }), { leaseMs: 2000 });
const command = { command: process.execPath, args: ['test/gateway/fixtures/stateful.mjs'], waitMs: 30_000 };
const { url } = await serve(createGateway({ mcpServers: { jobs: upstream ? { url: upstream } : command } }), {
  port: 0,
  backend,
});
console.log(String(url));
