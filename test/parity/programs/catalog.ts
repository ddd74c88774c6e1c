import { Client } from '@modelcontextprotocol/client';
import {
  type CallToolResult,
  type CompleteRequestParams,
  completable,
  fromJsonSchema,
  McpServer,
  ProtocolError,
  ProtocolErrorCode,
  type RegisteredTool,
  ResourceNotFoundError,
  ResourceTemplate,
  type ServerContext,
  type ToolCallback,
} from '@modelcontextprotocol/server';
import * as z from 'zod';
import { failure, info, LEGACY, linked, MODERN, observe, served, settle, text } from './observe.js';

const sum = z.object({ a: z.number().describe('First'), b: z.number().default(1) });
const total = z.object({ total: z.number() });
const add: ToolCallback<typeof sum> = ({ a, b }) => text(a + b);
const say = (words: string) => ({
  messages: [{ role: 'user' as const, content: { type: 'text' as const, text: words } }],
});

function build(): McpServer {
  const server = new McpServer(info, {
    instructions: 'Be kind',
    capabilities: { logging: {}, resources: { subscribe: true } },
    cacheHints: { 'prompts/list': { ttlMs: 50 } },
  });
  server.server.onerror = () => {};
  const icons = [{ src: 'https://example.com/add.png' }];
  server.registerTool(
    'add',
    { title: 'Add', inputSchema: sum, annotations: { readOnlyHint: true }, icons, _meta: { k: 1 } },
    add,
  );
  server.registerTool(
    'bare',
    { description: 'No input' },
    async (ctx: ServerContext): Promise<CallToolResult> => text(ctx.mcpReq.method),
  );
  server.registerTool('shape', { inputSchema: { word: z.string() } }, ({ word }) => text(word.length));
  server.registerTool('total', { inputSchema: sum, outputSchema: total }, ({ a, b }) => ({
    structuredContent: { total: a + b },
  }));
  server.registerTool(
    'both',
    { outputSchema: total },
    async (): Promise<CallToolResult> => ({ ...text('one'), structuredContent: { total: 1 } }),
  );
  server.registerTool('wrong', { outputSchema: total }, (): { content: []; isError?: boolean } => ({ content: [] }));
  server.registerTool('list', { outputSchema: z.array(z.number()) }, () => ({ structuredContent: [1, 2] }));
  server.registerTool('list_with_text', { outputSchema: z.array(z.number()) }, () => ({
    ...text('two'),
    structuredContent: [1, 2],
  }));
  server.registerTool('refuse', { outputSchema: total }, () => ({ ...text('Not today'), isError: true }));
  server.registerTool('throw', {}, () => Promise.reject(new ProtocolError(ProtocolErrorCode.InvalidParams, 'Broken')));
  const named = fromJsonSchema<{ name: string }>({
    type: 'object',
    properties: { name: { type: 'string' } },
    required: ['name'],
  });
  server.registerTool('json', { inputSchema: named }, ({ name }) => text(name.toUpperCase()));

  const config = { title: 'Config', mimeType: 'text/plain', cacheHint: { ttlMs: 1000, cacheScope: 'public' as const } };
  server.registerResource('config', 'config://app', config, (uri) => ({ contents: [{ uri: uri.href, text: 'on' }] }));
  server.registerResource('site', 'https://example.com/', {}, (uri) => ({
    contents: [{ uri: uri.href, blob: 'AA==' }],
  }));
  const users = new ResourceTemplate('user://{team}/{id}', {
    list: () => ({ resources: [{ uri: 'user://red/1', name: 'one' }] }),
    complete: { id: (typed, context) => [`${context?.arguments?.team}-${typed}`] },
  });
  server.registerResource('user', users, { description: 'A user', mimeType: 'text/plain' }, (uri, { team, id }) => {
    if (id === '0') throw new ResourceNotFoundError(uri.href);
    return { contents: [{ uri: uri.href, text: `${team} ${id}` }] };
  });

  const argsSchema = z.object({
    tone: completable(z.string().describe('How'), (typed) =>
      ['kind', 'keen', 'blunt'].filter((each) => each.startsWith(typed)),
    ),
    page: completable(z.string(), () => Array.from({ length: 150 }, (_, n) => `${n}`)).optional(),
  });
  server.registerPrompt('review', { title: 'Review', argsSchema }, ({ tone, page }) => say(`${tone} ${page}`));
  server.registerPrompt('hello', { description: 'Greets' }, (ctx) => say(ctx.mcpReq.method));
  return server;
}

