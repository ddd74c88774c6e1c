import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { CallToolResultSchema, ErrorCode, McpError } from '@modelcontextprotocol/sdk/types.js';
import { createServer } from './server.js';

const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
await createServer().connect(transport);
const auth = { token: 'secret', clientId: 'app', scopes: [] };
const http = createHttpServer((req, res) => transport.handleRequest(Object.assign(req, { auth }), res));
await once(http.listen(0, '127.0.0.1'), 'listening');

const client = new Client({ name: 'sample', version: '1' });
const url = new URL(`http://127.0.0.1:${(http.address() as AddressInfo).port}/`);
await client.connect(new StreamableHTTPClientTransport(url, { requestInit: { headers: { 'x-team': 'blue' } } }));

function explain(error: unknown) {
  if (!(error instanceof McpError)) return 'unknown';
  if (error.code === ErrorCode.RequestTimeout) return 'timeout';
  return error.code === ErrorCode.InvalidParams ? `invalid ${error.data}` : 'other';
}

const seen: unknown[] = [];
const { tools } = await client.listTools();
for (const { name, description, annotations, inputSchema } of tools) {
  seen.push({ name, description, annotations, properties: inputSchema.properties, required: inputSchema.required });
}
const onprogress = ({ progress }: { progress: number }) => void seen.push(`progress ${progress}`);
seen.push((await client.callTool({ name: 'add', arguments: { a: 1 } }, CallToolResultSchema, { onprogress })).content);
for (const name of ['who', 'empty', 'wrapped']) {
  seen.push((await client.callTool({ name, arguments: { n: 1 } })).content);
}
seen.push(await client.callTool({ name: 'slow' }, undefined, { timeout: 50 }).catch(explain));
seen.push((await client.getPrompt({ name: 'greet', arguments: { name: 'you' } })).messages);
seen.push((await client.readResource({ uri: 'note://n/7' })).contents);
seen.push(await client.subscribeResource({ uri: 'note://n/7' }).catch(explain));
process.stdout.write(JSON.stringify(seen), () => process.exit(0));
