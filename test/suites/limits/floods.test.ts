import { once } from 'node:events';
import { describe, expect, it } from 'vitest';
import { headersFor, INFO, type Json, legacy, modern } from '../../support/wire.js';
import { call, httpText, inParallel, MB, openSession, startCapped, textOf, times } from './support.js';

const NO_ROOM = /too much in memory/;
const PATIENTLY = { timeout: 30_000 };

function answering(request: Json, { result }: Json): Json {
  const inputResponses = { [Object.keys(result.inputRequests)[0]]: { action: 'decline' } };
  return { ...request, params: { ...request.params, inputResponses, requestState: result.requestState } };
}

describe('a flood', () => {
  it('of parked calls with large arguments is refused, and those that wait can still be answered', async () => {
    const server = await startCapped();
    const request = call('ask', { text: 'x'.repeat(10 * MB) });
    const replies = [];
    for (let count = 0; count < 30; count++) replies.push(await server.post(request));
    expect(textOf(replies.at(-1))).toMatch(NO_ROOM);
    await server.expectToServe();
    for (const reply of replies.filter(({ result }) => result)) {
      expect(textOf(await server.post(answering(request, reply)))).toBe(`decline ${10 * MB}`);
    }
    expect((await server.post(request)).result.resultType).toBe('input_required');
  });

  it('of tasks with results that grow as JSON ends no process, and each caller gets a result or the reason', async () => {
    const server = await startCapped();
    const takesTasks = { extensions: { 'io.modelcontextprotocol/tasks': {} } };
    const run = async (name: string, text?: string): Promise<Json> => {
      const { taskId } = (await server.post(modern('tools/call', { name, arguments: { text } }, takesTasks))).result;
      const poll = modern('tasks/get', { taskId }, takesTasks);
      for (;;) {
        const { result } = await server.post(poll, { ...headersFor(poll), 'mcp-name': taskId });
        if (result.status !== 'working') return result;
      }
    };
    for (const count of [1.45e6, 1.45e6, 1.45e6, 2e6, 2.7e6]) {
      const { result } = await run('echo-task', '\ud83d'.repeat(count));
      expect(result.structuredContent.text).toHaveLength(count);
      expect(result.content[0].text.slice(0, 50)).toMatch(count < 2e6 ? /^{"text":/ : /too large to repeat as text/);
    }
    expect((await run('wide-task')).error.message).toMatch(/The task ran, .* too large for the memory/);
    await server.expectToServe();
  });

  it('of parked calls with many values is refused', async () => {
    const server = await startCapped();
    const request = call('ask', { unused: new Array(249_000).fill({}) });
    for (let count = 0; count < 4; count++) await server.post(request);
    expect(textOf(await server.post(request))).toMatch(NO_ROOM);
    await server.expectToServe();
  });

  it('of requests on one connection is refused past the limit, until that closes', async () => {
    const server = await startCapped();
    const { ws, send, next } = await server.webSocket();
    for (let id = 0; id < 12_000; id++) send(call('hang', {}, id));
    expect(textOf(await next())).toMatch(/limits.runningCalls|too much in memory/);
    ws.terminate();
    await expect.poll(async () => (await server.usage()).running, PATIENTLY).toBe(0);
    await server.expectToServe();
  });

  it('of requests on many connections is refused, until they close', async () => {
    const server = await startCapped();
    const request = httpText(call('hang', { text: 'x'.repeat(MB) }));
    const sockets = [];
    for (let count = 0; count < 300; count++) sockets.push(await server.raw(request));
    expect(String(await once(sockets[299], 'data'))).toMatch(NO_ROOM);
    await server.expectToServe();
    for (const socket of sockets) socket.destroy();
    await expect.poll(async () => (await server.usage()).running, PATIENTLY).toBe(0);
    expect(textOf(await server.post(call('length', { text: 'x'.repeat(10 * MB) })))).toBe(String(10 * MB));
  });

  it('of subscriptions with long URIs is refused', async () => {
    const server = await startCapped();
    // Each request stays just under the limit on the characters of its URIs.
    const resourceSubscriptions = (from: number) => times(120, (id) => `note://n/${`${from}-${id}`.padEnd(8000, 'x')}`);
    const statuses = [];
    for (let count = 0; count < 290; count++) {
      const notifications = { resourceSubscriptions: resourceSubscriptions(count) };
      statuses.push((await server.open(modern('subscriptions/listen', { notifications }))).statusCode);
    }
    expect([statuses[0], statuses.at(-1)]).toEqual([200, 503]);
    await server.expectToServe();
  });

  it('of watched URIs in idle sessions stays within the budgets', { timeout: 180_000 }, async () => {
    const server = await startCapped();
    const before = await server.usage();
    await inParallel(
      16,
      async (index) => {
        const session = await openSession(server, '2025-03-26');
        for (let batch = 0; batch < 10; batch++) {
          const uri = (id: number) => `note://n/${index}-${batch}-${id}`.padEnd(8000, 'x');
          const replies = await server.post(
            times(100, (id) => legacy('resources/subscribe', { uri: uri(id) }, id)),
            session,
          );
          expect(replies[99].result).toEqual({});
        }
      },
      1,
    );
    expect((await server.usage()).heapUsed - before.heapUsed).toBeLessThan(100 * MB);
  });

  it('of large handshakes is refused', async () => {
    const server = await startCapped();
    const capabilities = { experimental: { large: { text: 'x'.repeat(10 * MB) } } };
    let reply: Json;
    for (let count = 0; count < 30; count++) {
      const { send, next } = await server.webSocket();
      send(legacy('initialize', { protocolVersion: '2025-11-25', capabilities, clientInfo: INFO }));
      reply = await next();
    }
    expect(reply.error?.message).toMatch(NO_ROOM);
    await server.expectToServe();
  });
});

describe('memory', () => {
  it('stays flat when legacy clients vanish without DELETE', async () => {
    const server = await startCapped();
    const visit = async (index: number): Promise<void> => {
      const session = await openSession(server);
      expect((await server.post(legacy('ping'), session)).result).toEqual({});
      if (index % 8 > 0) return;
      const get = `GET /mcp HTTP/1.1\r\nhost: 127.0.0.1\r\nmcp-session-id: ${session['mcp-session-id']}\r\n\r\n`;
      const stream = await server.raw(get);
      expect(String(await once(stream, 'data'))).toMatch(/^HTTP\/1.1 200/);
      stream.destroy();
    };
    await inParallel(1500, visit);
    const before = await server.usage();
    await inParallel(4000, visit);
    expect((await server.usage()).heapUsed - before.heapUsed).toBeLessThan(3 * MB);
  });

  it('is freed when questions are abandoned, on both eras', async () => {
    const server = await startCapped('server', { ROUND_TIMEOUT_MS: '200' });
    const session = await openSession(server);
    const request = { name: 'ask', arguments: { text: 'x'.repeat(MB) } };
    const before = await server.usage();
    for (let id = 0; id < 20; id++) {
      expect((await server.post(call('ask', request.arguments))).result.resultType).toBe('input_required');
      const response = await server.open(legacy('tools/call', request, id), session);
      expect(response.statusCode).toBe(200);
      response.destroy();
    }
    await expect.poll(async () => (await server.usage()).running, PATIENTLY).toBe(0);
    expect((await server.usage()).heapUsed - before.heapUsed).toBeLessThan(5 * MB);
  });
});
