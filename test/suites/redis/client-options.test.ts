// The backend copies the settings of a client that the user has made for other purposes.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Redis, type RedisOptions } from 'ioredis';
import { redisBackend } from 'mcpwire/redis';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { modern } from '../../support/wire.js';
import { notesServer, openSession, watch } from '../../tasks/fleet-behaviour.js';
import { instance, soon, textOf } from '../../tasks/support.js';
import { startRedis } from './processes.js';

let redis: Awaited<ReturnType<typeof startRedis>>;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.remove());

test.each<RedisOptions>([
  {},
  { keyPrefix: 'app:', db: 3 },
  { enableOfflineQueue: false, maxRetriesPerRequest: 1, retryStrategy: () => null },
  { maxRetriesPerRequest: null, enableReadyCheck: false },
  { commandTimeout: 2000, socketTimeout: 60_000 },
  { enableAutoPipelining: true },
  { stringNumbers: true },
  { protocol: 2 },
  { replyMapping: 'resp3' },
])('tasks, sessions and changes work with %j, and the client stays open', async (options) => {
  const client = new Redis(redis.url, options);
  onTestFinished(() => client.disconnect());
  const [prefix, errors] = [crypto.randomUUID(), [] as Error[]];
  const member = (concurrency: number) => {
    const server = notesServer();
    server.registerTool('job', { task: true }, () => 'done');
    return instance(server, { backend: redisBackend(client, { prefix, concurrency }), onerror: (e) => errors.push(e) });
  };
  const [a, b] = [member(0), member(1)];
  const { messages } = watch(
    await b.post(modern('subscriptions/listen', { notifications: { toolsListChanged: true } })),
  );
  for (const _ of [1, 2]) expect(textOf((await a.reaches(await a.start('job'), 'completed')).result)).toBe('done');
  const session = await openSession(a);
  const stream = watch(await b.send('GET', undefined, session));
  a.handler.notify.toolsChanged();
  await soon(() => expect([messages.length, stream.messages.length]).toEqual([2, 1]));
  await Promise.all([a, b].map(({ handler }) => handler.close()));

  expect(errors).toEqual([]);
  const keys = await client.keys(`*${prefix}*`);
  expect(keys).not.toEqual([]);
  expect(keys.filter((key) => !key.startsWith(`${options.keyPrefix ?? ''}${prefix}:`))).toEqual([]);
  expect(keys.filter((key) => /:jobs:tasks:(active|wait)$/.test(key))).toEqual([]);
});

test('a connection that is lost for only a moment is reported', async () => {
  const [client, errors] = [new Redis(redis.url), [] as string[]];
  onTestFinished(() => client.disconnect());
  const { call } = instance(notesServer(), { backend: redisBackend(client), onerror: (e) => errors.push(e.message) });
  await call(modern('server/discover'));
  await client.client('KILL', 'TYPE', 'pubsub');
  await soon(() => expect(errors).toEqual(['Redis failed: there is no connection']));
});

test.each(['up', 'down'])('after close() the process ends by itself, with Redis %s', async (state) => {
  const own = await startRedis();
  onTestFinished(() => own.remove());
  if (state === 'down') await own.kill();
  const program = fileURLToPath(new URL('closing.ts', import.meta.url));
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ['--import', 'tsx', program, own.url], {
    timeout: 40_000,
  });
  expect([stdout.trim(), stderr]).toEqual([state === 'up' ? 'done' : 'refused', '']);
});
