import { Client, InMemoryResponseCacheStore } from '@modelcontextprotocol/client';
import {
  type AuthInfo,
  acceptedContent,
  createMcpHandler,
  createRequestStateCodec,
  InMemoryServerEventBus,
  inputRequired,
  inputResponse,
  isLegacyRequest,
  legacyStatelessFallback,
  type McpRequestContext,
  McpServer,
  UrlElicitationRequiredError,
} from '@modelcontextprotocol/server';
import * as z from 'zod';
import { fetching, info, LEGACY, linked, MODERN, observe, settle, text } from './observe.js';

const codec = createRequestStateCodec<{ step: number }>({ key: 'k'.repeat(32), ttlSeconds: 60 });
const confirm = z.object({ sure: z.boolean() });
let reads = 0;

function build({ era, authInfo, requestInfo }: Partial<McpRequestContext> = {}): McpServer {
  const capabilities = { resources: { subscribe: true } };
  const server = new McpServer(info, {
    capabilities,
    requestState: { verify: codec.verify },
    inputRequired: { maxRounds: 2 },
  });
  server.registerTool('who', {}, ({ http, mcpReq }) =>
    text([
      era,
      authInfo?.clientId,
      requestInfo?.method,
      http?.authInfo?.scopes,
      http?.req?.headers.get('content-type'),
      Object.keys(mcpReq.envelope ?? {}).sort(),
    ]),
  );
  server.registerTool('deploy', {}, async (ctx) => {
    const { inputResponses, requestState } = ctx.mcpReq;
    const answer = acceptedContent(inputResponses, 'confirm', confirm);
    const kinds = ['confirm', 'roots', 'idea', 'login', 'none'].map((key) => inputResponse(inputResponses, key).kind);
    if (answer) return text([answer.sure, requestState<{ step: number }>()?.step, kinds]);
    const inputRequests = {
      confirm: inputRequired.elicit({ message: 'Sure?', requestedSchema: confirm }),
      login: inputRequired.elicitUrl({ message: 'Log in', url: 'https://example.com' }),
      idea: inputRequired.createMessage({ messages: [], maxTokens: 5 }),
      roots: inputRequired.listRoots(),
    };
    return inputRequired({ inputRequests, requestState: await codec.mint({ step: 1 }, ctx) });
  });
  server.registerTool('endless', {}, () => inputRequired({ inputRequests: { roots: inputRequired.listRoots() } }));
  server.registerTool('login', {}, () => {
    throw new UrlElicitationRequiredError([
      { mode: 'url', message: 'Log in', url: 'https://example.com', elicitationId: '1' },
    ]);
  });
  server.registerResource('r', 'r://1', { cacheHint: { ttlMs: 60_000 } }, ({ href }) => ({
    contents: [{ uri: href, text: `${++reads}` }],
  }));
  return server;
}

const questions: unknown[] = [];
function answering(options: typeof MODERN): Client {
  const capabilities = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };
  const client = new Client(info, { ...options, capabilities, inputRequired: { maxRounds: 2 } });
  client.setRequestHandler('elicitation/create', ({ params }) => {
    if (params.mode === 'url') return { action: 'accept' };
    questions.push([params.message, params.requestedSchema]);
    return { action: 'accept', content: { sure: true } };
  });
  client.setRequestHandler('roots/list', () => ({ roots: [] }));
  client.setRequestHandler('sampling/createMessage', () => ({
    role: 'assistant',
    model: 'm',
    content: { type: 'text', text: '' },
  }));
  return client;
}

const bus = new InMemoryServerEventBus();
const handler = createMcpHandler(async (context) => build(context), { bus, keepAliveMs: 1000, onerror: () => {} });
const authInfo: AuthInfo = { token: 't', clientId: 'app', scopes: ['read'] };
const authorised = { ...handler, fetch: (request: Request) => handler.fetch(request, { authInfo }) };

