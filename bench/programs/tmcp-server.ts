import { ZodJsonSchemaAdapter } from '@tmcp/adapter-zod';
import { McpServer } from 'tmcp';
import { driveFetch, driveMessages, listenOnBun, listenWithFetch, start } from './faces.js';
import { PROGRESS_STEPS } from './operations.js';
import { explain, INFO, README_URI, read, search, searchSchema, templates, tools, topicSchema } from './workload.js';

const server = new McpServer(INFO, {
  adapter: new ZodJsonSchemaAdapter(),
  capabilities: { tools: {}, resources: {}, prompts: {} },
});
for (const tool of tools) server.tool(tool, search);

if (templates.length > 0) {
  for (const { name, pattern } of templates) server.template({ name, description: name, uri: pattern }, read);
  server.resource({ name: 'readme', description: 'readme', uri: README_URI }, read);
  server.prompt({ name: 'explain', description: 'explain', schema: topicSchema }, explain);
  server.tool({ name: 'report', description: 'report', schema: searchSchema() }, (args) => {
    for (let progress = 1; progress <= PROGRESS_STEPS; progress++) server.progress(progress, PROGRESS_STEPS);
    return search(args);
  });
}

async function fetchHandler(): Promise<(request: Request) => Promise<Response>> {
  const { HttpTransport } = await import('@tmcp/transport-http');
  const transport = new HttpTransport(server, { path: '/mcp' });
  return async (request) => (await transport.respond(request)) ?? new Response(null, { status: 404 });
}

await start({
  http: async () => listenWithFetch(await fetchHandler()),
  bun: async () => listenOnBun(await fetchHandler()),
  fetch: async () => driveFetch(await fetchHandler()),
  message: () => driveMessages(server.receive.bind(server)),
  async stdio() {
    const { StdioTransport } = await import('@tmcp/transport-stdio');
    new StdioTransport(server).listen();
  },
});
