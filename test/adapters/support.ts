import { once } from 'node:events';
import { createServer, type RequestListener, request, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import * as v2 from '@modelcontextprotocol/client';
import { Client as V1Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport as V1Transport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { Client, StreamableHTTPClientTransport } from 'mcpwire/client';
import { McpServer } from 'mcpwire/server';
import { onTestFinished } from 'vitest';
import { z } from 'zod';

export const INFO = { name: 'test', version: '1.0.0' };

/** `seen` gets the name of each `wait` call as it starts, and again if it is aborted. */
export function testServer(seen: string[] = []) {
  const server = new McpServer(INFO, { onerror: () => {} });
  const waiting = z.object({ name: z.string(), ms: z.number() });
  server.registerTool('echo', { inputSchema: z.object({ text: z.string() }) }, ({ text }) => text);
  server.registerTool('whoami', {}, (ctx) => `${ctx.client.era} ${ctx.http?.authInfo?.subject}`);
  server.registerTool('fail', {}, () => {
    throw new Error('cannot reach db-7.internal');
  });
  server.registerTool('wait', { inputSchema: waiting }, async ({ name, ms }, ctx) => {
    seen.push(name);
    ctx.mcpReq.signal.addEventListener('abort', () => seen.push(`${name} aborted`));
    await ctx.progress(1);
    await sleep(ms, undefined, { signal: ctx.mcpReq.signal });
    return name;
  });
  server.registerTool('ask', {}, async (ctx) => {
    const requestedSchema = { type: 'object', properties: { name: { type: 'string' } } } as const;
    return `Hello ${(await ctx.mcpReq.elicitInput({ message: 'Who?', requestedSchema })).content?.name}`;
  });
  server.registerTool('poll', {}, async (ctx) => {
    await ctx.progress(1);
    ctx.http?.closeSSE?.();
    await sleep(30);
    await ctx.progress(2);
    return 'resumed';
  });
  return server;
}

export async function listen(listener?: RequestListener): Promise<{ url: URL; http: Server }> {
  const http = createServer(listener);
  await once(http.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => http.close().closeAllConnections());
  return { url: new URL(`http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`), http };
}

const OPTIONS = { capabilities: { elicitation: { form: {} } } };
const answer = () => ({ action: 'accept', content: { name: 'Ada' } }) as const;

/** Each client behind one face. `era` is the newest that it speaks. */
function peer(name: string, era: string, create, Http) {
  return {
    name,
    era,
    async connect(to: URL | object) {
      const client = create();
      const transport = to instanceof URL ? new Http(to) : to;
      await client.connect(transport);
      onTestFinished(() => client.close());
      const call = async (tool: string, args = {}, options?: object): Promise<string> => {
        const rest = client instanceof V1Client ? [undefined, options] : [options];
        return (await client.callTool({ name: tool, arguments: args }, ...rest)).content[0].text;
      };
      return { client, transport, call };
    },
  };
}

function answering(client, method: unknown = 'elicitation/create') {
  client.setRequestHandler(method, answer);
  return client;
}

const negotiating = { ...OPTIONS, versionNegotiation: { mode: 'auto' } } as const;
export const V1 = peer(
  'official v1',
  'legacy',
  () => answering(new V1Client(INFO, OPTIONS), ElicitRequestSchema),
  V1Transport,
);
export const V2 = peer(
  'official v2',
  'modern',
  () => answering(new v2.Client(INFO, negotiating)),
  v2.StreamableHTTPClientTransport,
);
export const OURS = peer(
  'mcpwire',
  'modern',
  () => answering(new Client(INFO, OPTIONS)),
  StreamableHTTPClientTransport,
);
export const PEERS = [V1, V2, OURS];

export const call = (name: string, args = {}, id: number | string = 1) => ({
  jsonrpc: '2.0',
  id,
  method: 'tools/call',
  params: { name, arguments: args },
});

export const initialize = (protocolVersion = '2025-11-25') => ({
  jsonrpc: '2.0',
  id: 0,
  method: 'initialize',
  params: { protocolVersion, clientInfo: INFO, capabilities: {} },
});

/** A request with any headers, `Host` among them. `messages` are those of its JSON or its stream. */
export async function send(url: URL, body?: unknown, headers: object = {}, method = 'POST') {
  const usual = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
  // A refused body may still be on its way when the test ends.
  const req = request(url, { method, headers: { ...usual, ...headers } }).on('error', () => undefined);
  req.end(typeof body === 'string' ? body : JSON.stringify(body));
  const [res] = await once(req, 'response');
  const received = await text(res);
  const isJson = res.headers['content-type']?.startsWith('application/json');
  const frames = isJson ? [received] : Array.from(received.matchAll(/^data: (.+)/gm), ([, data]) => String(data));
  const messages = frames.flatMap((frame) => JSON.parse(frame));
  const last = messages.at(-1);
  return {
    status: res.statusCode,
    headers: res.headers,
    messages,
    error: last?.error,
    text: last?.result?.content?.[0].text,
  };
}
