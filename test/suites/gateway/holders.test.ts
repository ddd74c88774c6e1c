// Gateway processes on one Redis, in front of a command that keeps a note for each caller.
import { expect, onTestFinished, test, vi } from 'vitest';
import { heard, isRunning, json, LOST, remote, SOON, text } from '../../gateway/support.js';
import { startInstance, startRedis } from '../redis/processes.js';

/** The clients are modern and have no token, so they are one caller. The first instance holds its connection. */
async function startGateways() {
  const redis = await startRedis();
  onTestFinished(() => redis.remove());
  const program = new URL('instance.ts', import.meta.url);
  const instances = await Promise.all([1, 2, 3].map(() => startInstance({ redis: redis.url }, program)));
  onTestFinished(() => Promise.all(instances.map((each) => each.kill())).then(() => undefined));
  const [first, second, third] = await Promise.all(instances.map(({ url }) => remote(url, 'modern')));
  await text(first, 'note', { set: 'draft' });
  expect([await text(second, 'note'), await text(third, 'note')]).toEqual(['draft', 'draft']);
  return { redis, holder: instances[0], first, second, third };
}

test('a caller is told once that its holder has died, and starts afresh on all instances', async () => {
  const { holder, second, third } = await startGateways();
  const updates = heard(third, 'resources/updated');
  await third.subscribeResource({ uri: 'note://it' });
  await holder.kill();
  await vi.waitFor(() => expect(updates).toHaveLength(1), SOON);
  expect(await text(second, 'note', { set: 'lost' })).toMatch(/lost.*has not run/);
  expect(await text(third, 'note')).toBe('nothing');
  await text(second, 'note', { set: 'again' });
  expect(await text(third, 'note')).toBe('again');
  await vi.waitFor(() => expect(updates).toHaveLength(2), SOON);
});

test('a call whose holder dies fails with the one error, and is not repeated', async () => {
  const { holder, second, third } = await startGateways();
  const logs = heard(second, 'message');
  await second.setLoggingLevel('info');
  const hanging = text(second, 'hang');
  await vi.waitFor(() => expect(logs).toHaveLength(1), SOON);
  await holder.kill();
  expect(await hanging).toMatch(/lost\. The next request starts afresh/);
  expect([await text(third, 'note'), logs.length]).toEqual(['nothing', 1]);
});

test('a frozen holder is replaced, and never shows its old state when it wakes', async () => {
  const { holder, first, second } = await startGateways();
  const pid = await json(first, 'pid');
  process.kill(holder.pid, 'SIGSTOP');
  expect(await text(second, 'note', { set: 'late' })).toMatch(LOST);
  expect(await text(second, 'note')).toBe('nothing');
  process.kill(holder.pid, 'SIGCONT');
  expect(await text(first, 'note')).toBe('nothing');
  await vi.waitFor(() => expect(isRunning(pid)).toBe(false), SOON);
});

test.each([false, true])('a caller keeps its state through an outage of Redis (data lost: %s)', async (empty) => {
  const { redis, first, second } = await startGateways();
  await redis.kill();
  for (const client of [first, second]) {
    const refusal = await text(client, 'note', { set: 'refused' }).catch(String);
    expect(refusal).toContain('Redis');
  }
  await redis.restart({ empty });
  await vi.waitFor(async () => expect(await text(first, 'note')).toBe('draft'), SOON);
  let note = '';
  await vi.waitFor(async () => {
    note = await text(second, 'note');
    expect(note).not.toContain('Redis');
  }, SOON);
  expect(note).toBe('draft');
});
