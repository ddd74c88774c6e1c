// The workload over HTTP, on a Redis if it is given one, with room for many listeners. It also runs on the official SDK.
import { toNodeHandler } from 'mcpwire/node';
import { type Backend, createMcpHandler } from 'mcpwire/server';
import { listen } from './faces.js';
import { createServer } from './sdk-definition.js';
import { type Settings, settings } from './workload.js';

const { factory, redis }: Settings & { redis?: string } = settings;

async function backendAt(url: string): Promise<Backend> {
  const [{ Redis }, { redisBackend }] = await Promise.all([import('ioredis'), import('mcpwire/redis')]);
  return redisBackend(new Redis(url, { lazyConnect: true }));
}

const backend = redis === undefined ? undefined : await backendAt(redis);
await listen(
  toNodeHandler(createMcpHandler(factory ? createServer : createServer(), { backend, maxSubscriptions: 100_000 })),
);
