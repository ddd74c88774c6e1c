import { setTimeout as sleep } from 'node:timers/promises';
import { McpServer } from 'mcpwire/server';
import { expect, it, onTestFinished, vi } from 'vitest';
import * as z from 'zod';
import { INFO, initialize, type Json, legacy, modern, user } from '../support/wire.js';

// A budget of 32 MB, which is what a heap of 128 MB gives.
vi.mock('../../src/protocol/limits.js', async (original) => ({ ...(await original<object>()), heapShare: () => 32e6 }));

const NO_ROOM = /too much in memory/;
const MEGABYTE = 'x'.repeat(1e6);

function setUp() {
  const server = new McpServer(INFO);
  server.registerTool('upload', { inputSchema: { text: z.string() } }, async (_args, ctx) => {
    for (;;) await ctx.ask('Notes?', { notes: z.string() });
  });
  server.registerTool('other', {}, () => sleep(1, 'ok'));
  onTestFinished(() => server.close({ drainMs: 0 }));
  const call = (params: Json, who?: string): Json =>
    server.handleMessage(modern('tools/call', params, { elicitation: {} }), { authInfo: who ? user(who) : undefined });
  const upload = (text: string, who?: string, more = {}) => call({ name: 'upload', arguments: { text }, ...more }, who);
  /** Parks uploads until one is refused, and gives their number. */
  const fill = async (text: string, who?: string) => {
    let count = 0;
    while ((await upload(text, who)).result) count++;
    return count;
  };
  return { server, call, upload, fill };
}

it('one user gets three quarters of the budget', async () => {
  const { fill } = setUp();
  expect([await fill(MEGABYTE, 'ann'), await fill(MEGABYTE, 'bob')]).toEqual([23, 6]);
});

it('text beyond Latin-1 counts at two bytes for each character', async () => {
  expect(await setUp().fill(`€${MEGABYTE}`, 'ann')).toBe(11);
});

it('an anonymous flood of one tool leaves the others working', async () => {
  const { call, upload, fill } = setUp();
  for (let size = 1e6; size >= 1; size >>= 1) await fill(MEGABYTE.slice(0, size));
  expect((await upload('')).error.message).toMatch(NO_ROOM);
  expect((await call({ name: 'other' })).result.content[0].text).toBe('ok');
});

it("a modern client's answers count, and one that is refused uses nothing up", async () => {
  const { upload } = setUp();
  const answer = ({ requestState, inputRequests }: Json, notes: string) => {
    const inputResponses = { [Object.keys(inputRequests)[0]]: { action: 'accept', content: { notes } } };
    return upload('', undefined, { requestState, inputResponses });
  };
  let round: Json;
  let reply = await upload('');
  for (let count = 0; count < 40 && reply.result; count++) {
    round = reply.result;
    reply = await answer(round, MEGABYTE);
  }
  expect(reply.error.message).toMatch(NO_ROOM);
  expect((await answer(round, 'short')).result.resultType).toBe('input_required');
});

it("a legacy client's answers count, until the handler ends", async () => {
  const { server, upload } = setUp();
  const result = { action: 'accept', content: { notes: MEGABYTE } };
  const connection = server.createConnection({
    send: ({ id }: Json) => void server.handleMessage({ jsonrpc: '2.0', id, result }, { connection }),
  });
  await server.handleMessage(initialize(undefined, { elicitation: {} }), { connection });
  const reply: Json = await server.handleMessage(legacy('tools/call', { name: 'upload', arguments: { text: '' } }), {
    connection,
  });
  expect(reply.result.content[0].text).toMatch(NO_ROOM);
  expect((await upload(MEGABYTE)).result.resultType).toBe('input_required');
});
