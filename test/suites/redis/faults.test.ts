import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { redisBackend } from 'mcpwire/redis';
import { McpServer } from 'mcpwire/server';
import { expect, onTestFinished, test } from 'vitest';
import { collect, gate, headersFor, INFO, type Json, legacy, messagesOf, modern } from '../../support/wire.js';
import { notesServer, openSession, watch } from '../../tasks/fleet-behaviour.js';
import { connect, instance, soon, textOf, WITH_TASKS } from '../../tasks/support.js';
import { type InstanceSettings, startInstance, startRedis } from './processes.js';

const URI = 'note://one';

async function setUp() {
  const redis = await startRedis();
  onTestFinished(() => redis.remove());
  const errors: Error[] = [];
  const join = (server: McpServer) =>
    instance(server, {
      backend: redisBackend(new Redis(redis.url, { lazyConnect: true }), { leaseMs: 1000 }),
      onerror: (error) => errors.push(error),
    });
  const spawn = async (settings?: Partial<InstanceSettings>) => {
    const started = await startInstance({ redis: redis.url, ...settings });
    onTestFinished(() => started.kill());
    return started;
  };
  return { redis, errors, join, spawn };
}

test('while Redis is down what needs it fails and the rest is served, and then listeners list again', async () => {
  const { redis, errors, join } = await setUp();
  const server = notesServer();
  server.registerTool('job', { task: true }, () => 'done');
  const [a, b] = [join(server), join(notesServer())];
  const filter = { toolsListChanged: true, resourceSubscriptions: [URI] };
  const listener = watch(await b.post(modern('subscriptions/listen', { notifications: filter })));
  const session = await openSession(a);
  await a.call(legacy('resources/subscribe', { uri: URI }), session);
  const stream = watch(await a.send('GET', undefined, session));

  await redis.kill();
  const late = join(notesServer());
  for (const on of [a, b, late]) {
    expect(textOf((await on.call(modern('tools/call', { name: 'work' }))).result)).toBe('done');
    expect(textOf((await on.call(legacy('tools/call', { name: 'work' }), session)).result)).toBe('done');
  }
  const refusals = [
    await a.post(modern('tools/call', { name: 'job' }, WITH_TASKS)),
    await a.post(modern('tasks/get', { taskId: 'any' }, WITH_TASKS)),
    await b.post(legacy('resources/subscribe', { uri: URI }), session),
    await b.send('DELETE', undefined, session),
  ];
  expect(refusals.map(({ status }) => status)).toEqual([503, 503, 503, 503]);
  expect(await refusals[0]?.text()).not.toContain('127.0.0.1');

  await redis.restart();
  for (const { messages } of [listener, stream]) {
    const methods = ['notifications/tools/list_changed', 'notifications/resources/updated'];
    await soon(() => expect(messages.map(({ method }) => method)).toEqual(expect.arrayContaining(methods)));
  }
  await a.reaches(await soon(() => a.start('job')), 'completed');
  stream.messages.length = 0;
  await soon(() => {
    late.handler.notify.resourceUpdated(URI);
    expect(stream.messages).not.toEqual([]);
  });
  expect(errors.map(({ message }) => message.slice(0, 12))).toEqual(Array(3).fill('Redis failed'));
});

test('an instance that starts while Redis is down runs tasks once it is up', async () => {
  const { redis, join } = await setUp();
  await redis.kill();
  const server = new McpServer(INFO);
  server.registerTool('job', { task: true }, () => 'done');
  const a = join(server);
  expect((await a.post(modern('tools/call', { name: 'job' }, WITH_TASKS))).status).toBe(503);
  await sleep(1000);
  await redis.restart();
  await a.reaches(await soon(() => a.start('job')), 'completed');
});

test('a Redis that is only silent counts as down', async () => {
  const { redis, join } = await setUp();
  const a = join(notesServer());
  const session = await openSession(a);
  redis.freeze();
  expect((await a.post(legacy('logging/setLevel', { level: 'info' }), session)).status).toBe(503);
  redis.thaw();
  await soon(async () =>
    expect((await a.post(legacy('logging/setLevel', { level: 'info' }), session)).status).toBe(200),
  );
});

test('a Redis that has lost its data ends legacy streams, so that clients subscribe again', async () => {
  const { redis, join } = await setUp();
  const a = join(notesServer());
  const session = await openSession(a);
  await a.call(legacy('resources/subscribe', { uri: URI }), session);
  const { ended } = watch(await a.send('GET', undefined, session));
  await redis.kill();
  await redis.restart({ empty: true });
  await ended;
  expect((await a.send('GET', undefined, session)).status).toBe(404);
});

