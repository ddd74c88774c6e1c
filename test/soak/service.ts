// The server under test. It listens on two ports: one is steady, and the other has its connections cut.
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { serve, toNodeHandler } from 'mcpwire/node';
import { McpServer, ResourceTemplate, ToolError } from 'mcpwire/server';
import { serveWebSocket } from 'mcpwire/websocket';
import * as z from 'zod';

const QUESTION_TIMEOUT_MS = 5000;

export class Service {
  /** How often a handler has run for each call under way. The caller adds and removes its tag. */
  readonly runs = new Map<string, number>();
  readonly ports = { steady: 0, flaky: 0 };
  /** Handlers that wait for an answer. */
  asking = 0;
  readonly #server: McpServer;
  readonly #flakySockets = new Set<Socket>();
  #stop: (() => Promise<void>) | undefined;

  constructor(onerror: (error: Error) => void) {
    const options = { onerror, inputRequired: { roundTimeoutMs: QUESTION_TIMEOUT_MS } };
    this.#server = new McpServer({ name: 'soak', version: '1.0.0' }, options);
    this.#register(this.#server);
  }

  /** After a stop, it takes the same ports again. */
  async start(): Promise<void> {
    const steady = await serve(this.#server, { port: this.ports.steady });
    const flaky = createServer(toNodeHandler(steady.handler)).on('connection', (socket) => {
      this.#flakySockets.add(socket.on('close', () => this.#flakySockets.delete(socket)));
    });
    const upgrade = (server: Server) => serveWebSocket(this.#server, { server, auth: false });
    const endpoints = [await upgrade(steady.httpServer), await upgrade(flaky), steady];
    await once(flaky.listen(this.ports.flaky, '127.0.0.1'), 'listening');
    Object.assign(this.ports, { steady: steady.port, flaky: (flaky.address() as AddressInfo).port });
    this.#stop = async () => {
      flaky.close();
      await Promise.all(endpoints.map((endpoint) => endpoint.close({ drainMs: 200 })));
      flaky.closeAllConnections();
    };
  }

  async stop(): Promise<void> {
    await this.#stop?.();
  }

  dropConnections(): void {
    // Node never closes a socket that is reset while it is shutting down.
    for (const socket of this.#flakySockets) if (!socket.writableEnded) socket.resetAndDestroy();
  }

  #ran(tag: string): string {
    const runs = this.runs.get(tag);
    if (runs !== undefined) this.runs.set(tag, runs + 1);
    return tag;
  }

  #register(server: McpServer): void {
    const tagged = { inputSchema: z.object({ tag: z.string(), padding: z.string().optional() }) };
    server.registerTool('echo', tagged, ({ tag }) => this.#ran(tag));
    server.registerTool('later', tagged, ({ tag }) => nextTurn(this.#ran(tag)));
    server.registerTool('fail', tagged, ({ tag }) => {
      throw new ToolError(this.#ran(tag));
    });
    server.registerTool('progress', tagged, async ({ tag }, ctx) => {
      await ctx.progress(1, 2, this.#ran(tag));
      return nextTurn(tag);
    });
    server.registerTool('ask', tagged, async ({ tag }, ctx) => {
      this.asking++;
      const answer = await ctx.ask(this.#ran(tag), tagged.inputSchema).finally(() => this.asking--);
      return answer.content?.tag ?? 'declined';
    });
    server.registerResource('note', new ResourceTemplate('note://n/{tag}'), {}, (uri, { tag }) => ({
      contents: [{ uri: uri.href, text: this.#ran(String(tag)) }],
    }));
  }
}
