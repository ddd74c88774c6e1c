import { PassThrough } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { toNodeHandler } from 'mcpwire/node';
import { createMcpHandler, McpServer } from 'mcpwire/server';
import { StdioServerTransport, serveStdio } from 'mcpwire/server/stdio';
import { describe, expect, it, vi } from 'vitest';
import { listen as listenWith, send } from '../adapters/support.js';
import { gate, headersFor, INFO, type Json, legacy, listen, modern, notification } from '../support/wire.js';

function hanging(onstart: (signal: AbortSignal) => void = () => undefined): McpServer {
  const server = new McpServer(INFO);
  server.registerTool('hang', {}, ({ mcpReq }) => {
    onstart(mcpReq.signal);
    return new Promise<string>(() => undefined);
  });
  return server;
}

describe('a factory that takes its time', () => {
  function overStdio(factory: () => Promise<McpServer>) {
    const [input, output] = [new PassThrough(), new PassThrough()];
    const replies: Json[] = [];
    output.on('data', (lines) =>
      replies.push(
        ...String(lines)
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line)),
      ),
    );
    serveStdio(factory, { transport: new StdioServerTransport(input, output), onerror: () => undefined });
    return { input, replies, send: (message: Json) => input.write(`${JSON.stringify(message)}\n`) };
  }

  it('still answers what came before the input ended', async () => {
    const { input, replies, send } = overStdio(() => sleep(50).then(() => hanging()));
    send(legacy('ping'));
    input.end();
    await expect.poll(() => replies).toEqual([{ jsonrpc: '2.0', id: 1, result: {} }]);
  });

  it('is not made to miss a cancellation', async () => {
    const started = gate<AbortSignal>();
    const delays = [50, 0];
    const { send } = overStdio(() => sleep(delays.shift()).then(() => hanging(started.open)));
    send(modern('tools/call', { name: 'hang' }));
    send(notification('notifications/cancelled', { requestId: 1 }));
    const signal = await started.opened;
    await expect.poll(() => signal.aborted).toBe(true);
  });

  it('has its call drained when the HTTP handler closes', async () => {
    const [asked, made] = [gate(), gate<McpServer>()];
    const http = await listen(() => {
      asked.open();
      return made.opened;
    });
    const reply = http.call(modern('tools/call', { name: 'hang' }));
    await asked.opened;
    const closed = http.close({ drainMs: 0 });
    await sleep(20);
    made.open(hanging());
    expect((await reply).error.message).toMatch(/shut/);
    await closed;
  });
});

it('aborts the calls of a batch whose client has no session and goes away', async () => {
  const started = gate<AbortSignal>();
  const hangUp = new AbortController();
  const http = await listen(hanging(started.open));
  http.post([legacy('tools/call', { name: 'hang' })], {}, hangUp.signal).catch(() => undefined);
  const signal = await started.opened;
  hangUp.abort();
  await expect.poll(() => signal.aborted).toBe(true);
});

it('does not take a body that breaks off for a fault of the server', async () => {
  const onerror = vi.fn();
  const body = new ReadableStream({ pull: (controller) => controller.error(new Error('reset')) });
  const init = { method: 'POST', headers: headersFor({}), body, duplex: 'half' };
  const response = await createMcpHandler(hanging(), { onerror }).fetch(new Request('http://localhost/mcp', init));
  expect(response.status).toBe(400);
  expect(onerror).not.toHaveBeenCalled();
});

it("lets the limit of toNodeHandler win over the handler's", async () => {
  const handler = createMcpHandler(hanging(), { maxRequestBodySize: 100 });
  const { url } = await listenWith(toNodeHandler(handler, { maxRequestBodySize: 1000 }));
  const ping = (size: number) => send(url, JSON.stringify(legacy('ping')).padEnd(size));
  expect((await ping(1000)).status).toBe(200);
  expect(await ping(1001)).toMatchObject({
    status: 413,
    error: { code: -32600, message: expect.stringMatching(/1000 bytes/) },
  });
});
