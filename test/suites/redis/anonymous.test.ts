// What callers with no account make Redis store is bounded, also before any user has come.
import { Redis } from 'ioredis';
import { rateLimit } from 'mcpwire/middleware';
import { redisBackend } from 'mcpwire/redis';
import { anonymous, apiKeys, McpServer } from 'mcpwire/server';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { setUp } from '../../sign-in/set-up.js';
import { INFO } from '../../support/wire.js';
import { instance } from '../../tasks/support.js';
import { startRedis } from './processes.js';

const MIB = 2 ** 20;

let redis: Awaited<ReturnType<typeof startRedis>>;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.remove());

const newBackend = () => redisBackend(new Redis(redis.url, { lazyConnect: true }), { prefix: crypto.randomUUID() });

test('the records of sign-in callbacks are bounded, and their flood ends no login', async () => {
  const backend = newBackend();
  const { store } = backend;
  const keys: string[] = [];
  // The whole flood is some 70,000 callbacks, so a few are stored with padding.
  const claim: typeof store.claim = async (key, field, value, ...rest) => {
    const standing = await store.claim(key, field, value, ...rest);
    if (!key.includes(':callback:')) return standing;
    keys.push(key);
    await store.write(key, { pad: 'x'.repeat(7 * MIB) }, ...rest);
    return standing;
  };
  const { logIn, authorize, call } = await setUp({}, 'github', { ...backend, store: { ...store, claim } });
  const login = await logIn();
  for (let count = 0; count < 5; count++)
    expect((await authorize(login.client_id, {}, '')).error).toBe('access_denied');
  const isKept = await Promise.all(keys.map(async (key) => 'used' in (await store.read(key))));
  expect(isKept).toEqual([false, false, true, true, true, true]);
  expect((await call(login.access_token)).status).toBe(200);
});

test('with anonymous() in auth, anonymous callers have one share of the store', async () => {
  const server = new McpServer(INFO);
  let count = 0;
  server.use('tools/call', rateLimit({ limit: 1, windowMs: 3_600_000, key: () => `${count++}`.repeat(7 * MIB) }));
  server.registerTool('post', {}, () => 'posted');
  const auth = [apiKeys((subject) => ({ subject })), anonymous()];
  const { request } = instance(server, { auth, backend: newBackend() });
  const post = async (headers = {}) => JSON.stringify(await request('tools/call', { name: 'post' }, { headers }));
  for (let sent = 0; sent < 4; sent++) expect(await post()).toContain('posted');
  expect(await post()).toContain('no room for more counters');
  expect(await post({ authorization: 'Bearer ann' })).toContain('posted');
});
