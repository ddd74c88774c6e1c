// Prints the heap in use after a tenth of the calls, and after all of them.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { Client } from 'mcpwire/client';
import { StdioClientTransport } from 'mcpwire/client/stdio';
import { toNodeHandler } from 'mcpwire/node';
import { createMcpHandler, McpServer } from 'mcpwire/server';

const [transport, count] = process.argv.slice(2);
const CALLERS = 25;

async function serveHttp(): Promise<string> {
  const server = new McpServer({ name: 'heap', version: '1.0.0' });
  server.registerTool('echo', {}, () => 'echo');
  const listener = createServer(toNodeHandler(createMcpHandler(server))).listen(0, '127.0.0.1');
  await once(listener.unref(), 'listening');
  return `http://127.0.0.1:${Object(listener.address()).port}/mcp`;
}

const args = [fileURLToPath(new URL('scripted.mjs', import.meta.url)), 'modern'];
const client = new Client({ name: 'heap', version: '1.0.0' });
await client.connect(
  transport === 'http' ? await serveHttp() : new StdioClientTransport({ command: process.execPath, args }),
);
const { signal } = new AbortController();

async function heapAfter(calls: number): Promise<number> {
  const callers = Array.from({ length: CALLERS }, async (_, caller) => {
    for (let made = 0; made < calls / CALLERS; made++)
      await client.callTool({ name: 'echo' }, caller ? {} : { signal });
  });
  await Promise.all(callers);
  globalThis.gc?.();
  return process.memoryUsage().heapUsed;
}

console.log(JSON.stringify([await heapAfter(Number(count) * 0.1), await heapAfter(Number(count) * 0.9)]));
await client.close();
