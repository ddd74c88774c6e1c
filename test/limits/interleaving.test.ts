import fc from 'fast-check';
import { McpServer } from 'mcpwire/server';
import { expect, it, vi } from 'vitest';
import * as z from 'zod';
import { seeded } from '../support/property.js';
import { collect, gate, INFO, type Json, legacy, listen, modern, notification } from '../support/wire.js';

type Ending = 'finish' | 'cancel' | 'hang up';

const plan = fc.record({
  /** Callers 0 and 1 have legacy sessions, 2 is legacy with none, and 3 is modern. */
  caller: fc.nat(3),
  id: fc.constantFrom<string | number>(1, 2, '1'),
  streams: fc.boolean(),
  ending: fc.constantFrom<Ending>('finish', 'finish', 'cancel', 'hang up'),
  turn: fc.nat(),
});

it('never crosses the replies, progress or endings of HTTP callers that use the same ids', async () => {
  const running = new Map<string, { started: (signal: AbortSignal) => void; finished: Promise<void> }>();
  const onerror = vi.fn();
  const server = new McpServer(INFO, { onerror });
  server.registerTool('hold', { inputSchema: { tag: z.string() } }, async ({ tag }, ctx) => {
    await ctx.progress(1, undefined, tag);
    running.get(tag)?.started(ctx.mcpReq.signal);
    await running.get(tag)?.finished;
    return tag;
  });
  const http = await listen(server);
  const sessions = [await http.session(), await http.session()];

  async function start(planned: typeof plan extends fc.Arbitrary<infer Plan> ? Plan : never) {
    const { caller, id, streams } = planned;
    const [tag, started, finished] = [crypto.randomUUID(), gate<AbortSignal>(), gate()];
    const hangUp = new AbortController();
    running.set(tag, { started: started.open, finished: finished.opened });
    const params = { name: 'hold', arguments: { tag }, _meta: streams ? { progressToken: id } : {} };
    const request = caller === 3 ? modern('tools/call', params, {}, id) : legacy('tools/call', params, id);
    const heard = collect(http.post(request, sessions[caller], hangUp.signal)).catch((): Json[] => []);
    return { ...planned, tag, heard, hangUp, finish: finished.open, signal: await started.opened };
  }

  const property = fc.asyncProperty(fc.array(plan, { minLength: 2, maxLength: 8 }), async (plans) => {
    const calls = await Promise.all(plans.map(start));
    const open = new Set(calls);
    const aborted = new Set<(typeof calls)[number]>();
    for (const call of calls.sort((a, b) => a.turn - b.turn)) {
      const { caller, id, ending, tag } = call;
      const session = sessions[caller];
      if (ending === 'cancel') {
        await http.post(notification('notifications/cancelled', { requestId: id }), session);
        for (const other of open) if (session && other.caller === caller && other.id === id) aborted.add(other);
      } else if (ending === 'hang up') {
        call.hangUp.abort();
        if (!session) aborted.add(call);
        if (!session) await expect.poll(() => call.signal.aborted, { interval: 1, timeout: 10_000 }).toBe(true);
      }
      call.finish();
      open.delete(call);
      const heard = await call.heard;
      if (ending === 'hang up') continue;
      const said = heard.map((message) => [
        message.id ?? message.params.progressToken,
        message.params?.message ?? message.result.content[0].text,
      ]);
      expect(said).toEqual(new Array(Number(call.streams) + Number(!aborted.has(call))).fill([id, tag]));
    }
    for (const call of calls) expect(call.signal.aborted).toBe(aborted.has(call));
    running.clear();
  });
  await fc.assert(property, seeded(40));
  expect(onerror).not.toHaveBeenCalled();
});
