// What holds for tasks on every backend. Each test has two instances, and moves between them.
import { Client } from 'mcpwire/client';
import { mount } from 'mcpwire/gateway';
import {
  acceptedContent,
  type Backend,
  inputRequired,
  McpServer,
  type ServerContext,
  type ServerSource,
  ToolError,
} from 'mcpwire/server';
import { expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { gate, INFO, type Json, legacy, modern, user } from '../support/wire.js';
import { instance, soon, textOf, WITH_TASKS } from './support.js';

const NAME = z.object({ name: z.string() });
const accept = (name: string) => ({ action: 'accept', content: { name } });

export function describeTasks(newBackend: () => Backend): void {
  function pair(source: ServerSource, onerror?: (error: Error) => void) {
    const backend = newBackend();
    return [instance(source, { backend, onerror }), instance(source, { backend, onerror }), backend] as const;
  }

  test('a task runs the ordinary handler, and its progress is the status message', async () => {
    const finish = gate();
    const server = new McpServer(INFO);
    const inputSchema = z.object({ day: z.string().transform((text) => new Date(text)) });
    server.registerTool('report', { inputSchema, task: true }, async ({ day }, ctx) => {
      await ctx.progress(1, 2, 'Halfway');
      await finish.opened;
      return `${day.getUTCFullYear()} ${ctx.taskId}`;
    });
    const [a, b] = pair(server);
    const taskId = await a.start('report', { day: '2020-01-01' });
    await soon(async () => expect((await b.reaches(taskId, 'working')).statusMessage).toBe('Halfway'));
    finish.open();
    expect(textOf((await b.reaches(taskId, 'completed')).result)).toBe(`2020 ${taskId}`);
    expect(taskId).toMatch(/^[\w-]{22}$/);
  });

  test('bad arguments are refused with no task', async () => {
    const server = new McpServer(INFO);
    server.registerTool('greet', { inputSchema: NAME, task: true }, () => 'hello');
    const { result } = await pair(server)[0].request('tools/call', { name: 'greet', arguments: {} });
    expect(result).toMatchObject({ resultType: 'complete', isError: true });
  });

  test('a client without tasks gets the result inline, unless they are required', async () => {
    const server = new McpServer(INFO);
    server.registerTool('may', { task: { before: () => 7 } }, (ctx) => `${ctx.prepared} ${ctx.taskId}`);
    server.registerTool('must', { task: 'required' }, () => 'ran');
    const [a] = pair(server);
    for (const era of [legacy, modern]) {
      expect(textOf((await a.call(era('tools/call', { name: 'may' }))).result)).toBe('7 undefined');
      expect((await a.call(era('tools/call', { name: 'must' }))).error.code).toBe(-32021);
      expect((await a.call(era('tasks/get', { taskId: 'x' }))).error.code).toBe(-32021);
    }
    expect((await a.call(modern('subscriptions/listen', { notifications: { taskIds: [] } }))).error.code).toBe(-32021);
  });

  test('a failed tool is a completed task, with the text of an exception masked', async () => {
    const errors: Error[] = [];
    const server = new McpServer(INFO);
    const throwing = (error: Error) => () => Promise.reject(error);
    server.registerTool('told', { task: true }, throwing(new ToolError('No such file')));
    server.registerTool('masked', { task: true }, throwing(new Error('cannot reach db-7')));
    server.registerTool('unsendable', { task: true }, () => ({
      content: [],
      _meta: { size: { toJSON: () => JSON.parse('{') } },
    }));
    server.registerTool('broken', { task: true }, (ctx) => {
      ctx.sendError({ code: -32000, message: 'Out of order' });
      return 'dropped';
    });
    const [a, b] = pair(server, (error) => errors.push(error));
    const resultOf = async (name: string) => (await b.reaches(await a.start(name), 'completed')).result;
    expect(await resultOf('told')).toMatchObject({ isError: true, content: [{ text: 'No such file' }] });
    expect(textOf(await resultOf('masked'))).toMatch(/^Internal error \(reference/);
    expect(errors.map(({ message }) => message)).toEqual(['cannot reach db-7']);
    expect((await resultOf('unsendable')).isError).toBe(true);
    expect((await b.reaches(await a.start('broken'), 'failed')).error).toEqual({
      code: -32000,
      message: 'Out of order',
    });
  });

  test('questions are answered one by one, the first answer stands, and a malformed one is refused', async () => {
    const server = new McpServer(INFO);
    server.registerTool('two', { task: true }, async (ctx) => {
      const answers = await Promise.all([ctx.ask('First?', NAME), ctx.ask('Second?', NAME)]);
      return answers.map(({ content }) => content?.name).join();
    });
    const [a, b] = pair(server);
    const taskId = await a.start('two');
    const [first = '', second = ''] = Object.keys((await b.reaches(taskId, 'input_required')).inputRequests);
    const update = (inputResponses: object) => b.request('tasks/update', { taskId, inputResponses });
    expect((await update({ [first]: { action: 'maybe' } })).error.code).toBe(-32602);
    await update({ [first]: accept('Ann'), unknown: {} });
    expect(Object.keys((await a.reaches(taskId, 'input_required')).inputRequests)).toEqual([second]);
    await update({ [first]: accept('Eve'), [second]: accept('Bob') });
    expect(textOf((await a.reaches(taskId, 'completed')).result)).toBe('Ann,Bob');
  });

  test.each(['tools/call', '*'])('%s middleware gets the real result and the original exception', async (method) => {
    class Missing extends Error {}
    const errors: Error[] = [];
    const server = new McpServer(INFO);
    server.use(method as 'tools/call', async (request, _ctx, next) => {
      if (request.method !== 'tools/call') return next();
      try {
        return { content: [{ type: 'text', text: textOf(await next()).replace(/\d/g, '#') }] };
      } catch (error) {
        throw error instanceof Missing ? new ToolError('Not on file') : error;
      }
    });
    server.registerTool('card', { task: true }, () => 'Card 4242');
    server.registerTool('lost', { task: true }, () => Promise.reject(new Missing('row 7')));
    const [a, b] = pair(server, (error) => errors.push(error));
    expect(textOf((await b.reaches(await a.start('card'), 'completed')).result)).toBe('Card ####');
    expect(textOf((await b.reaches(await a.start('lost'), 'completed')).result)).toBe('Not on file');
    expect(errors).toEqual([]);
  });

  test('with a step before, middleware refuses with the real token, and there is no task', async () => {
    const ran: unknown[] = [];
    const server = new McpServer(INFO);
    server.use('tools/call', (_request, ctx, next) => {
      if (!ctx.taskId && ctx.http?.authInfo?.token !== 'token of ann') throw new ToolError('Not you');
      return next();
    });
    server.registerTool('work', { task: { before: () => 1 } }, (ctx) => `${ran.push(ctx.http?.authInfo?.subject)}`);
    const [a, b] = pair(server);
    const refused = await a.request('tools/call', { name: 'work' }, { authInfo: user('eve') });
    expect(refused.result).toMatchObject({ resultType: 'complete', isError: true });
    const ann = { authInfo: user('ann') };
    await b.reaches(await a.start('work', {}, ann), 'completed', ann);
    expect(ran).toEqual(['ann']);
  });

  test('what middleware adds or changes reaches the handler, once', async () => {
    const server = new McpServer(INFO);
    server.use('tools/call', (request, ctx, next) => {
      (request.params.arguments as Json).name += '!';
      return next(request, { ...ctx, tenant: 'acme' } as typeof ctx);
    });
    server.registerTool('greet', { inputSchema: NAME, task: true }, ({ name }, ctx: Json) => `${name} ${ctx.tenant}`);
    const [a, b] = pair(server);
    expect(textOf((await b.reaches(await a.start('greet', { name: 'Ann' }), 'completed')).result)).toBe('Ann! acme');
  });

  test('middleware that retries runs the handler again, in the one task', async () => {
    const ids: unknown[] = [];
    const server = new McpServer(INFO);
    server.use('tools/call', async (_request, _ctx, next) => next().catch(() => next()));
    server.registerTool('flaky', { task: true }, (ctx) => {
      if (ids.push(ctx.taskId) === 1) throw new Error('Not yet');
      return 'done';
    });
    const [a, b] = pair(server);
    const taskId = await a.start('flaky');
    expect(textOf((await b.reaches(taskId, 'completed')).result)).toBe('done');
    expect(ids).toEqual([taskId, taskId]);
  });

  test('what the step before returns must be JSON, for every client', async () => {
    const server = new McpServer(INFO, { exposeErrors: true });
    server.registerTool('dated', { task: { before: () => ({ day: new Date() }) } }, () => 'ran');
    const [a] = pair(server, () => {});
    const call = { name: 'dated' };
    for (const { result } of [await a.request('tools/call', call), await a.call(legacy('tools/call', call))]) {
      expect(textOf(result)).toMatch(/"day" is not plain JSON/);
    }
  });

  test('the step before runs once, also when the handler returns inputRequired', async () => {
    const seen: string[] = [];
    const server = new McpServer(INFO);
    const before = async (ctx: ServerContext) => {
      seen.push('before');
      return (await ctx.ask('Who?', NAME)).content?.name;
    };
    server.registerTool('both', { task: { before } }, (ctx) => {
      const other = acceptedContent(ctx.mcpReq.inputResponses, 'other', NAME);
      const question = inputRequired.elicit({ message: 'And?', requestedSchema: NAME });
      return other ? `${ctx.prepared} and ${other.name}` : inputRequired({ inputRequests: { other: question } });
    });
    const [a, b] = pair(server);
    const { requestState, inputRequests } = (await a.request('tools/call', { name: 'both' })).result;
    const inputResponses = { [String(Object.keys(inputRequests)[0])]: accept('Ann') };
    const { taskId } = (await b.request('tools/call', { name: 'both', requestState, inputResponses })).result;
    const [key = ''] = Object.keys((await b.reaches(taskId, 'input_required')).inputRequests);
    await b.request('tasks/update', { taskId, inputResponses: { [key]: accept('Bob') } });
    expect(textOf((await b.reaches(taskId, 'completed')).result)).toBe('Ann and Bob');
    expect(seen).toEqual(['before']);
  });

  test('cancelling fires the signal, and a late result changes nothing', async () => {
    const [started, aborted] = [gate(), gate()];
    const server = new McpServer(INFO);
    server.registerTool('long', { task: true }, async (ctx) => {
      ctx.mcpReq.signal.addEventListener('abort', () => aborted.open());
      started.open();
      await aborted.opened;
      return 'late';
    });
    const [a, b] = pair(server);
    const taskId = await a.start('long');
    await started.opened;
    expect((await b.request('tasks/cancel', { taskId })).result.resultType).toBe('complete');
    await aborted.opened;
    expect(await a.reaches(taskId, 'cancelled')).not.toHaveProperty('result');
  });

  test('only its owner, with the scopes of its tool, can see, answer or cancel a task', async () => {
    const server = new McpServer(INFO);
    server.registerTool('own', { task: true, scopes: ['jobs'] }, async (ctx) => {
      await ctx.ask('Who?', NAME);
      return 'done';
    });
    const [a, b] = pair(server);
    const ann = { authInfo: user('ann', ['jobs']) };
    const taskId = await a.start('own', {}, ann);
    const unknown = await b.request('tasks/get', { taskId: 'unknown' }, ann);
    for (const method of ['tasks/get', 'tasks/update', 'tasks/cancel']) {
      const params = { taskId, inputResponses: {} };
      expect(await b.request(method, params, { authInfo: user('eve', ['jobs']) })).toEqual(unknown);
      expect(await b.request(method, params)).toEqual(unknown);
      expect((await b.post(modern(method, params, WITH_TASKS), { authInfo: user('ann') })).status).toBe(403);
    }
    const givingUp = { taskId, _meta: { 'mcpwire/cancel': 'Gone' } };
    expect(await b.request('tasks/cancel', givingUp, { authInfo: user('eve', ['jobs']) })).toEqual(unknown);
    await b.reaches(taskId, 'input_required', ann);
  });

  test.each(['scopes', 'visible', 'mount'])(
    'a task ends when its caller gives up after a refusal (%s)',
    async (guard) => {
      const ended = gate<string>();
      let authInfo = user('ann', ['jobs']);
      const visible = (ctx: Json) => ctx.http.authInfo.scopes.includes('jobs');
      const [server, outer] = [new McpServer(INFO), new McpServer(INFO)];
      server.registerTool('own', { task: true, ...(guard === 'visible' ? { visible } : { scopes: ['jobs'] }) }, (ctx) =>
        ctx
          .ask('Who?', NAME)
          .then(String)
          .finally(() => ended.open(String(ctx.taskId))),
      );
      mount(outer, server);
      const [a, b] = pair(guard === 'mount' ? outer : server);
      const client = new Client(INFO);
      onTestFinished(() => client.close());
      client.setRequestHandler('elicitation/create', () => {
        authInfo = user('ann');
        return { action: 'decline' };
      });
      const fetch = (url: Json, init: Json) => a.handler.fetch(new Request(url, init), { authInfo });
      await client.connect('http://localhost/mcp', { fetch });
      await expect(client.callTool({ name: 'own' })).rejects.toThrow();
      await b.reaches(await ended.opened, 'cancelled', { authInfo: user('ann', ['jobs']) });
    },
  );

  test('a task expires, and its handler is stopped', async () => {
    const aborted = gate();
    const server = new McpServer(INFO);
    server.registerTool('endless', { task: { ttlMs: 2000 } }, (ctx) => {
      ctx.mcpReq.signal.addEventListener('abort', () => aborted.open());
      return new Promise<string>(() => {});
    });
    const [a, b] = pair(server);
    const taskId = await a.start('endless');
    await aborted.opened;
    await soon(async () => expect((await b.request('tasks/get', { taskId })).error?.code).toBe(-32602));
  });

  test('a factory serves tasks, for the caller that it is given', async () => {
    const [a, b] = pair(({ authInfo }) => {
      const server = new McpServer(INFO);
      server.registerTool('who', { task: true }, (ctx) => `${authInfo?.subject} ${ctx.http?.authInfo?.subject}`);
      return server;
    });
    const ann = { authInfo: user('ann') };
    expect(textOf((await b.reaches(await a.start('who', {}, ann), 'completed', ann)).result)).toBe('ann ann');
  });

  test('a shutdown lets a task finish, and fails one that does not', async () => {
    const [finish, started] = [gate(), [gate(), gate()]];
    const server = new McpServer(INFO);
    server.registerTool('work', { inputSchema: z.object({ n: z.number() }), task: true }, async ({ n }) => {
      started[n]?.open();
      await (n === 0 ? finish.opened : new Promise(() => {}));
      return 'done';
    });
    const backend = newBackend();
    const a = instance(server, { backend });
    const [quick = '', endless = ''] = [await a.start('work', { n: 0 }), await a.start('work', { n: 1 })];
    await Promise.all(started.map(({ opened }) => opened));
    const closed = a.handler.close({ drainMs: 300 });
    finish.open();
    await closed;
    const b = instance(server, { backend });
    await b.reaches(quick, 'completed');
    expect((await b.reaches(endless, 'failed')).error.message).toMatch(/shut down/);
  });

  test('an instance with no task tools yet reports on the tasks of the others', async () => {
    const server = new McpServer(INFO);
    server.registerTool('added', { task: true }, () => 'done');
    const [a, , backend] = pair(server);
    const older = instance(new McpServer(INFO), { backend });
    expect(textOf((await older.reaches(await a.start('added'), 'completed')).result)).toBe('done');
  });

  test('a record of format 1 is read, and is what is written', async () => {
    const server = new McpServer(INFO);
    server.registerTool('old', { task: { ttlMs: 60_000 } }, () => 'done');
    const [a, , backend] = pair(server);
    const taskId = await a.start('old');
    await a.reaches(taskId, 'completed');
    const written = await backend.tasks.read(`v1:task:${taskId}`);
    const { createdAt, ...facts } = JSON.parse(String(written.facts));
    expect(facts).toEqual({ owner: '', tool: 'old', ttlMs: 60_000 });
    expect(JSON.parse(String(written.outcome))).toMatchObject({ status: 'completed', at: expect.any(Number) });

    const record = {
      facts: `{"owner":"","tool":"old","createdAt":${createdAt},"ttlMs":60000,"pollIntervalMs":500}`,
      message: 'Waiting',
      updatedAt: '0',
      'question one': '{"method":"roots/list"}',
      'question two': '{"method":"roots/list"}',
      'answer one': '{"roots":[]}',
    };
    await backend.tasks.write('v1:task:kept', record, 60_000);
    const kept = await a.reaches('kept', 'input_required');
    expect(kept).toMatchObject({
      statusMessage: 'Waiting',
      lastUpdatedAt: new Date(0).toISOString(),
      pollIntervalMs: 500,
    });
    expect(kept.inputRequests).toEqual({ two: { method: 'roots/list' } });
  });
}
