import { InMemoryTransport, SdkErrorCode, StreamableHTTPClientTransport } from 'mcpwire/client';
import { toNodeHandler } from 'mcpwire/node';
import { createMcpHandler, McpServer } from 'mcpwire/server';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { failureOf, listen, newClient, textOf } from './support.js';

function build() {
  const server = new McpServer(
    { name: 'notes', version: '2.0.0' },
    { instructions: 'Be brief', capabilities: { logging: {} } },
  );
  const aborted = vi.fn();
  server.registerTool('add', { inputSchema: z.object({ a: z.number(), b: z.number() }) }, ({ a, b }) => `${a + b}`);
  server.registerTool('greet', {}, async (ctx) => {
    const answer = await ctx.mcpReq.elicitInput({
      message: 'Who?',
      requestedSchema: { type: 'object', properties: { name: { type: 'string' } } },
    });
    return `Hello ${answer.content?.name}`;
  });
  server.registerTool('work', {}, async (ctx) => {
    await ctx.mcpReq.log('debug', 'fine print');
    await ctx.mcpReq.log('error', 'trouble');
    const progressToken = ctx.mcpReq._meta?.progressToken;
    if (progressToken !== undefined) {
      await ctx.mcpReq.notify({ method: 'notifications/progress', params: { progressToken, progress: 1, total: 2 } });
    }
    return 'done';
  });
  server.registerTool('hang', {}, async (ctx) => {
    ctx.mcpReq.signal.addEventListener('abort', aborted);
    await ctx.mcpReq.log('error', 'started');
    return new Promise(() => undefined);
  });
  server.registerResource('note', 'note://a', {}, (uri) => ({ contents: [{ uri: uri.href, text: 'A' }] }));
  server.registerPrompt('hi', {}, () => ({ messages: [{ role: 'user', content: { type: 'text', text: 'Hi' } }] }));
  return { server, aborted };
}

async function overHttp(server: McpServer, options = {}) {
  const handler = createMcpHandler(server);
  onTestFinished(() => handler.close({ drainMs: 0 }));
  return new StreamableHTTPClientTransport((await listen(toNodeHandler(handler))).url, options);
}

const TRANSPORTS = {
  'node:http': overHttp,
  fetch: (server: McpServer) => overHttp(server, { fetch }),
  async memory(server: McpServer) {
    const [ours, theirs] = InMemoryTransport.createLinkedPair();
    await server.connect(theirs);
    return ours;
  },
};

const CASES = Object.keys(TRANSPORTS).flatMap((transport) => ['modern', 'legacy'].map((era) => [transport, era]));

describe.each(CASES)('over %s to a %s server', (transport, era) => {
  async function start(options = {}, prepare = (_client) => {}) {
    const built = build();
    const client = newClient({ ...options, ...(era === 'legacy' && { versionNegotiation: { mode: 'legacy' } }) });
    prepare(client);
    await client.connect(await TRANSPORTS[transport](built.server));
    return { ...built, client };
  }

  test('the common calls work', async () => {
    const { client } = await start();
    expect(client.getProtocolEra()).toBe(era);
    expect(client.getServerVersion()).toEqual({ name: 'notes', version: '2.0.0' });
    expect(client.getInstructions()).toBe('Be brief');
    expect(await client.ping()).toEqual({});
    expect((await client.listTools()).tools.map(({ name }) => name)).toContain('add');
    const sum = await client.callTool({ name: 'add', arguments: { a: 1, b: 2 } });
    expect(textOf(sum)).toBe('3');
    expect(sum).not.toHaveProperty('resultType');
    expect((await client.readResource({ uri: 'note://a' })).contents).toMatchObject([{ text: 'A' }]);
    expect((await client.getPrompt({ name: 'hi' })).messages).toHaveLength(1);
    expect(await failureOf(client.callTool({ name: 'nope' }))).toMatchObject({ name: 'ProtocolError', code: -32602 });
  });

  test('one elicitation handler answers, and declares its capability', async () => {
    const answer = () => ({ action: 'accept', content: { name: 'Ada' } });
    const { client } = await start({}, (made) => made.setRequestHandler('elicitation/create', answer));
    expect(textOf(await client.callTool({ name: 'greet' }))).toBe('Hello Ada');
  });

  test('progress and logs arrive, and setLoggingLevel filters the logs', async () => {
    const { client } = await start();
    const logs: unknown[] = [];
    const onprogress = vi.fn();
    client.setNotificationHandler('notifications/message', ({ params }) => logs.push(params.data));
    await client.setLoggingLevel('warning');
    await client.callTool({ name: 'work' }, { onprogress });
    expect(logs).toEqual(['trouble']);
    expect(onprogress.mock.calls).toEqual([[{ progress: 1, total: 2 }]]);
  });

  test('an abort reaches the handler', async () => {
    const { client, aborted } = await start();
    const controller = new AbortController();
    client.setNotificationHandler('notifications/message', () => controller.abort());
    const error = await failureOf(client.callTool({ name: 'hang' }, { signal: controller.signal }));
    expect(error.code).toBe(SdkErrorCode.RequestAborted);
    await vi.waitFor(() => expect(aborted).toHaveBeenCalledOnce());
  });

  test.each(['subscribeResource', 'listen'])('%s hears updates until it is ended', async (how) => {
    const { client, server } = await start();
    const heard: string[] = [];
    client.setNotificationHandler('notifications/resources/updated', ({ params }) => heard.push(params.uri));
    const subscription = how === 'listen' && (await client.listen({ resourceSubscriptions: ['note://a'] }));
    if (subscription) expect(subscription.honoredFilter).toEqual({ resourceSubscriptions: ['note://a'] });
    else await client.subscribeResource({ uri: 'note://a' });
    await server.server.sendResourceUpdated({ uri: 'note://a' });
    await vi.waitFor(() => expect(heard).toEqual(['note://a']));

    await (subscription ? subscription.close() : client.unsubscribeResource({ uri: 'note://a' }));
    if (subscription) expect(await subscription.closed).toBe('local');
    await server.server.sendResourceUpdated({ uri: 'note://a' });
    await client.ping();
    expect(heard).toHaveLength(1);
  });

  test('listChanged gets the new list', async () => {
    const onChanged = vi.fn();
    const { server } = await start({ listChanged: { tools: { onChanged, debounceMs: 20 } } });
    server.registerTool('late', {}, () => 'late');
    await vi.waitFor(() => expect(onChanged).toHaveBeenCalled());
    expect(onChanged).toHaveBeenCalledWith(null, expect.arrayContaining([expect.objectContaining({ name: 'late' })]));
  });

  test('a plain handler of list changes hears them, also when it is set after connecting', async () => {
    const { client, server } = await start();
    const handler = vi.fn();
    client.setNotificationHandler('notifications/tools/list_changed', handler);
    await client.ping();
    server.registerTool('late', {}, () => 'late');
    await vi.waitFor(() => expect(handler).toHaveBeenCalledOnce());
  });
});
