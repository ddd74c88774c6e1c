import { Redis } from 'ioredis';
import { redisBackend } from 'mcpwire/redis';
import { McpServer } from 'mcpwire/server';
import { expect, onTestFinished, test } from 'vitest';
import { fixture, gatewayOf } from '../../gateway/support.js';
import { INFO, listen, modern, user } from '../../support/wire.js';
import { instance, textOf } from '../../tasks/support.js';
import { startRedis } from '../redis/processes.js';

test('a question that one gateway has put is answered through another', async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.remove());
  const server = new McpServer(INFO);
  server.registerTool('ask', {}, async (ctx) => (await ctx.ask('Go?', { type: 'object', properties: {} })).action);
  const mcpServers = { web: { url: (await listen(server)).url }, old: fixture('legacy') };
  const [first, second] = [1, 2].map(() =>
    instance(gatewayOf(mcpServers), { backend: redisBackend(new Redis(redis.url, { lazyConnect: true })) }),
  );

  for (const [name, expected] of Object.entries({ web_ask: 'accept', old_ask: '{}' })) {
    const call = (through, subject: string, retry = {}) => {
      const params = { name, arguments: { secret: 'Go?' }, ...retry };
      return through.call(modern('tools/call', params, { elicitation: {} }), { authInfo: user(subject) });
    };
    const { inputRequests, requestState } = (await call(first, 'ada')).result;
    const inputResponses = { [String(Object.keys(inputRequests)[0])]: { action: 'accept', content: {} } };
    expect((await call(second, 'bob', { requestState, inputResponses })).error.code).toBe(-32602);
    expect(textOf((await call(second, 'ada', { requestState, inputResponses })).result)).toBe(expected);
  }
});