for (const [way, client] of [
  ['legacy', await linked(build(), answering(LEGACY))],
  ['modern', await fetching(authorised, answering(MODERN))],
] as const) {
  await observe(`${way}: input`, async () => [
    (await client.callTool({ name: 'deploy' })).content,
    questions.splice(0),
  ]);
  await observe(`${way}: too many rounds`, async () => (await client.callTool({ name: 'endless' })).isError);
  if (way === 'legacy') await observe(`${way}: URL elicitation`, () => client.callTool({ name: 'login' }));
  await client.close();
}
for (const [way, options] of [
  ['legacy', LEGACY],
  ['modern', MODERN],
] as const) {
  const client = await fetching(authorised, new Client(info, options));
  await observe(`${way}: context`, async () => (await client.callTool({ name: 'who' })).content);
  await observe(`${way}: cannot answer`, async () => (await client.callTool({ name: 'deploy' })).isError);
  await client.close();
}

const changes: unknown[] = [];
const onChanged = (error: Error | null, tools: unknown[] | null) => void changes.push([error, tools?.length]);
const responseCacheStore = new InMemoryResponseCacheStore({ maxEntries: 10 });
const client = await fetching(
  handler,
  new Client(info, {
    ...MODERN,
    responseCacheStore,
    cachePartition: 'me',
    listChanged: { tools: { onChanged, debounceMs: 0 } },
  }),
);
client.setNotificationHandler('notifications/resources/updated', ({ params }) => void changes.push(params.uri));
const read = async (cacheMode?: 'refresh' | 'bypass') =>
  (await client.readResource({ uri: 'r://1' }, { cacheMode })).contents;
await observe('cache', async () => [
  await read(),
  await read(),
  await read('bypass'),
  await read(),
  await read('refresh'),
  await read(),
]);
await observe('discover', async () => (await client.discover()).supportedVersions[0]);
const subscription = await client.listen({ resourceSubscriptions: ['r://1'] });
await observe('honoured', () => [subscription.honoredFilter, client.autoOpenedSubscription?.honoredFilter]);
const events: unknown[] = [];
const unsubscribe = handler.bus.subscribe((event) => void events.push(event));
handler.notify.toolsChanged();
while (changes.length < 1) await settle();
handler.notify.resourceUpdated('r://other');
bus.publish({ kind: 'resource_updated', uri: 'r://1' });
while (changes.length < 2) await settle();
unsubscribe();
await observe('changes', () => [changes, events, handler.bus === bus]);
await observe('cache after an update', read);
await subscription.close();
await observe('closed', () => subscription.closed);
const prior = { kind: 'modern', discover: await client.discover() } as const;
await observe('prior', () => prior.discover.capabilities.tools);
await client.close();

const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
const post = (body: unknown) =>
  new Request('http://127.0.0.1/mcp', { method: 'POST', headers, body: JSON.stringify(body) });
const ping = { jsonrpc: '2.0', id: 1, method: 'ping' };
await observe('isLegacyRequest', () => isLegacyRequest(post(ping)));
await observe('bare POST', async () => (await handler.fetch(post(ping))).status);
await observe('parsedBody', async () => (await handler.fetch(post(0), { parsedBody: ping })).status);
await observe(
  'notification',
  async () => (await handler.fetch(post({ jsonrpc: '2.0', method: 'notifications/initialized' }))).status,
);
await observe('bad body', async () => (await handler.fetch(post({ id: 1 }))).status);
await observe('bare GET', async () => (await handler.fetch(new Request('http://127.0.0.1/mcp', { headers }))).status);
await observe('fallback', async () => (await legacyStatelessFallback(build, () => {})(post(ping))).status);
await observe(
  'legacy rejected',
  async () => (await createMcpHandler(build, { legacy: 'reject' }).fetch(post(ping))).status,
);
await observe(
  'factory fails',
  async () =>
    (await createMcpHandler(() => Promise.reject(new Error('No')), { onerror() {} }).fetch(post(ping))).status,
);
await observe('empty inputRequired', () => inputRequired({}));
await observe('short key', () => createRequestStateCodec({ key: 'short' }));
await handler.close();
