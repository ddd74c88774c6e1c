// No user can fill the task store, on any backend.
import { type Backend, McpServer } from 'mcpwire/server';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { gate, INFO, modern, user } from '../support/wire.js';
import { instance, soon, textOf, WITH_TASKS } from './support.js';

const [ann, bob] = [{ authInfo: user('ann') }, { authInfo: user('bob') }];

export function describeShares(newBackend: (options: { maxTaskBytes: number }) => Backend): void {
  function reports(ready: Promise<unknown> = Promise.resolve()) {
    let finished = 0;
    const server = new McpServer(INFO);
    const inputSchema = z.object({ text: z.string(), times: z.number() });
    server.registerTool('report', { inputSchema, task: true }, async ({ text, times }) => {
      await ready;
      finished++;
      return text.repeat(times);
    });
    const backend = newBackend({ maxTaskBytes: 1_000_000 });
    const on = instance(server, { backend });
    /** Starts a task, and waits until its outcome is stored, without fetching it. Undefined if it is refused. */
    const store = async (text: string, times: number, as = ann) => {
      const call = modern('tools/call', { name: 'report', arguments: { text, times } }, WITH_TASKS);
      const taskId = (await on.call(call, as)).result?.taskId;
      if (taskId)
        await soon(async () => expect(await backend.tasks.read(`v1:task:${taskId}`)).toHaveProperty('outcome'));
      return taskId;
    };
    return { ...on, store, finished: () => finished };
  }

  test.each([
    ['x', 4],
    ['€', 2],
  ])('a user whose results of %s fill a share is refused, loses none, and leaves room', async (text, fitting) => {
    const { store, reaches, finished } = reports();
    const kept: string[] = [];
    for (let taskId = await store(text, 100_000); taskId; taskId = await store(text, 100_000)) kept.push(taskId);
    expect([kept.length, finished()]).toEqual([fitting, fitting]);
    await reaches(await store('y', 100_000, bob), 'completed', bob);
    for (const taskId of kept) expect(textOf((await reaches(taskId, 'completed', ann)).result)).toHaveLength(100_000);
    expect(await store(text, 100_000)).toBeDefined();
  });

  test('anonymous callers have one share between them where there are users', async () => {
    const { store, reaches } = reports();
    await store('x', 1, ann);
    const kept: string[] = [];
    const asNobody = () => store('x', 100_000, Object({}));
    for (let taskId = await asNobody(); taskId; taskId = await asNobody()) kept.push(taskId);
    expect(kept).toHaveLength(4);
    await reaches(await store('y', 100_000, bob), 'completed', bob);
  });

  test('fetched results make room, oldest first, and one that was not fetched stays', async () => {
    const { store, reaches, request } = reports();
    const unfetched = await store('x', 100_000, bob);
    const fetched: string[] = [];
    for (let count = 0; count < 12; count++) {
      fetched.push((await reaches(await store('x', 100_000), 'completed', ann)).taskId);
    }
    expect((await request('tasks/get', { taskId: fetched[0] }, ann)).error.message).toMatch(/removed to make room/);
    await reaches(String(fetched.at(-2)), 'completed', ann);
    await reaches(unfetched, 'completed', bob);
  });

  test('a result that has no room fails its task, which says that it ran', async () => {
    const finish = gate();
    const { start, reaches } = reports(finish.opened);
    const taskId = await start('report', { text: 'x', times: 900_000 }, ann);
    finish.open();
    expect((await reaches(taskId, 'failed', ann)).error.message).toMatch(/ran, but its result could not be kept/);
  });
}