test('a task whose worker outlives an outage longer than its lease completes, and runs once', async () => {
  const { redis, join } = await setUp();
  const finish = gate();
  let runs = 0;
  const server = new McpServer(INFO);
  server.registerTool('long', { task: true }, () => {
    runs++;
    return finish.opened.then(() => `${runs}`);
  });
  const [a, b] = [join(server), join(server)];
  const taskId = await a.start('long');
  await soon(() => expect(runs).toBe(1));
  await redis.kill();
  await sleep(1500);
  await redis.restart();
  await sleep(5000);
  finish.open();
  expect(textOf((await b.reaches(taskId, 'completed')).result)).toBe('1');
});

test('a call on an instance that is killed fails, whether it is parked or has resumed', async () => {
  const { spawn } = await setUp();
  const [a, b] = await Promise.all([spawn(), spawn()]);
  const post = (url: URL, message: Json) =>
    fetch(url, { method: 'POST', headers: headersFor(message), body: JSON.stringify(message) });
  const park = async () => {
    const [{ result }] = await collect(post(a.url, modern('tools/call', { name: 'hang' }, { elicitation: {} })));
    const inputResponses = { [String(Object.keys(result.inputRequests))]: { action: 'decline' } };
    const params = { name: 'hang', requestState: result.requestState, inputResponses, _meta: { progressToken: 1 } };
    return modern('tools/call', params, { elicitation: {} });
  };
  const parked = await park();
  const resumed = messagesOf(await post(b.url, await park()));
  expect((await resumed.next()).value.method).toBe('notifications/progress');
  await a.kill();
  expect((await resumed.next()).value.error.message).toMatch(/cannot be reached/);
  expect((await collect(post(b.url, parked)))[0].error.message).toMatch(/is gone/);
});

test('an instance and a worker exit by themselves once closed, with Redis up or down', async () => {
  const { redis, spawn } = await setUp();
  const [front, worker, other] = await Promise.all([spawn(), spawn({ worker: true }), spawn()]);
  const client = await connect(front.url);
  await client.callTool({ name: 'slow_compute', arguments: { seconds: 0 } });
  await Promise.all([front.kill('SIGTERM'), worker.kill('SIGTERM')]);
  await redis.kill();
  await expect(other.kill('SIGTERM')).resolves.toBeUndefined();
});

test('1,000 tasks all end, and none that is not idempotent runs twice, though a worker and Redis are killed', async () => {
  const { redis, spawn } = await setUp();
  const folder = mkdtempSync(join(tmpdir(), 'mcpwire-journal-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const journal = join(folder, 'runs');
  writeFileSync(journal, '');
  const runs = () =>
    readFileSync(journal, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => line.split(' ').map(Number));
  const worker = { worker: true, concurrency: 20, journal };
  const [front, doomed] = await Promise.all([spawn({ concurrency: 0 }), spawn(worker), spawn(worker)]);
  const client = await connect(front.url);

  // A call that is refused is made again under a new number, so each number is sent once.
  const accepted = new Map<number, string>();
  let [next, wanted] = [0, 1000];
  async function submit(): Promise<void> {
    while (wanted-- > 0) {
      const n = next++;
      const started = await client.tasks
        .start({ name: n % 2 ? 'once' : 'repeatable', arguments: { n } })
        .catch(() => {});
      if (started?.task) accepted.set(n, started.task.taskId);
      else await sleep(100, wanted++);
    }
    wanted++;
  }
  const submitting = Promise.all(Array.from({ length: 8 }, submit));
  await soon(() => expect(runs().filter(([, pid]) => pid === doomed.pid).length).toBeGreaterThan(50), 60_000);
  await doomed.kill();
  await soon(() => expect(runs().length).toBeGreaterThan(300), 60_000);
  await redis.kill();
  expect(runs().length).toBeLessThan(1000);
  await sleep(1000);
  await redis.restart();
  await submitting;

  const lost: number[] = [];
  for (const [n, taskId] of accepted) {
    const outcome = await client.tasks.wait(taskId, { maxTotalTimeout: 60_000 }).then(textOf, ({ message }) => message);
    if (n % 2 && /worker that ran this task was lost/.test(outcome)) lost.push(n);
    else expect(outcome).toBe(`${n}`);
  }
  const counts = new Map<number, number>();
  for (const [n = 0] of runs()) counts.set(n, (counts.get(n) ?? 0) + 1);
  const repeated = [...counts].filter(([, count]) => count > 1).map(([n]) => n);
  expect(accepted.size).toBe(1000);
  expect(repeated.filter((n) => n % 2)).toEqual([]);
  expect(repeated.length + lost.length).toBeGreaterThan(0);
  expect(lost.length).toBeLessThanOrEqual(worker.concurrency);
}, 300_000);
