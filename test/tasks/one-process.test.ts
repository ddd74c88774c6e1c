import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { createTaskWorker, McpServer, memoryBackend } from 'mcpwire/server';
import { expect, test } from 'vitest';
import { gate, INFO, type Json, modern, spawnServer, user } from '../support/wire.js';
import { instance, soon, textOf, WITH_TASKS } from './support.js';

const callOf = (name: string, args?: Json) => modern('tools/call', { name, arguments: args }, WITH_TASKS);
const getOf = (taskId: string) => modern('tasks/get', { taskId }, WITH_TASKS);

test('handleMessage serves tasks, with the token and what middleware added', async () => {
  const server = new McpServer(INFO);
  server.use('tools/call', (request, ctx, next) => next(request, { ...ctx, tenant: 'acme' } as typeof ctx));
  server.registerTool('who', { task: true }, (ctx: Json) => `${ctx.tenant}, ${ctx.http.authInfo.token}`);
  const ask = (message: Json): Json => server.handleMessage(message, { authInfo: user('ann') });
  const { taskId } = (await ask(callOf('who'))).result;
  await soon(async () => expect(textOf((await ask(getOf(taskId))).result.result)).toBe('acme, token of ann'));
});

test('middleware runs once, around the whole task', async () => {
  const seen: unknown[] = [];
  const server = new McpServer(INFO);
  server.use('tools/call', async (_request, ctx, next) => {
    seen.push(ctx.taskId);
    const result = await next();
    seen.push(ctx.taskId, textOf(result));
    return result;
  });
  server.registerTool('work', { task: true }, () => 'done');
  const { start, reaches } = instance(server);
  const taskId = await start('work');
  await reaches(taskId, 'completed');
  expect(seen).toEqual([undefined, taskId, 'done']);
});

test('stdio serves tasks, and they do not keep the process alive once its host has quit', async () => {
  const { call, child, exited } = spawnServer(fileURLToPath(new URL('stdio-server.ts', import.meta.url)));
  const { taskId } = (await call(callOf('quick'))).result;
  await soon(async () => expect((await call(getOf(taskId))).result.status).toBe('completed'));
  expect((await call(callOf('endless'))).result.status).toBe('working');
  child.stdin.end();
  expect(await exited).toEqual([0, null]);
});

test("a factory's server is closed when its task ends", async () => {
  const finish = gate();
  const order: string[] = [];
  const { start } = instance(() => {
    const server = new McpServer(INFO);
    server.registerTool('work', { task: true }, () => finish.opened.then(() => `${order.push('ran')}`));
    server.server.onclose = () => order.push('closed');
    return server;
  });
  await start('work');
  finish.open();
  await soon(() => expect(order).toEqual(['ran', 'closed']));
});

test('a task tool that is read as a resource runs inline', async () => {
  const server = new McpServer(INFO);
  server.registerTool('status', { task: true, resource: 'app://status' }, () => 'fine');
  const { result } = await instance(server).request('resources/read', { uri: 'app://status' });
  expect(result.contents[0].text).toBe('fine');
});

test('beyond the limit of running tasks, new ones are refused', async () => {
  const finish = gate();
  const server = new McpServer(INFO, { limits: { runningCalls: 2 } });
  server.registerTool('work', { task: true }, () => finish.opened.then(() => 'done'));
  server.registerTool('prepared', { task: { before: () => 1 } }, () => 'done');
  const { post, call, start, reaches } = instance(server);
  const statuses = await Promise.all([1, 2, 3].map(async () => (await post(callOf('work'))).status));
  expect(statuses.sort()).toEqual([200, 200, 503]);
  // Its first step has run, so it is not one to send again.
  expect(textOf((await call(callOf('prepared'))).result)).toMatch(/2 tasks are already running/);
  finish.open();
  await reaches(await soon(() => start('work')), 'completed');
});

test("one user's running tasks leave room for another's", async () => {
  const server = new McpServer(INFO, { limits: { runningCalls: 4 } });
  server.registerTool('work', { task: true }, (ctx) => once(ctx.mcpReq.signal, 'abort').then(String));
  const { post } = instance(server);
  const statuses = [];
  for (const name of ['ann', 'ann', 'ann', 'ann', 'bob']) {
    statuses.push((await post(callOf('work'), { authInfo: user(name) })).status);
  }
  expect(statuses).toEqual([200, 200, 200, 503, 200]);
});

test('options that cannot work are refused', () => {
  const server = new McpServer(INFO);
  expect(() => server.registerTool('work', { task: { ttlMs: 0.5 } }, () => '')).toThrow(/ttlMs/);
  expect(() => memoryBackend({ maxTaskBytes: 0 })).toThrow(/maxTaskBytes/);
  expect(() => createTaskWorker(server, { backend: memoryBackend() })).toThrow(/mcpwire\/redis/);
});
