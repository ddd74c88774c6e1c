import { createGateway, mount } from 'mcpwire/gateway';
import { completable, inputRequired, McpServer, ResourceTemplate, Server } from 'mcpwire/server';
import { describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { createNotes } from '../server/fixtures/notes.js';
import { INFO, legacy, listen, modern, user } from '../support/wire.js';
import { ERAS, gatewayOf, heard, local, text, toolNames } from './support.js';

function shelf(label: string): McpServer {
  const server = new McpServer(INFO);
  const read = (uri: URL) => ({ contents: [{ uri: uri.href, text: `${label} ${uri.href}` }] });
  server.registerResource('readme', 'file:///readme', {}, read);
  server.registerResource('own', `${label}://own`, {}, read);
  const complete = { id: () => [label] };
  server.registerResource('page', new ResourceTemplate('page://p/{id}', { complete }), {}, read);
  server.registerTool('link', {}, () => ({ content: [{ type: 'resource_link', name: 'page', uri: 'page://p/1' }] }));
  server.registerPrompt('pick', { argsSchema: { id: completable(z.string(), () => [label]) } }, () => ({
    messages: [{ role: 'user', content: { type: 'text', text: label } }],
  }));
  return server;
}

describe.each(ERAS)('for a %s caller', (era) => {
  it('joins tools, prompts and completion under prefixes, with none for a single upstream', async () => {
    const client = await local(gatewayOf({ a: shelf('a'), b: shelf('b') }), { era });
    expect(await toolNames(client)).toEqual(['a_link', 'b_link']);
    expect((await client.getPrompt({ name: 'b_pick', arguments: { id: '1' } })).messages[0].content.text).toBe('b');
    const asked = { ref: { type: 'ref/prompt' as const, name: 'b_pick' }, argument: { name: 'id', value: '' } };
    expect((await client.complete(asked)).completion.values).toEqual(['b']);
    await expect(client.callTool({ name: 'link' })).rejects.toMatchObject({ code: -32602 });
    expect(await toolNames(await local(gatewayOf({ a: shelf('a') }), { era }))).toEqual(['link']);
  });

  it('keeps URIs, and qualifies only those that an earlier upstream has', async () => {
    const b = shelf('b');
    const client = await local(gatewayOf({ a: shelf('a'), b }), { era });
    const read = async (uri: string) => (await client.readResource({ uri })).contents[0];

    const { resources } = await client.listResources();
    expect(resources.map(({ uri }) => uri)).toEqual(['file:///readme', 'a://own', 'via.b+file:///readme', 'b://own']);
    expect(await read('file:///readme')).toEqual({ uri: 'file:///readme', text: 'a file:///readme' });
    expect(await read('via.b+file:///readme')).toEqual({ uri: 'via.b+file:///readme', text: 'b file:///readme' });
    expect((await read('b://own')).text).toBe('b b://own');
    await expect(read('c://own')).rejects.toMatchObject({ data: { uri: 'c://own' } });

    const templates = (await client.listResourceTemplates()).resourceTemplates.map(({ uriTemplate }) => uriTemplate);
    expect(templates).toEqual(['page://p/{id}', 'via.b+page://p/{id}']);
    for (const [index, label] of ['a', 'b'].entries()) {
      const ref = { type: 'ref/resource' as const, uri: templates[index] };
      expect((await client.complete({ ref, argument: { name: 'id', value: '' } })).completion.values).toEqual([label]);
      const [link] = (await client.callTool({ name: `${label}_link` })).content;
      expect((await read(link.uri)).text).toBe(`${label} page://p/1`);
    }

    const updates = heard(client, 'resources/updated');
    await client.subscribeResource({ uri: 'via.b+file:///readme' });
    await b.sendResourceUpdated({ uri: 'file:///readme' });
    await vi.waitFor(() => expect(updates).toMatchObject([{ uri: 'via.b+file:///readme' }]));
  });

  it('resolves a link to a resource that no list has', async () => {
    const bare = new Server(INFO);
    bare.setRequestHandler('tools/call', () => ({ content: [{ type: 'resource_link', name: 'x', uri: 'made://1' }] }));
    bare.setRequestHandler('resources/read', ({ params: { uri } }) => ({ contents: [{ uri, text: 'made' }] }));
    const client = await local(gatewayOf({ a: shelf('a'), bare }), { era });
    expect((await client.callTool({ name: 'bare_make' })).content[0].uri).toBe('made://1');
    expect((await client.readResource({ uri: 'made://1' })).contents[0].text).toBe('made');
  });

  it("mounts beside a server's own items, inside its middleware, whenever those are added", async () => {
    const server = new McpServer(INFO, { requestState: { verify: () => Promise.reject(new Error('Not mine')) } });
    const notes = createNotes();
    const handle = mount(server, notes, { prefix: 'notes', allow: ['add', 'order', 'gr*', 'note://n/{id}'] });
    const calls: string[] = [];
    server.use('tools/call', (request, _ctx, next) => {
      calls.push(request.params.name);
      return next();
    });
    server.registerTool('mine', {}, () => 'mine');
    server.registerResource('mine', 'mine://a', { visible: () => false }, () => ({ contents: [] }));
    const client = await local(server, { era, answers: [{ size: 'small' }, { count: 2 }] });

    expect(await toolNames(client)).toEqual(['mine', 'notes_add', 'notes_order']);
    expect([await text(client, 'mine'), await text(client, 'notes_order')]).toEqual(['mine', '2 small']);
    expect(new Set(calls)).toEqual(new Set(['mine', 'notes_order']));
    await expect(client.callTool({ name: 'notes_effects' })).rejects.toThrow('not found');
    await client.subscribeResource({ uri: 'note://n/1' });
    await expect(client.subscribeResource({ uri: 'mine://a' })).rejects.toThrow();

    const changes = heard(client, 'tools/list_changed');
    await client.ping();
    notes.registerTool('grown', {}, () => 'grown');
    await vi.waitFor(() => expect(changes).toHaveLength(1));
    expect(await text(client, 'notes_grown')).toBe('grown');
    await handle.close();
    expect(await toolNames(client)).toEqual(['mine']);
  });

  it('mounts a connected client, and leaves it and its handlers to its owner', async () => {
    const notes = createNotes();
    const upstream = await local(notes, { era });
    const ownChanges = heard(upstream, 'tools/list_changed');
    const gateway = gatewayOf({ upstream });
    const client = await local(gateway);
    const changes = heard(client, 'tools/list_changed');
    expect(await text(client, 'add', { a: 1, b: 2 })).toBe('{"sum":3}');
    notes.registerTool('grown', {}, () => 'grown');
    await vi.waitFor(() => expect([changes.length, ownChanges.length]).toEqual([1, 1]));
    await gateway.close();
    expect(await text(upstream, 'grown')).toBe('grown');
  });

  it("shows each caller what a local server's guards allow it", async () => {
    const guarded = new McpServer(INFO);
    guarded.registerTool('whoami', {}, (ctx) => String(ctx.http?.authInfo?.subject));
    guarded.registerTool('secret', { visible: (ctx) => ctx.http?.authInfo?.subject === 'ada' }, () => 'secret');
    const gateway = gatewayOf({ guarded, other: shelf('a') });
    const [ada, bob] = [
      await local(gateway, { era, authInfo: user('ada') }),
      await local(gateway, { era, authInfo: user('bob') }),
    ];

    expect(await toolNames(ada)).toEqual(['guarded_whoami', 'guarded_secret', 'other_link']);
    expect(await toolNames(bob)).toEqual(['guarded_whoami', 'other_link']);
    expect([await text(ada, 'guarded_secret'), await text(bob, 'guarded_whoami')]).toEqual(['secret', 'bob']);
    const refusal = (name: string) => text(bob, `guarded_${name}`).catch(({ message }) => message.replace(name, ''));
    expect(await refusal('secret')).toBe(await refusal('absent'));
  });

  it('hides an upstream on every path, and lets two share a prefix for different callers', async () => {
    const server = new McpServer(INFO);
    for (const name of ['ada', 'bob']) {
      mount(server, shelf(name), { prefix: 'my', visible: (ctx) => ctx.http?.authInfo?.subject === name });
    }
    const bob = await local(server, { era, authInfo: user('bob') });
    expect((await bob.readResource({ uri: 'file:///readme' })).contents[0].text).toBe('bob file:///readme');
    expect((await bob.getPrompt({ name: 'my_pick', arguments: { id: '' } })).messages[0].content.text).toBe('bob');

    const eve = await local(server, { era, authInfo: user('eve') });
    expect([await toolNames(eve), (await eve.listResources()).resources]).toEqual([[], []]);
    const attempts = await Promise.allSettled([
      eve.callTool({ name: 'my_link' }),
      eve.getPrompt({ name: 'my_pick', arguments: { id: '' } }),
      eve.readResource({ uri: 'ada://own' }),
      eve.readResource({ uri: 'via.my+ada://own' }),
      eve.subscribeResource({ uri: 'ada://own' }),
      eve.complete({ ref: { type: 'ref/prompt', name: 'my_pick' }, argument: { name: 'id', value: '' } }),
    ]);
    expect(attempts.map(({ status }) => status)).toEqual(Array(6).fill('rejected'));
  });
});

it('challenges a caller that lacks the scopes of an upstream', async () => {
  const server = new McpServer(INFO);
  mount(server, shelf('a'), { scopes: ['read'] });
  const reply = (message, scopes: string[]) => server.handleMessage(message, { authInfo: user('ada', scopes) });
  expect((await reply(legacy('tools/list'), [])).result.tools).toEqual([]);
  expect((await reply(legacy('tools/call', { name: 'link' }), [])).error.message).toContain('read');
  expect((await reply(legacy('tools/call', { name: 'link' }), ['read'])).result.content).toHaveLength(1);
});

it('keeps names within what hosts accept, and callable', async () => {
  const server = new McpServer(INFO);
  const names = ['a.b/c', `${'x'.repeat(70)}1`, `${'x'.repeat(70)}2`];
  for (const name of names) server.registerTool(name, {}, () => name);
  const client = await local(gatewayOf({ 'My files!': server, other: new McpServer(INFO) }));
  const exposed = await toolNames(client);
  expect(exposed[0]).toBe('My_files_a_b_c');
  for (const name of exposed) expect(name).toMatch(/^[\w-]{1,64}$/);
  expect(await Promise.all(exposed.map((name) => text(client, name)))).toEqual(names);
});

it('serves neither of two items whose names collide, and says so', async () => {
  const gateway = gatewayOf({ a: shelf('a') });
  const second = mount(gateway, shelf('b'), { name: 'b' });
  const client = await local(gateway);
  const pick = () => client.getPrompt({ name: 'pick', arguments: { id: '' } });
  await expect(pick()).rejects.toThrow('Two prompts have the name pick');
  expect((await client.listPrompts()).prompts).toEqual([]);
  expect(gateway.errors).toEqual([expect.stringMatching(/"b".*"pick".*"a"/)]);
  await second.close();
  expect((await pick()).messages[0].content.text).toBe('a');
});

it('serves neither of two tools whose names collide once they are fitted', async () => {
  const server = new McpServer(INFO);
  for (const name of ['a.b', 'a_b', 'c']) server.registerTool(name, {}, () => name);
  const client = await local(gatewayOf({ up: server, other: new McpServer(INFO) }));
  expect(await toolNames(client)).toEqual(['up_c']);
  await expect(text(client, 'up_a_b')).rejects.toThrow('Two tools');
});

it('refuses prefixes that collide, at once', () => {
  const mcpServers = { 'my files': shelf('a'), my_files: shelf('b') };
  expect(() => createGateway({ mcpServers })).toThrow('"my files" and "my_files" both have the prefix "my_files_"');
});

it('denies a URI however it is spelt', async () => {
  const files = new Server(INFO);
  files.setRequestHandler('resources/read', ({ params: { uri } }) => ({ contents: [{ uri, text: 'read' }] }));
  const server = new McpServer(INFO);
  mount(server, files, { allow: ['file:///open/*'], deny: ['file:///open/key'] });
  const read = async (uri: string) => 'result' in (await server.handleMessage(legacy('resources/read', { uri })));
  expect(await read('file:///open/a')).toBe(true);
  for (const path of ['key', 'KEY', '%6Bey', './key', 'key?x', '../shut', '%2e%2e%2fshut']) {
    expect(await read(`file:///open/${path}`), path).toBe(false);
  }
});

it('gathers the pages of an upstream, pages its own, and does not list for each call', async () => {
  const paged = new McpServer(INFO, { pageSize: 2 });
  for (const name of 'abcde') paged.registerTool(name, {}, () => name);
  let lists = 0;
  paged.use('tools/list', (_request, _ctx, next) => {
    lists++;
    return next();
  });
  for (const upstream of [paged, { url: (await listen(paged)).url }]) {
    const gateway = gatewayOf({ upstream }, { pageSize: 3 });
    expect((await gateway.handleMessage(modern('tools/list'))).result.tools).toHaveLength(3);
    const client = await local(gateway);
    expect(await toolNames(client)).toEqual([...'abcde']);
    lists = 0;
    for (const name of 'abcde') expect(await text(client, name)).toBe(name);
    expect(lists).toBe(0);
  }
});

it("relays the keys of questions, and seals an upstream's state to its caller and request", async () => {
  const asking = new McpServer(INFO);
  const inputRequests = { mine: inputRequired.listRoots() };
  for (const name of ['one', 'two']) {
    asking.registerTool(name, {}, ({ mcpReq }) =>
      mcpReq.requestState()
        ? JSON.stringify([mcpReq.requestState(), mcpReq.inputResponses])
        : inputRequired({ inputRequests, requestState: 'plain' }),
    );
  }
  const gateway = gatewayOf({ asking: { url: (await listen(asking)).url } });
  const call = (subject: string, params) =>
    gateway.handleMessage(modern('tools/call', params, { roots: {} }), { authInfo: user(subject) });

  const { result } = await call('ada', { name: 'one' });
  expect(result.inputRequests).toEqual(inputRequests);
  const retry = { name: 'one', requestState: result.requestState, inputResponses: { mine: { roots: [] } } };
  expect((await call('bob', retry)).error.code).toBe(-32602);
  expect((await call('ada', { ...retry, name: 'two' })).error.code).toBe(-32602);
  expect((await call('ada', { ...retry, requestState: 'plain' })).error.code).toBe(-32602);
  expect((await call('ada', retry)).result.content[0].text).toBe('["plain",{"mine":{"roots":[]}}]');
});

it('mounts a gateway, and a local server with tasks', async () => {
  const jobs = new McpServer(INFO);
  jobs.registerTool('job', { task: true }, async (ctx) => (await ctx.ask('Go?', {})).action);
  const client = await local(gatewayOf({ inner: gatewayOf({ a: shelf('a'), b: shelf('b') }), jobs }), {
    answers: ['decline'],
  });
  expect(await toolNames(client)).toEqual(['inner_a_link', 'inner_b_link', 'jobs_job']);
  const [link] = (await client.callTool({ name: 'inner_b_link' })).content;
  expect((await client.readResource({ uri: link.uri })).contents[0].text).toBe('b page://p/1');
  const { task } = await client.tasks.start({ name: 'jobs_job' });
  expect(await client.tasks.wait(task.taskId)).toMatchObject({ content: [{ text: 'decline' }] });
});

it('refuses what is no upstream, at once', () => {
  const server = new McpServer(INFO);
  expect(() => createGateway({ mcpServers: { a: { args: [] } as never } })).toThrow(/"a".*"command" or a "url"/);
  expect(() => mount(server, { url: 'nowhere' })).toThrow('"url"');
  expect(() => mount(server, server)).toThrow('itself');
  expect(() => mount(server, shelf('a'), { deny: 'link' as never })).toThrow('"deny" must be a list');
});
