import { once } from 'node:events';
import { Client, SdkError, SdkErrorCode } from '@modelcontextprotocol/client';
import {
  type JSONRPCRequest,
  McpServer,
  MissingRequiredClientCapabilityError,
  ProtocolError,
  ProtocolErrorCode,
  ResourceNotFoundError,
  type Result,
  Server,
  type ServerContext,
  UnsupportedProtocolVersionError,
  UrlElicitationRequiredError,
} from '@modelcontextprotocol/server';
import * as z from 'zod';
import { failure, info, LEGACY, linked, observe, settle, text } from './observe.js';

type Middleware = (
  request: JSONRPCRequest,
  ctx: ServerContext,
  next: (request: JSONRPCRequest, ctx: ServerContext) => Promise<Result>,
) => Promise<Result>;

// The default client, as a test suite has it, and one that keeps to the handshake.
for (const [way, options] of [
  ['default', {}],
  ['legacy', LEGACY],
] as const) {
  const see = (label: string, action: () => unknown) => observe(`${way}: ${label}`, action);
  const server = new Server(info, {
    capabilities: { tools: { listChanged: true }, logging: {}, resources: { subscribe: true }, prompts: {} },
  });
  const client = new Client(
    { name: 'host', version: '2' },
    { ...options, capabilities: { sampling: {}, elicitation: {}, roots: { listChanged: true } } },
  );
  const events: unknown[] = [];
  const drained = () => settle().then(() => events.splice(0));
  server.onerror = client.onerror = () => {};
  server.onclose = () => events.push('server closed');
  client.onclose = () => events.push('client closed');

  const pages = [['a'], ['b'], ['c']];
  server.setRequestHandler('tools/list', ({ params }) => {
    const at = Number(params?.cursor ?? 0);
    const tools = (pages[at] ?? []).map((name) => ({ name, inputSchema: { type: 'object' as const } }));
    return { tools, nextCursor: at < 2 ? `${at + 1}` : undefined };
  });
  server.setRequestHandler('tools/call', async ({ params }, { mcpReq }) => {
    if (params.name === 'throw') throw new Error('Plain');
    if (params.name === 'coded') throw new ProtocolError(-31000, 'Coded', { why: 1 });
    if (params.name === 'roots') return text((await server.listRoots()).roots.length);
    if (params.name === 'sample') return text((await server.createMessage({ messages: [], maxTokens: 1 })).model);
    if (params.name === 'elicit')
      return text(
        (await server.elicitInput({ message: '?', requestedSchema: { type: 'object', properties: {} } })).action,
      );
    if (params.name === 'hang') return text(await once(mcpReq.signal, 'abort').then(() => events.push('aborted')));
    const progressToken = mcpReq._meta?.progressToken;
    if (progressToken !== undefined)
      await mcpReq.notify({ method: 'notifications/progress', params: { progressToken, progress: 1, total: 2 } });
    await mcpReq.log('debug', 'quiet');
    await mcpReq.log('error', { loud: true }, 'db');
    return text('done');
  });
  server.setRequestHandler('resources/subscribe', ({ params }) => ({ _meta: { count: events.push(params.uri) } }));
  server.setRequestHandler('prompts/get', () => Promise.reject(new ResourceNotFoundError('x://1')));
  const doubled = z.object({ n: z.number() });
  server.setRequestHandler('acme/double', { params: doubled, result: doubled }, ({ n }) => ({ n: n * 2 }));
  server.setRequestHandler('acme/echo', { params: z.looseObject({}) }, (params) => params);
  server.setNotificationHandler(
    'acme/hello',
    { params: z.object({ who: z.string() }) },
    ({ who }) => void events.push(who),
  );
  server.setNotificationHandler('notifications/roots/list_changed', () => void events.push('roots changed'));
  client.setRequestHandler('roots/list', () => ({ roots: [{ uri: 'file:///work' }] }));
  client.setRequestHandler('elicitation/create', () => ({ action: 'decline' }));
  client.setRequestHandler('sampling/createMessage', () => ({
    role: 'assistant',
    model: 'm',
    content: { type: 'text', text: '' },
  }));
  client.setRequestHandler('acme/name', { params: z.object({}) }, () => ({ name: 'host' }));
  client.setNotificationHandler(
    'notifications/message',
    ({ params }) => void events.push([params.level, params.data, params.logger]),
  );
  client.setNotificationHandler('notifications/resources/updated', ({ params }) => void events.push(params.uri));
  client.setNotificationHandler('acme/news', { params: z.object({ n: z.number() }) }, ({ n }) => void events.push(n));

  await see('no client yet', () => server.getClientVersion());
  await linked(server, client);
  await see('capabilities', () => client.getServerCapabilities());
  await see('client', () => [server.getClientVersion(), server.getClientCapabilities()]);
  await see('ping', () => client.ping());
  await see('all pages', async () => (await client.listTools()).tools.length);
  await see('one page', async () => (await client.listTools({ cursor: '1' })).nextCursor);
  await see('no handler', () => client.listPrompts());
  for (const name of ['roots', 'sample', 'elicit'])
    await see(name, async () => (await client.callTool({ name })).content);
  for (const name of ['throw', 'coded']) {
    await see(name, async () => {
      const error = await failure(client.callTool({ name }));
      return [ProtocolError.isInstance(error), error.name, error.code, error.message, error.data];
    });
  }
  await see('subclass', () => client.getPrompt({ name: 'x' }));
  await see('progress and logs', () =>
    client
      .callTool({ name: 'work' }, { onprogress: ({ progress, total }) => events.push([progress, total]) })
      .then(drained),
  );
  await see('level', () =>
    client
      .setLoggingLevel('error')
      .then(() => client.callTool({ name: 'work' }))
      .then(drained),
  );
  await see('subscribe', () => client.subscribeResource({ uri: 'x://1' }).then(drained));
  await see('updated', () => server.sendResourceUpdated({ uri: 'x://1' }).then(drained));
  await see('custom', () => client.request({ method: 'acme/double', params: { n: 2 } }, doubled));
  await see('custom, bad params', () => client.request({ method: 'acme/double', params: { n: 'x' } }, doubled));
  await see('custom, bad result', () =>
    client.request({ method: 'acme/double', params: { n: 1 } }, z.object({ m: z.string() })),
  );
  await see('custom, unknown', () => client.request({ method: 'acme/none' }, doubled));
  await see('custom notification', () =>
    client.notification({ method: 'acme/hello', params: { who: 'me' } }).then(drained),
  );
  await see('custom notification, back', () =>
    server.notification({ method: 'acme/news', params: { n: 7 } }).then(drained),
  );
  if (way === 'legacy') {
    await see('ping back', () => server.ping());
    await see('ask outside a call', () => server.listRoots());
    await see('log outside a call', () => server.sendLoggingMessage({ level: 'error', data: 'idle' }).then(drained));
    await see('custom, back', () =>
      server.request({ method: 'acme/name', params: {} }, z.object({ name: z.string() })),
    );
    await see('roots changed', () => client.sendRootsListChanged().then(drained));
  }
  await see('timeout', () => client.callTool({ name: 'hang' }, { timeout: 20 }));
  await see('abort', async () =>
    SdkError.isInstance(await failure(client.callTool({ name: 'hang' }, { signal: AbortSignal.timeout(20) }))),
  );
  await see('signals', drained);
  const layer =
    (name: string): Middleware =>
    async (request, ctx, next) => {
      events.push(`${name} ${request.method}`);
      return { ...(await next({ ...request, params: { n: Number(request.params?.n) + 1 } }, ctx)), [name]: true };
    };
  const [removeOuter] = [server.use('acme/double', layer('outer')), server.use('acme/double', layer('inner'))];
  const double = () => client.request({ method: 'acme/double', params: { n: 1 } }, z.looseObject({}));
  await see('middleware', async () => [(await double()).n, removeOuter(), (await double()).n, await drained()]);
  server.fallbackRequestHandler = async ({ method }) => ({ method });
  server.removeRequestHandler('acme/echo');
  await see('fallback', () => client.request({ method: 'acme/echo' }, z.object({ method: z.string() })));
  await see('close', async () => (await client.close().then(drained)).sort());
  await see('notify after close', () => server.notification({ method: 'acme/news' }));
}

