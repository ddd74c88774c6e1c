// A task of 2025-11-25 can outlast its session. The server here numbers its tasks from 1 in each session.
import { expect, test, vi } from 'vitest';
import { connected, failureOf, type Hit, INITIALIZED, scripted, sessionOf, textOf, textResult } from './support.js';

const capabilities = { tools: {}, tasks: { cancel: {}, requests: { tools: { call: {} } } } };
const WORK = { name: 'work' };

async function setUp({ keepsTasks = false, hasClock = true } = {}) {
  let session = 0;
  let clock = 0;
  const tasks: { taskId: string; status: string; createdAt: string; text: string }[] = [];
  const state = { isLost: false, losesSessionAt: '', afterLoss: (): unknown => undefined };
  function add(text: string, status = 'working') {
    const createdAt = new Date(hasClock ? ++clock : 0).toISOString();
    const task = { taskId: `${tasks.length + 1}`, status, createdAt, lastUpdatedAt: createdAt, pollInterval: 10, text };
    tasks.push(task);
    return { ...task, ttl: null };
  }
  function restart(): void {
    state.isLost = true;
    state.losesSessionAt = '';
    if (!keepsTasks) tasks.length = 0;
    state.afterLoss();
  }
  const inSession = (act: (hit: Hit, task) => void) => (hit: Hit) => {
    if (hit.method === state.losesSessionAt) restart();
    if (state.isLost || sessionOf(hit) !== `s${session}`) return hit.status(404);
    const id = hit.body.params?.taskId;
    const task = tasks.find(({ taskId }) => taskId === id);
    return id && !task ? hit.json({ error: { code: -32602, message: 'No such task' } }) : act(hit, task);
  };
  const server = await scripted('legacy', {
    initialize(hit) {
      state.isLost = false;
      hit.result({ ...INITIALIZED, capabilities }, { 'mcp-session-id': `s${++session}` });
    },
    'tools/list': (hit) =>
      hit.result({ tools: [{ ...WORK, inputSchema: {}, execution: { taskSupport: 'required' } }] }),
    'tools/call': inSession((hit) => hit.result({ task: add(`made in s${session}`) })),
    'tasks/get': inSession((hit, task) => hit.result({ ...task, ttl: null })),
    'tasks/result': inSession((hit, task) => hit.result(textResult(task.text))),
    'tasks/cancel': inSession((hit, task) =>
      hit.result({ ...Object.assign(task, { status: 'cancelled' }), ttl: null }),
    ),
  });
  const client = await connected(server.url);
  const start = async (): Promise<string> => (await client.tasks.start(WORK)).task.taskId;
  return { ...server, client, start, tasks, state, add, restart };
}

test.each(['tasks/get', 'tasks/result'])(
  "a call whose session is lost at %s gets no other task's result",
  async (at) => {
    const { client, tasks, state, add, seen } = await setUp();
    const failure = failureOf(client.callTool(WORK));
    await vi.waitFor(() => expect(seen('tasks/get')).not.toEqual([]));
    Object.assign(state, { losesSessionAt: at, afterLoss: () => add('of another call', 'completed') });
    tasks[0].status = 'completed';
    expect((await failure).message).toMatch(/forgotten the session/);
  },
);

test('a task of the old session neither shows nor cancels the task with its id in the new one', async () => {
  const { client, start, restart, add, tasks } = await setUp();
  const old = await start();
  restart();
  add('of another call');
  for (const method of ['cancel', 'get', 'wait'] as const) {
    expect((await failureOf(client.tasks[method](old, { timeout: 5000 }))).message).toMatch(/forgotten the session/);
  }
  expect(tasks[0].status).toBe('working');
});

test('a call that is given up does not cancel the task with its id in the new session', async () => {
  const { client, state, add, tasks, seen } = await setUp();
  const abort = new AbortController();
  const failure = failureOf(client.callTool(WORK, { signal: abort.signal }));
  await vi.waitFor(() => expect(seen('tasks/get')).not.toEqual([]));
  Object.assign(state, { losesSessionAt: 'tasks/cancel', afterLoss: () => add('of another call') });
  abort.abort();
  await failure;
  await vi.waitFor(() => expect(seen('tasks/get').map(sessionOf)).toContain('s2'));
  await client.ping();
  expect([tasks[0].status, seen('tasks/cancel').map(sessionOf)]).toEqual(['working', ['s1']]);
});

test.each([true, false])('an id that two sessions give out names two tasks (times differ: %s)', async (hasClock) => {
  const { client, start, restart, tasks } = await setUp({ hasClock });
  const old = await start();
  restart();
  const current = await start();
  tasks[0].status = 'completed';
  expect((await failureOf(client.tasks.wait(old))).message).toMatch(/forgotten the session/);
  expect((await client.tasks.get(current)).taskId).toBe(current);
  expect(textOf(await client.tasks.wait(current))).toBe('made in s2');
});

test.each(['tasks/get', 'tasks/result'])(
  'a task that outlives the loss of its session at %s is followed',
  async (at) => {
    const { client, start, tasks, state, seen } = await setUp({ keepsTasks: true });
    const id = await start();
    tasks[0].status = 'completed';
    state.losesSessionAt = at;
    expect(textOf(await client.tasks.wait(id))).toBe('made in s1');
    expect(seen('initialize')).toHaveLength(2);
  },
);
