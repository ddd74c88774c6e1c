import { McpServer, providedResource } from 'mcpwire/server';
import { expect, it, onTestFinished } from 'vitest';
import { INFO, type Json, modern, user } from '../support/wire.js';

function setUp(options: Json) {
  const server = new McpServer(INFO, options);
  server.registerTool('ask', {}, async (ctx) => (await ctx.ask('Sure?', {})).action);
  server.registerTool(
    'hang',
    {},
    (ctx) =>
      new Promise((_resolve, reject) =>
        ctx.mcpReq.signal.addEventListener('abort', () => reject(ctx.mcpReq.signal.reason)),
      ),
  );
  server.registerTool('quick', {}, () => 'ok');
  onTestFinished(() => server.close({ drainMs: 0 }));
  const send = (who: string, method: string, params: Json, more = {}): Json =>
    server.handleMessage(modern(method, params, { elicitation: {} }), { authInfo: user(who), ...more });
  return { send, call: (who: string, name: string, more = {}) => send(who, 'tools/call', { name }, more) };
}

it('one user gets three quarters of the parked calls, and gets a place back by answering', async () => {
  const { call, send } = setUp({ limits: { parkedCalls: 4 } });
  const results = [];
  for (const who of ['ann', 'ann', 'ann', 'ann', 'bob']) results.push((await call(who, 'ask')).result);
  expect(results.map(({ resultType }) => resultType === 'input_required')).toEqual([true, true, true, false, true]);
  expect(results[3].content[0].text).toContain('limits.parkedCalls');
  const answer = (who: string, { requestState, inputRequests }: Json) => {
    const inputResponses = { [Object.keys(inputRequests)[0]]: { action: 'decline' } };
    return send(who, 'tools/call', { name: 'ask', requestState, inputResponses });
  };
  await answer('bob', results[4]);
  expect((await call('ann', 'ask')).result.isError).toBe(true);
  await answer('ann', results[0]);
  expect((await call('ann', 'ask')).result.resultType).toBe('input_required');
});

it("a user's running calls are limited without a connection too, and parked ones do not count", async () => {
  const { call } = setUp({ limits: { runningCalls: 2 } });
  const controller = new AbortController();
  await call('ann', 'ask');
  void call('ann', 'hang');
  expect((await call('ann', 'quick')).result).toBeDefined();
  void call('ann', 'hang', { signal: controller.signal });
  expect((await call('ann', 'quick')).error.message).toContain('limits.runningCalls');
  expect((await call('bob', 'quick')).result).toBeDefined();
  controller.abort();
  expect((await call('ann', 'quick')).result).toBeDefined();
});

it('one user gets three quarters of the listeners', async () => {
  const { send } = setUp({ maxSubscriptions: 4 });
  const listens = (who: string) =>
    new Promise((resolve) => {
      const params = { notifications: { toolsListChanged: true } };
      send(who, 'subscriptions/listen', params, { send: () => resolve(true) }).then(() => resolve(false));
    });
  const outcomes = [];
  for (const who of ['ann', 'ann', 'ann', 'ann', 'bob']) outcomes.push(await listens(who));
  expect(outcomes).toEqual([true, true, true, false, true]);
});

it('one user gets three quarters of the subscriptions at providers, and gets them back', async () => {
  const uris = ['x:1', 'x:2', 'x:3', 'x:4'];
  const items = uris.map((uri) => ({ ...providedResource(uri, uri, {}, () => ({ contents: [] })), watch() {} }));
  const providers = [{ resources: { list: () => items } }];
  const { send } = setUp({ providers, maxSubscriptions: 8, limits: { watchedUris: 4 } });
  const watched = (who: string, signal?: AbortSignal) =>
    new Promise((resolve) => {
      const onack = ({ params }: Json) => resolve(params.notifications.resourceSubscriptions.length);
      send(who, 'subscriptions/listen', { notifications: { resourceSubscriptions: uris } }, { send: onack, signal });
    });
  const first = new AbortController();
  const counts = [await watched('ann', first.signal), await watched('ann'), await watched('bob')];
  first.abort();
  expect([...counts, await watched('ann')]).toEqual([4, 2, 1, 3]);
});