const hooked = new McpServer(info);
const greeted = new Promise((resolve) => {
  hooked.server.oninitialized = () => resolve(hooked.server.getClientVersion());
});
const strict = await linked(hooked, new Client(info, { enforceStrictCapabilities: true }));
await observe('oninitialized', () => greeted);
await observe('strict capabilities', () => strict.getPrompt({ name: 'x' }));
await strict.close();

const again = new McpServer(info);
await (await linked(again, new Client(info, LEGACY))).close();
const second = await linked(again, new Client({ name: 'second', version: '1' }, LEGACY));
await observe('reconnected', () => again.server.getClientVersion());
await second.close();

const url = { mode: 'url', message: 'Log in', url: 'https://example.com', elicitationId: '1' } as const;
for (const error of [
  new ProtocolError(ProtocolErrorCode.InvalidParams, 'Bad', { a: 1 }),
  new ResourceNotFoundError('x://1'),
  new UrlElicitationRequiredError([url]),
  new UnsupportedProtocolVersionError({ requested: 'a', supported: ['b'] }, 'Old'),
  new MissingRequiredClientCapabilityError({ requiredCapabilities: { roots: {} } }, 'Lacks'),
  new SdkError(SdkErrorCode.SendFailed, 'Lost', { b: 2 }),
]) {
  await observe(error.constructor.name, () => [
    error.name,
    error.code,
    error.message,
    error.data,
    error instanceof ProtocolError,
  ]);
}
class QuotaError extends ProtocolError {}
await observe('own error class', () => [
  new QuotaError(1, '') instanceof ProtocolError,
  new ProtocolError(1, '') instanceof QuotaError,
]);
