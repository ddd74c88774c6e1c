// It has a file of its own, since `anonymous()` turns shares on for the whole process.
import { anonymous, apiKeys, McpServer } from 'mcpwire/server';
import { expect, test } from 'vitest';
import { INFO } from '../support/wire.js';
import { instance } from '../tasks/support.js';

test('anonymous callers leave waiting calls for the first user who comes', async () => {
  const server = new McpServer(INFO, { limits: { parkedCalls: 4 } });
  server.registerTool('ask', {}, async (ctx) => (await ctx.ask('Sure?', {})).action);
  const { request } = instance(server, { auth: [apiKeys((subject) => ({ subject })), anonymous()] });
  const waits: boolean[] = [];
  for (const headers of [{}, {}, {}, {}, { authorization: 'Bearer ann' }]) {
    waits.push((await request('tools/call', { name: 'ask' }, { headers })).result.resultType === 'input_required');
  }
  expect(waits).toEqual([true, true, true, false, true]);
});
