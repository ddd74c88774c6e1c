import { mount } from 'mcpwire/gateway';
import { rankTools, type ToolSearchOptions, toolSearch } from 'mcpwire/search';
import { McpServer } from 'mcpwire/server';
import { testClient } from 'mcpwire/testing';
import { describe, expect, it } from 'vitest';
import * as z from 'zod';
import { INFO, type Json } from '../support/wire.js';

const READ_ONLY = { readOnlyHint: true };

function tracker(options?: ToolSearchOptions, serverOptions = {}) {
  const server = new McpServer(INFO, { extensions: [toolSearch(options)], ...serverOptions });
  const ran: string[] = [];
  const add = (name: string, description: string, config = {}) =>
    server.registerTool(name, { description, ...config }, () => {
      ran.push(name);
      return `ran ${name}`;
    });
  add('whoami', 'Who is signed in', { annotations: READ_ONLY });
  add('issues_list', 'Lists the issues of a project', { annotations: READ_ONLY });
  add('issues_delete', 'Deletes an issue for good');
  add('issues_list_comment_reactions', 'Lists the reactions to a comment on an issue');
  add('weatherforecast', 'Rain or shine');
  add('uploadImage', 'Stores a file');
  add('payroll', 'Salaries of the staff', { scopes: ['admin'] });
  add('secret_plan', 'Salaries of next year', { visible: () => false });
  add('tianqi', '查询城市的天气预报');
  add('densha', '電車の時刻表を検索します');
  add('cafe', 'Réserver une table au café');
  return { server, ran, add };
}

const namesOf = (tools: Json[]) => tools.map(({ name }) => name);
const search = async (client: Json, query: string, limit?: number) =>
  (await client.callTool({ name: 'search_tools', arguments: { query, limit } })).structuredContent.tools;
const via = (client: Json, door: string, name: unknown, args?: unknown, options?: object) =>
  client.callTool({ name: door, arguments: { name, arguments: args } }, options);

