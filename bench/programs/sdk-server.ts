// Runs on mcpwire and, with its imports renamed, on the official SDK.
import type { NodeHandler } from 'mcpwire/node';
import { createMcpHandler, type JSONRPCMessage, type Transport } from 'mcpwire/server';
import { driveFetch, driveMessages, listen, listenOnBun, start } from './faces.js';
import { createServer } from './sdk-definition.js';
import { settings } from './workload.js';

const source = settings.factory ? createServer : createServer();

async function nodeHandler(): Promise<NodeHandler> {
  const { toNodeHandler } = await import('mcpwire/node');
  return toNodeHandler(createMcpHandler(source));
}

/** The official server has no `handleMessage`. The nearest thing is a transport that only passes messages on. */
async function throughTransport(): Promise<(message: JSONRPCMessage & { id: number }) => Promise<unknown>> {
  const pending = new Map<unknown, (reply: unknown) => void>();
  const transport: Transport = {
    async start() {},
    async close() {},
    async send(message) {
      const id = 'id' in message && message.id;
      pending.get(id)?.(message);
      pending.delete(id);
    },
  };
  await createServer().connect(transport);
  return (message) =>
    new Promise((resolve) => {
      pending.set(message.id, resolve);
      transport.onmessage?.(message);
    });
}

await start({
  http: async () => listen(await nodeHandler()),
  bun: () => listenOnBun(createMcpHandler(source).fetch),
  fetch: () => driveFetch(createMcpHandler(source).fetch),

  async stdio() {
    const { serveStdio } = await import('mcpwire/server/stdio');
    serveStdio(source);
  },

  async message() {
    if (typeof source === 'function') driveMessages(await throughTransport());
    else driveMessages((message: JSONRPCMessage) => source.handleMessage(message));
  },

  async express() {
    const adapter = await import('mcpwire/express');
    const app = adapter.createMcpExpressApp();
    const handle = await nodeHandler();
    if (settings.mounted) adapter.mountMcp(app, createMcpHandler(source));
    else app.all('/mcp', (req, res) => handle(req, res, req.body));
    await listen(app);
  },

  async hono() {
    const adapter = await import('mcpwire/hono');
    const app = adapter.createMcpHonoApp();
    const handler = createMcpHandler(source);
    if (settings.mounted) adapter.mountMcp(app, handler);
    else app.all('/mcp', (c) => handler.fetch(c.req.raw, { parsedBody: c.get('parsedBody' as never) }));
    const { getRequestListener } = await import('@hono/node-server');
    await listen(getRequestListener(app.fetch));
  },

  async fastify() {
    const adapter = await import('mcpwire/fastify');
    const app = adapter.createMcpFastifyApp();
    const handle = await nodeHandler();
    if (settings.mounted) adapter.mountMcp(app, createMcpHandler(source));
    else app.all('/mcp', (request, reply) => handle(request.raw, reply.hijack().raw, request.body));
    await app.ready();
    await listen(app.routing);
  },

  async websocket() {
    const { serveWebSocket } = await import('mcpwire/websocket');
    await listen(undefined, (server) => serveWebSocket(source, { server, auth: false }));
  },
});
