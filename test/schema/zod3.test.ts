import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { expect, test } from 'vitest';
import { z } from 'zod3';
import { prepareSchema } from '../../src/schema/index.js';

const shape = {
  query: z.string().min(1).describe('What to look for'),
  limit: z.number().int().max(50).default(10),
  since: z.coerce.date().optional(),
  page: z.string().pipe(z.coerce.number()),
  filter: z.object({ tags: z.array(z.enum(['a', 'b'])) }).nullable(),
  target: z.union([z.string().url(), z.record(z.boolean())]),
};

test('a Zod 3 shape publishes what the v1 SDK publishes, but for the dialect and the keys that it strips', async () => {
  const server = new McpServer({ name: 'v1', version: '1.0.0' });
  server.registerTool('search', { inputSchema: shape, outputSchema: shape }, () => ({ content: [] }));
  const client = new Client({ name: 'reader', version: '1.0.0' });
  const [near, far] = InMemoryTransport.createLinkedPair();
  await Promise.all([server.connect(far), client.connect(near)]);
  const [tool] = (await client.listTools()).tools;
  await client.close();

  const $schema = 'https://json-schema.org/draft/2020-12/schema';
  const input = JSON.parse(JSON.stringify(tool.inputSchema), (key, value) =>
    key === 'additionalProperties' && value === false ? undefined : value,
  );
  expect(await prepareSchema(shape).toJson('input')).toEqual({ ...input, $schema });
  // A v1 client would hold a result to formats that are stricter than Zod's.
  const output = JSON.parse(JSON.stringify(tool.outputSchema), (key, value) => (key === 'format' ? undefined : value));
  expect(await prepareSchema(shape).toJson('output')).toEqual({ ...output, $schema });
});

test('a Zod 3 shape validates as its object does', async () => {
  const good = { query: 'q', page: '2', filter: null, target: {}, extra: 1 };
  expect((await prepareSchema(shape).validate(good)).value).toStrictEqual(z.object(shape).parse(good));
  const bad = { query: '', filter: { tags: ['c'] } };
  const pathsOf = ({ issues }) => issues.map(({ path }) => path);
  expect(pathsOf(await prepareSchema(shape).validate(bad))).toEqual(pathsOf(z.object(shape).safeParse(bad).error));
});
