// A tool that is read as a resource, or a resource that is called as a tool, passes the middleware of outer servers.
import { mount } from 'mcpwire/gateway';
import { McpServer, prefixed, ResourceTemplate, serverProvider, ToolError } from 'mcpwire/server';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { INFO, type Json, user } from '../support/wire.js';
import { ERAS, local, text } from './support.js';

function notes(options: Json = {}): McpServer {
  const server = new McpServer(INFO, { resourcesAsTools: true, ...options });
  const config = { resource: 'notes://{id}', inputSchema: { id: z.number() } };
  server.registerTool('note', config, ({ id }, ctx: Json) => `Note ${id}${ctx.locals?.mark ?? ''}`);
  server.registerResource('row', new ResourceTemplate('rows://{id}', {}), {}, (uri) => ({
    contents: [{ uri: uri.href, text: 'Row' }],
  }));
  return server;
}

function mounted(inner: McpServer, prefix: string, options: Json = {}): McpServer {
  const outer = new McpServer(INFO, options);
  mount(outer, inner, { prefix });
  return outer;
}

function record(server: McpServer): string[] {
  const seen: string[] = [];
  server.use('*', ({ method }, _ctx, next) => {
    if (/call|read/.test(method)) seen.push(`* ${method}`);
    return next();
  });
  server.use('resources/read', ({ params }, _ctx, next) => {
    seen.push(params.uri);
    return next();
  });
  server.use('tools/call', ({ params }, ctx, next) => {
    seen.push(
      `${params.name} ${JSON.stringify(params.arguments)} ${ctx.tool.name} ${ctx.tool.annotations.readOnlyHint}`,
    );
    return next();
  });
  return seen;
}

const read = async (client: Json, uri: string): Promise<string> =>
  (await client.readResource({ uri })).contents[0].text;

const PLACES: [string, string, (inner: McpServer) => McpServer][] = [
  ['direct', '', (inner) => inner],
  ['mounted', 'a_', (inner) => mounted(inner, 'a')],
  ['mounted twice', 'b_a_', (inner) => mounted(mounted(inner, 'a'), 'b')],
  ['a provider', 'a_', (inner) => new McpServer(INFO, { providers: [prefixed(serverProvider(inner), 'a')] })],
];

describe.each(PLACES)('%s', (_place, prefix, place) => {
  test.each(ERAS)('each middleware sees both requests of a %s caller once', async (era) => {
    const inner = notes();
    const outer = place(inner);
    const [inside, outside] = [record(inner), record(outer)];
    const client = await local(outer, { era });
    expect([await read(client, 'notes://7'), await text(client, `${prefix}row`, { id: '1' })]).toEqual([
      'Note 7',
      'Row',
    ]);
    const expected = (at: string) => [
      ...['* resources/read', 'notes://7', `${at}note {"id":7} ${at}note true`],
      ...['* tools/call', `${at}row {"id":"1"} ${at}row true`, 'rows://1'],
    ];
    expect([inside, outside]).toEqual([expected(''), expected(prefix)]);
  });

  test.each(ERAS)('the read that admits a %s subscriber passes each middleware once', async (era) => {
    const inner = notes({ capabilities: { resources: { subscribe: true } } });
    const outer = place(inner);
    const [inside, outside] = [record(inner), record(outer)];
    const client = await local(outer, { era, authInfo: user('ann') });
    await client.subscribeResource({ uri: 'notes://7' });
    const expected = (at: string) => ['notes://7', `${at}note {"id":7} ${at}note true`];
    const named = (seen: string[]) => seen.filter((line) => !line.startsWith('*'));
    expect([named(inside), named(outside)]).toEqual([expected(''), expected(prefix)]);
  });

  test('tools/call middleware can change a read, send it to another tool, and refuse it or its subscription', async () => {
    const outer = place(notes({ capabilities: { resources: { subscribe: true } } }));
    outer.registerTool('other', {}, () => 'Other');
    outer.use('tools/call', async (request, _ctx, next) => {
      const { id } = request.params.arguments;
      if (id === 1) throw new ToolError('Not yours');
      const changes = id === 2 ? { name: 'other', arguments: {} } : { arguments: { id: 9 } };
      const { content }: Json = await next({ ...request, params: { ...request.params, ...changes } });
      return { content: [{ type: 'text', text: `${content[0].text}!` }] };
    });
    const client = await local(outer, { era: 'legacy', authInfo: user('ann') });
    expect([await read(client, 'notes://2'), await read(client, 'notes://3')]).toEqual(['Other!', 'Note 9!']);
    await expect(read(client, 'notes://1')).rejects.toThrow('Not yours');
    await expect(client.subscribeResource({ uri: 'notes://1' })).rejects.toThrow();
    await client.subscribeResource({ uri: 'notes://3' });
  });
});

test.each([
  [undefined, 'Note 7 passed on'],
  [() => ({ mark: ' inner' }), 'Note 7 inner'],
])('each server keeps its own locals (%#)', async (context, expected) => {
  const outer = mounted(notes({ context }), 'a', { context: () => ({ mark: ' outer' }) });
  const marks: string[] = [];
  outer.use('tools/call', (request, ctx: Json, next) => {
    marks.push(ctx.locals.mark);
    return next(request, { ...ctx, locals: { mark: ' passed on' } });
  });
  expect([await read(await local(outer), 'notes://7'), marks]).toEqual([expected, [' outer']]);
});

test("the outer server's time limit applies to the read", async () => {
  const inner = new McpServer(INFO);
  inner.registerTool('hang', { resource: 'notes://hang' }, () => new Promise<string>(() => undefined));
  const client = await local(mounted(inner, 'a', { timeoutMs: 10 }));
  await expect(client.readResource({ uri: 'notes://hang' }, { timeout: 5000 })).rejects.toThrow('within 10 ms');
});

test('the resource of a denied tool is not taken for another tool of that name', async () => {
  const outer = new McpServer(INFO);
  outer.registerTool('note', {}, () => 'Own');
  mount(outer, notes(), { deny: ['note'] });
  const seen = record(outer);
  expect([await read(await local(outer), 'notes://7'), seen]).toEqual(['Note 7', ['* resources/read', 'notes://7']]);
});

test("outer middleware that answers a read itself does not admit a subscriber in the mounted server's place", async () => {
  const inner = notes({ capabilities: { resources: { subscribe: true } } });
  inner.use('tools/call', () => Promise.reject(new ToolError('Not yours')));
  const outer = mounted(inner, 'a');
  outer.use('resources/read', (_request, _ctx, next) => next().catch(() => ({ contents: [] })));
  const client = await local(outer, { era: 'legacy', authInfo: user('ann') });
  await expect(client.subscribeResource({ uri: 'notes://1' })).rejects.toThrow();
});
