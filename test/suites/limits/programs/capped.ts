// A server for the tests to overload. It runs with a small heap, and serves stdio, HTTP and WebSocket at once.
import { createGateway } from 'mcpwire/gateway';
import { serve } from 'mcpwire/node';
import { InMemoryEventStore, McpServer, ResourceTemplate, type ServerContext } from 'mcpwire/server';
import { serveStdio } from 'mcpwire/server/stdio';
import { serveWebSocket } from 'mcpwire/websocket';
import * as v from 'valibot';
import * as z from 'zod';

const INFO = { name: 'capped', version: '1.0.0' };
const text = z.string().default('');
const row = z.object({ a: z.string(), b: z.string(), c: z.string(), d: z.string() });
let running = 0;

async function counted<T>(work: Promise<T>): Promise<T> {
  running++;
  return work.finally(() => running--);
}

function untilAborted({ mcpReq: { signal } }: ServerContext): Promise<string> {
  return new Promise((resolve) => signal.addEventListener('abort', () => resolve('aborted')));
}

/** Sends 400 MB of progress, and does not wait for its reader. */
async function babble(ctx: ServerContext): Promise<string> {
  for (let step = 1; step <= 400 && !ctx.mcpReq.signal.aborted; step++) {
    void ctx.progress(step, undefined, String(step).padEnd(1 << 20));
    await new Promise(setImmediate);
  }
  return 'done';
}

function createServer(): McpServer {
  const inputRequired = { roundTimeoutMs: Number(process.env.ROUND_TIMEOUT_MS ?? 600_000) };
  const server = new McpServer(INFO, { inputRequired });
  const ok = () => 'ok';
  server.registerTool('length', { inputSchema: { text } }, (args) => String(args.text.length));
  server.registerTool('repeat', { inputSchema: { size: z.number() } }, async ({ size }) => 'x'.repeat(size));
  server.registerTool('echo', { inputSchema: { items: z.unknown() } }, (args) => ({ structuredContent: args }));
  server.registerTool('echo-task', { task: true, inputSchema: { text } }, (args) => ({ structuredContent: args }));
  server.registerTool('wide-task', { task: true }, () => '字'.repeat(24_000_000));
  server.registerTool('hang', { inputSchema: { text } }, (_, ctx) => counted(untilAborted(ctx)));
  server.registerTool('ask', { inputSchema: { text } }, async (args, ctx) => {
    const { action } = await counted(ctx.ask('Go on?', { sure: z.boolean() }));
    return `${action} ${args.text.length}`;
  });
  server.registerTool('babble', {}, (ctx) => counted(babble(ctx)));
  server.registerTool('zod', { inputSchema: { items: z.array(row) } }, ok);
  server.registerTool('zod-checks', { inputSchema: { items: z.array(z.string().min(3).startsWith('a')) } }, ok);
  server.registerTool('zod-record', { inputSchema: { items: z.record(z.string(), row) } }, ok);
  server.registerTool('valibot', { inputSchema: v.object({ items: v.array(v.object({ a: v.string() })) }) }, ok);
  server.registerTool('json', { inputSchema: z.toJSONSchema(z.object({ items: z.array(row) })) }, ok);
  server.registerTool('pattern', { inputSchema: { properties: { text: { pattern: '^(a+)+$' } } } }, ok);
  server.registerResource('note', new ResourceTemplate('note://n/{id}'), {}, () => ({ contents: [] }));
  return server;
}

const upstream = { command: process.execPath, args: [...process.execArgv, String(process.argv[1]), 'upstream'] };
const role = process.argv[2];
const server =
  role === 'gateway'
    ? createGateway({ mcpServers: { only: { ...upstream, prefix: '', waitMs: 60_000 } } })
    : createServer();

serveStdio(server);
if (role !== 'upstream') {
  const eventStore = role === 'resumable' ? new InMemoryEventStore() : undefined;
  const http = await serve(server, { port: 0, keepAliveMs: 0, eventStore });
  await serveWebSocket(server, { server: http.httpServer, auth: false });
  process.on('disconnect', () => process.exit());
  process.on('message', async () => {
    for (let pass = 0; pass < 2; pass++) await new Promise((resolve) => setTimeout(resolve, 10, globalThis.gc?.()));
    // Once more with no pause, or the garbage of a load that is still arriving would count.
    globalThis.gc?.();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    const { user, system } = process.cpuUsage();
    process.send?.({ heapUsed, arrayBuffers, running, cpuMs: (user + system) / 1000 });
  });
  process.send?.(http.url.href);
}
