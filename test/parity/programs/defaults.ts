// What differs on purpose. Each label is the start of a row of docs/migration.md.
import { Client } from '@modelcontextprotocol/client';
import {
  createMcpHandler,
  InMemoryTransport,
  McpServer,
  ResourceTemplate,
  requireScopes,
  Server,
  SUPPORTED_PROTOCOL_VERSIONS,
} from '@modelcontextprotocol/server';
import * as z from 'zod';
import { failure, info, LEGACY, linked, MODERN, observe, served, settle, text } from './observe.js';

function build(): McpServer {
  const server = new McpServer(info);
  server.server.onerror = () => {};
  server.registerTool('number', { inputSchema: z.object({ n: z.number() }) }, ({ n }) => text(n));
  server.registerTool('throw', {}, () => Promise.reject(new Error('db-7.internal')));
  server.registerTool('extra', { outputSchema: z.object({ a: z.number().optional() }) }, () => ({
    content: [],
    structuredContent: { a: undefined, secret: 1 },
  }));
  server.registerTool('object', {}, () => ({ answer: 42 }) as never);
  server.registerTool('scoped', { scopeChallenge: requireScopes('admin') }, () => text('in'));
  server.registerTool('meta', {}, ({ mcpReq }) => text(Object.keys(mcpReq._meta ?? {}).length > 0));
  server.registerTool('ask', {}, async ({ mcpReq }) =>
    text((await mcpReq.requestSampling({ messages: [], maxTokens: 1 })).model),
  );
  server.registerResource(
    'note',
    new ResourceTemplate('note://n/{id}', { list: undefined }),
    {},
    ({ href }, { id }) => ({
      contents: [{ uri: href, text: `${id}` }],
    }),
  );
  return server;
}

const server = build();
const client = await linked(server, new Client(info, LEGACY));
const remote = new Client(info, { ...MODERN, capabilities: { sampling: {} } });
remote.setRequestHandler('sampling/createMessage', () => ({
  role: 'assistant',
  model: 'm',
  content: { type: 'text', text: '' },
}));
await served(build, remote);
const said = async (caller: Client, name: string) => JSON.stringify((await caller.callTool({ name })).content);
const fails = (caller: Client, name: string, args = {}) =>
  caller.callTool({ name, arguments: args }).then(
    ({ isError }) => isError === true,
    () => true,
  );
const post = (headers = {}) =>
  createMcpHandler(build).fetch(
    new Request('http://127.0.0.1/mcp', {
      method: 'POST',
      headers: { 'content-type': 'application/json', accept: 'application/json, text/event-stream', ...headers },
      body: JSON.stringify({
        jsonrpc: '2.0',
        id: 1,
        method: 'initialize',
        params: { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: info },
      }),
    }),
  );

await observe('No check of `Origin`', async () => (await post({ origin: 'https://example.com' })).status);
await observe('Legacy clients get no session', async () => (await post()).headers.has('mcp-session-id'));
await observe('A legacy reply is always a stream', async () => (await post()).headers.get('content-type'));
await observe("An exception's text reaches the caller", async () => (await said(remote, 'throw')).includes('db-7'));
await observe('`requireScopes` lets a caller without auth through', () => fails(client, 'scoped'));
await observe('Arguments are validated as sent', () => fails(client, 'number', { n: '7' }));
await observe('A tool may return any object', () => fails(client, 'object'));
await observe(
  '`structuredContent` goes out as returned',
  async () => (await client.callTool({ name: 'extra' })).structuredContent,
);
await observe('Template variables arrive percent-encoded', async () =>
  Object.values((await client.readResource({ uri: 'note://n/a%20b' })).contents[0] ?? {}).includes('a b'),
);
await observe('`ctx.mcpReq.elicitInput` and `requestSampling` throw on modern', () => fails(remote, 'ask'));
await observe('`ctx.mcpReq._meta` lacks', async () => (await said(remote, 'meta')).includes('true'));
await observe('A handler needs its capability declared', () =>
  new Server(info).setRequestHandler('tools/list', () => ({ tools: [] })),
);
await observe('`McpServer` declares', () => Object.keys(client.getServerCapabilities() ?? {}).includes('logging'));
await observe('The client uses the `initialize` handshake', async () => (await linked(build())).getProtocolEra());
await observe(
  'An abort is `RequestTimeout`',
  async () => (await failure(client.ping({ signal: AbortSignal.abort() }))).code,
);
await observe('A list is empty before `connect()`', () => new Client(info).listTools());
await observe('`SUPPORTED_PROTOCOL_VERSIONS` has 2024-10-07', () => SUPPORTED_PROTOCOL_VERSIONS.includes('2024-10-07'));
await observe('`ping`, `subscribeResource`', () => remote.ping().then(() => true));

let updates = 0;
client.setNotificationHandler('notifications/resources/updated', () => void updates++);
await server.server.sendResourceUpdated({ uri: 'note://n/1' });
await settle();
await observe('`sendResourceUpdated` goes to the peer', () => updates);

const caught: unknown[] = [];
server.server.use('tools/call', (request, ctx, next) =>
  next(request, ctx).catch((error) => text(caught.push(error.message))),
);
await observe("Middleware sees a tool's failure as a result", () => said(client, 'throw').then(() => caught));
await observe('`connect()` takes one transport', () => server.connect(new InMemoryTransport()));
await observe('`getClientCapabilities`, `getClientVersion`', () => server.server.getClientVersion()?.name);
await remote.close();