describe.each(['modern', 'legacy'] as const)('tool search for a %s client', (era) => {
  it('lists the search, the two ways to call, and the tools in `always` that the caller may see', async () => {
    const client = await testClient(tracker({ always: ['whoami', 'payroll'] }, { pageSize: 2 }).server, { era });
    const { tools } = await client.listTools();
    expect(namesOf(tools)).toEqual(['search_tools', 'call_read_only_tool', 'call_tool', 'whoami']);
    expect(tools.slice(1, 3).map(({ annotations }) => annotations)).toEqual([
      { readOnlyHint: true, destructiveHint: false },
      { readOnlyHint: false, destructiveHint: true },
    ]);
    expect(JSON.stringify(tools).length).toBeLessThan(3000);
    expect(namesOf(await search(client, '天气'))).toEqual(['tianqi']);
  });

  it.each([
    ['list the issues', 'issues_list'],
    ['remove a ticket', 'issues_delete'],
    ['upload a picture', 'uploadImage'],
    ['forecast for tomorrow', 'weatherforecast'],
    ['issues_list_comment_reactions', 'issues_list_comment_reactions'],
    ['明天北京天气怎么样', 'tianqi'],
    ['東京の電車は何時ですか', 'densha'],
    ['RESERVER', 'cafe'],
  ])('finds the tool for "%s"', async (query, name) => {
    const client = await testClient(tracker().server, { era });
    expect((await search(client, query))[0]).toMatchObject({ name, inputSchema: { type: 'object' } });
  });

  it('gives five tools unless it is asked for more, none for no match, and follows changes', async () => {
    const { server, add } = tracker();
    const client = await testClient(server, { era });
    expect(await search(client, 'zebra')).toEqual([]);
    for (let index = 0; index < 9; index++) add(`zebra_${index}`, 'Counts');
    expect(await search(client, 'zebra')).toHaveLength(5);
    expect(await search(client, 'zebra', 7)).toHaveLength(7);
  });

  it('never finds a tool that a guard or middleware hides, also with a ranking of its own', async () => {
    const { server } = tracker({ search: () => ['secret_plan', 'payroll', 'whoami', 'cafe'] });
    server.use('tools/list', async (_request, _ctx, next) => ({
      tools: ((await next()) as Json).tools.filter(({ name }: Json) => name !== 'whoami'),
    }));
    const admin = await testClient(server, { era, authInfo: { subject: 'ann', scopes: ['admin'] } });
    const guest = await testClient(server, { era, authInfo: { subject: 'bob', scopes: [] } });
    expect(namesOf(await search(admin, 'salaries'))).toEqual(['payroll', 'cafe']);
    expect(namesOf(await search(guest, 'salaries'))).toEqual(['cafe']);
    for (const door of ['call_tool', 'call_read_only_tool']) {
      await expect(via(guest, door, 'secret_plan')).rejects.toThrow('Tool secret_plan not found');
    }
    await expect(via(guest, 'call_tool', 'payroll')).rejects.toThrow(/scope/i);
  });

  it('runs only read-only tools through call_read_only_tool, also those of a mount', async () => {
    const { server, ran } = tracker();
    const inner = new McpServer(INFO);
    inner.registerTool('drop', {}, () => expect.unreachable());
    inner.registerTool('hidden', { visible: () => false }, () => expect.unreachable());
    mount(server, inner, { prefix: 'db' });
    const client = await testClient(server, { era });
    expect((await search(client, 'issues', 2)).map(({ name, callWith }: Json) => [name, callWith]).sort()).toEqual([
      ['issues_delete', 'call_tool'],
      ['issues_list', 'call_read_only_tool'],
    ]);
    for (const name of ['issues_delete', 'db_drop']) {
      expect(await via(client, 'call_read_only_tool', name)).toMatchObject({
        isError: true,
        content: [{ text: `${name} is not read-only, so it has not run. Call it through call_tool.` }],
      });
    }
    await expect(via(client, 'call_read_only_tool', 'db_hidden')).rejects.toThrow('not found');
    for (const name of ['call_tool', 7]) {
      const nested = await via(client, 'call_read_only_tool', name, { name: 'issues_delete' });
      expect(nested.isError).toBe(true);
    }
    await via(client, 'call_read_only_tool', 'issues_list');
    await via(client, 'call_tool', 'issues_delete');
    expect(ran).toEqual(['issues_list', 'issues_delete']);
  });

  it.each([false, true])('runs middleware once, with a question and progress (task: %s)', async (task) => {
    const { server } = tracker();
    const seen: unknown[] = [];
    server.use('tools/call', async ({ params }, _ctx, next) => {
      const result = await next();
      seen.push([params.name, params.arguments, result.content]);
      return result;
    });
    server.registerTool('close', { inputSchema: { id: z.number() }, task }, async ({ id }, ctx) => {
      await ctx.progress(1, 2);
      const { action } = await ctx.ask('Sure?', z.object({}));
      return `${action} ${id}`;
    });
    const client = await testClient(server, { era, answers: [{ action: 'accept', content: {} }] });
    const progress: number[] = [];
    const onprogress = (report: Json) => progress.push(report.progress);
    const content = [{ type: 'text', text: 'accept 7' }];
    expect(await via(client, 'call_tool', 'close', '{"id":"7"}', { onprogress })).toMatchObject({ content });
    expect(seen).toEqual([['close', { id: 7 }, content]]);
    expect(progress).toEqual([1]);
  });
});

describe('the ranking', () => {
  const tools = [
    ['createBook', 'Create a book', 'title', 'author'],
    ['getBook', 'Get a book', 'id'],
    ['listBooks', 'List books', 'author', 'genre'],
    ['listAuthors', 'List authors'],
    ['getOrder', 'Find an order by id. See https://docs.example.com/genre', 'id'],
    ['report', 'Reports on finance'],
  ].map(([name, description, ...fields]) => ({
    name,
    description,
    inputSchema: { type: 'object' as const, properties: Object.fromEntries(fields.map((field) => [field, {}])) },
  }));

  it.each([
    ['find books by author', 'listBooks'],
    ['view the details of a book', 'getBook'],
    ['genre', 'listBooks'],
    ['financial figures', 'report'],
  ])('puts the right tool first for "%s"', (query, name) => {
    expect(rankTools(query, tools)[0].name).toBe(name);
  });
});
