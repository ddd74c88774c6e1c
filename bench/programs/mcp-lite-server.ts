import { McpServer, StreamableHttpTransport } from 'mcp-lite';
import * as z from 'zod';
import { driveFetch, listenOnBun, listenWithFetch, start } from './faces.js';
import { explain, INFO, README_URI, read, search, templates, tools, topicSchema } from './workload.js';

const server = new McpServer({ ...INFO, schemaAdapter: (schema) => z.toJSONSchema(schema as z.ZodType) });
for (const { name, description, schema } of tools)
  server.tool(name, { description, inputSchema: schema, handler: search });

if (templates.length > 0) {
  for (const pattern of [README_URI, ...templates.map((template) => template.pattern)]) {
    server.resource(pattern, {}, async ({ href }) => ({
      contents: (await read(href)).contents.map((contents) => ({ ...contents, type: 'text' as const })),
    }));
  }
  server.prompt('explain', { arguments: topicSchema, handler: explain });
}

const handler = new StreamableHttpTransport().bind(server);

await start({
  http: () => listenWithFetch(handler),
  bun: () => listenOnBun(handler),
  fetch: () => driveFetch(handler, 'legacy'),
});
