import { Ajv } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { Client } from 'mcpwire/client';
import { completable, InMemoryTransport, McpServer, ResourceTemplate } from 'mcpwire/server';
import { expect, it, vi } from 'vitest';
import * as z from 'zod';
import { INFO, type Json, MODERN } from '../../support/wire.js';
import { REVISIONS, readSchema } from './spec-folder.js';

/** Uses every feature, in its newest form. */
function createServer(): McpServer {
  const server = new McpServer({ ...INFO, title: 'Test' }, { instructions: 'Be brief', pageSize: 2, onerror: vi.fn() });
  const content = [
    { type: 'text', text: 'a' },
    { type: 'audio', data: 'AAAA', mimeType: 'audio/wav' },
    { type: 'resource_link', uri: 'x:a', name: 'a' },
  ] as const;
  server.registerTool('blocks', { inputSchema: { type: 'object', properties: { any: true } } }, async (_, ctx) => {
    await ctx.progress(1, 2, 'half');
    await ctx.mcpReq.log('error', { some: 'data' }, 'logger');
    return { content: [...content] };
  });
  server.registerTool('list', { outputSchema: z.array(z.number()) }, () => ({ structuredContent: [1] }));
  server.registerTool('fail', {}, () => Promise.reject(new Error('failed')));
  server.registerTool('ask', {}, async (ctx) => {
    const text = { type: 'text', text: 'hi' } as const;
    await ctx.mcpReq.listRoots();
    await ctx.mcpReq.requestSampling({ messages: [{ role: 'user', content: [text, text] }], maxTokens: 1 });
    const { elicitation } = ctx.client.capabilities;
    if (elicitation) await ctx.ask('Which?', { pick: z.enum(['a', 'b']), count: z.int().default(1) });
    if (elicitation?.url) await ctx.mcpReq.elicitInput({ mode: 'url', message: 'Go', url: 'https://example.com/' });
    return 'asked';
  });
  server.registerResource('r', 'x:r', {}, () => ({ contents: [{ uri: 'x:r', blob: 'AAAA' }] }));
  server.registerResource('t', new ResourceTemplate('x:t/{id}'), {}, () => ({ contents: [] }));
  server.registerPrompt('p', { argsSchema: { a: completable(z.string(), () => ['b']) } }, () => ({
    messages: content.map((block) => ({ role: 'user', content: block })),
  }));
  return server;
}

const RESULT_TYPES = {
  initialize: 'InitializeResult',
  'server/discover': 'DiscoverResult',
  'tools/list': 'ListToolsResult',
  'tools/call': 'CallToolResult',
  'prompts/list': 'ListPromptsResult',
  'prompts/get': 'GetPromptResult',
  'resources/list': 'ListResourcesResult',
  'resources/templates/list': 'ListResourceTemplatesResult',
  'resources/read': 'ReadResourceResult',
  'completion/complete': 'CompleteResult',
  'subscriptions/listen': 'SubscriptionsListenResult',
  'roots/list': 'ListRootsResult',
  'sampling/createMessage': 'CreateMessageResult',
  'elicitation/create': 'ElicitResult',
};

async function converse(revision: string): Promise<{ from: string; message: Json }[]> {
  const transcript: { from: string; message: Json }[] = [];
  const [clientEnd, serverEnd] = InMemoryTransport.createLinkedPair();
  serverEnd.onmessage = (message) =>
    void transcript.push({ from: 'Client', message: JSON.parse(JSON.stringify(message)) });
  clientEnd.onmessage = (message) =>
    void transcript.push({ from: 'Server', message: JSON.parse(JSON.stringify(message)) });
  const server = createServer();
  await server.connect(serverEnd);

  const elicitation = revision >= '2025-11-25' ? { form: {}, url: {} } : revision >= '2025-06-18' ? {} : undefined;
  const client = new Client(INFO, {
    supportedProtocolVersions: [revision],
    capabilities: { roots: {}, sampling: {}, elicitation },
  });
  client.setRequestHandler('roots/list', () => ({ roots: [{ uri: 'file:///a' }] }));
  client.setRequestHandler('sampling/createMessage', () => ({
    role: 'assistant',
    model: 'm',
    content: { type: 'text', text: '' },
  }));
  if (elicitation) client.setRequestHandler('elicitation/create', () => ({ action: 'decline' }));
  await client.connect(clientEnd);
  expect(client.getNegotiatedProtocolVersion()).toBe(revision);

  await client.ping();
  await client.setLoggingLevel('info');
  await client.subscribeResource({ uri: 'x:r' });
  await Promise.all([client.listTools(), client.listPrompts(), client.listResources(), client.listResourceTemplates()]);
  for (const name of ['blocks', 'list', 'fail']) await client.callTool({ name }, { onprogress: vi.fn() });
  expect((await client.callTool({ name: 'ask' })).content).toEqual([{ type: 'text', text: 'asked' }]);
  await client.readResource({ uri: 'x:r' });
  await expect(client.readResource({ uri: 'x:none' })).rejects.toThrow('not found');
  await client.getPrompt({ name: 'p', arguments: { a: '' } });
  await client.complete({ ref: { type: 'ref/prompt', name: 'p' }, argument: { name: 'a', value: '' } });
  await server.sendResourceUpdated({ uri: 'x:r' });
  server.sendToolListChanged();
  await server.close();
  return transcript;
}

it.each(REVISIONS)('all that server and client send on %s is valid under its schema', async (revision) => {
  const { document, types } = readSchema(revision);
  const ajv = new ('$defs' in document ? Ajv2020 : Ajv)({ strict: false, validateFormats: false }).addSchema(
    document,
    'mcp',
  );
  const check = (type: string, value: unknown) => {
    expect(types).toHaveProperty(type);
    ajv.validate({ $ref: `mcp#/${'$defs' in document ? '$defs' : 'definitions'}/${type}` }, value);
    expect(ajv.errors ?? [], `${type} ${JSON.stringify(value)}`).toEqual([]);
  };

  const transcript = await converse(revision);
  const methods = new Map<string, string>();
  for (const { from, message } of transcript) {
    check('JSONRPCMessage', message);
    if (message.method) {
      methods.set(`${from} ${message.id}`, message.method);
      check(from + ('id' in message ? 'Request' : 'Notification'), message);
    } else if (message.result) {
      const method = methods.get(`${from === 'Client' ? 'Server' : 'Client'} ${message.id}`);
      const isInterim = message.result.resultType === 'input_required';
      check(isInterim ? 'InputRequiredResult' : (RESULT_TYPES[String(method)] ?? 'EmptyResult'), message.result);
    }
  }
  const sent = transcript.map(({ message }) => message.method);
  expect(sent).toEqual(
    expect.arrayContaining(['notifications/progress', 'notifications/message', 'notifications/resources/updated']),
  );
  expect(sent).toContain(revision === MODERN ? 'subscriptions/listen' : 'sampling/createMessage');
});