for (const [way, client] of [
  ['legacy', await linked(build(), new Client(info, LEGACY))],
  ['modern', await served(build, new Client(info, MODERN))],
] as const) {
  const see = (label: string, action: () => unknown) => observe(`${way}: ${label}`, action);
  const complete = (params: CompleteRequestParams) =>
    client.complete(params).then(({ completion }) => ({ total: 0, ...completion }));
  await see('introduction', () => [client.getServerVersion(), client.getInstructions(), client.getProtocolEra()]);
  await see('capabilities', () => client.getServerCapabilities());
  await see('tools', () => client.listTools());
  for (const name of [
    'add',
    'bare',
    'shape',
    'total',
    'both',
    'list',
    'list_with_text',
    'refuse',
    'throw',
    'json',
    'unknown',
  ]) {
    await see(`call ${name}`, () => client.callTool({ name, arguments: { a: 2, word: 'four', name: 'x' } }));
  }
  for (const name of ['add', 'json', 'wrong'])
    await see(`fail ${name}`, async () => (await client.callTool({ name })).isError);
  await see('resources', () => client.listResources());
  await see('templates', () => client.listResourceTemplates());
  for (const uri of ['config://app', 'https://example.com', 'user://red/7', 'user://red/0', 'none://x']) {
    await see(`read ${uri}`, () => client.readResource({ uri }));
  }
  await see('missing resource', async () => (await failure(client.readResource({ uri: 'none://x' }))).data);
  await see('prompts', () => client.listPrompts());
  await see('prompt', () => client.getPrompt({ name: 'review', arguments: { tone: 'kind' } }));
  for (const name of ['hello', 'review', 'unknown']) await see(`prompt ${name}`, () => client.getPrompt({ name }));
  for (const [name, argument] of [
    ['review', 'tone'],
    ['review', 'page'],
    ['review', 'other'],
    ['hello', 'x'],
    ['unknown', 'x'],
  ] as const) {
    await see(`complete ${name} ${argument}`, () =>
      complete({ ref: { type: 'ref/prompt', name }, argument: { name: argument, value: 'k' } }),
    );
  }
  for (const uri of ['user://{team}/{id}', 'config://app', 'none://{id}']) {
    const params = { argument: { name: 'id', value: '4' }, context: { arguments: { team: 'red' } } };
    await see(`complete ${uri}`, () => complete({ ref: { type: 'ref/resource', uri }, ...params }));
  }
  await client.close();
}

const server = new McpServer(info);
const tool: RegisteredTool = server.registerTool('t', { description: 'old', inputSchema: sum, _meta: { k: 1 } }, add);
const prompt = server.registerPrompt('p', { description: 'old' }, () => say('old'));
const resource = server.registerResource('r', 'r://1', { description: 'old' }, () => ({ contents: [] }));
const template = server.registerResource('rt', new ResourceTemplate('rt://{a}', { list: undefined }), {}, () => ({
  contents: [],
}));
const client = new Client(info);
const heard = new Set<string>();
for (const list of ['tools', 'prompts', 'resources'] as const) {
  client.setNotificationHandler(`notifications/${list}/list_changed`, () => void heard.add(list));
}
await observe('connected before', () => server.isConnected());
await linked(server, client);
await observe('connected after', () => server.isConnected());
const toolNames = async () => (await client.listTools()).tools.map(({ name }) => name);
await observe('fields', () => [
  tool.description,
  tool.inputSchema === sum,
  tool._meta,
  tool.icons,
  prompt.description,
  prompt.argsSchema,
  resource.name,
  resource.metadata,
  `${template.resourceTemplate.uriTemplate}`,
]);
await observe('own handler', () => [
  tool.handler === (add as unknown),
  typeof resource.readCallback,
  typeof template.readCallback,
]);
await observe('twice', () => server.registerTool('t', {}, () => text('')));
tool.disable();
await observe('disabled', async () => [tool.enabled, await toolNames()]);
await observe('call disabled', () => client.callTool({ name: 't' }));
const { enable, remove } = tool;
await observe('detached enable', () => enable());
tool.enable();
tool.update({
  name: 'u',
  description: 'new',
  paramsSchema: z.object({ s: z.string() }),
  callback: (args) => text(JSON.stringify(args)),
});
await observe('updated', async () => [
  (await client.listTools()).tools,
  (await client.callTool({ name: 'u', arguments: { s: 'x' } })).content,
]);
prompt.update({ argsSchema: z.object({ who: z.string() }), callback: ({ who }) => say(who) });
await observe('updated prompt', async () => (await client.getPrompt({ name: 'p', arguments: { who: 'me' } })).messages);
resource.update({ uri: 'r://2', name: 'r2', metadata: { mimeType: 'a/b' } });
template.update({ template: new ResourceTemplate('rt://x/{b}', { list: undefined }), title: 'T' });
await observe('updated resources', async () => [
  (await client.listResources()).resources,
  (await client.listResourceTemplates()).resourceTemplates,
]);
await observe('detached remove', () => remove());
for (const handle of [tool, prompt]) handle.remove();
await observe('removed', async () => [await toolNames(), (await client.listPrompts()).prompts]);
await settle();
await observe('heard', () => [...heard].sort());
await server.close();
await observe('connected at last', () => server.isConnected());
