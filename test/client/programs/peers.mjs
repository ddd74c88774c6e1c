// The same small server on each of the other SDKs. Run as a program, it serves stdio.
import { fileURLToPath } from 'node:url';
import * as z from 'zod';

const INFO = { name: 'peer', version: '1.0.0' };
const numbers = z.object({ a: z.number(), b: z.number() });
const total = z.object({ sum: z.number() });
const add = ({ a, b }) => ({ content: [{ type: 'text', text: `${a + b}` }], structuredContent: { sum: a + b } });
const question = { message: 'Who?', requestedSchema: { type: 'object', properties: { name: { type: 'string' } } } };
const greeting = ({ name }) => ({ content: [{ type: 'text', text: `Hello ${name}` }] });

export async function v1() {
  const { McpServer } = await import('@modelcontextprotocol/sdk/server/mcp.js');
  const server = new McpServer(INFO);
  server.registerTool('add', { inputSchema: numbers, outputSchema: total }, add);
  server.registerTool('greet', {}, async ({ requestId }) => {
    return greeting((await server.server.elicitInput(question, { relatedRequestId: requestId })).content);
  });
  return server;
}

export async function v2() {
  const { acceptedContent, inputRequired, McpServer } = await import('@modelcontextprotocol/server');
  const server = new McpServer(INFO);
  server.registerTool('add', { inputSchema: numbers, outputSchema: total }, add);
  server.registerTool('greet', {}, (ctx) => {
    const answer = acceptedContent(ctx.mcpReq.inputResponses, 'who');
    return answer ? greeting(answer) : inputRequired({ inputRequests: { who: inputRequired.elicit(question) } });
  });
  return server;
}

export async function tmcp() {
  const { McpServer } = await import('tmcp');
  const { ZodJsonSchemaAdapter } = await import('@tmcp/adapter-zod');
  const server = new McpServer(INFO, { adapter: new ZodJsonSchemaAdapter(), capabilities: { tools: {} } });
  server.tool({ name: 'add', description: 'Adds', schema: numbers, outputSchema: total }, add);
  return server;
}

const ON_STDIO = {
  async v1() {
    const { StdioServerTransport } = await import('@modelcontextprotocol/sdk/server/stdio.js');
    await (await v1()).connect(new StdioServerTransport());
  },
  v2: async () => (await import('@modelcontextprotocol/server/stdio')).serveStdio(v2),
  tmcp: async () => new (await import('@tmcp/transport-stdio')).StdioTransport(await tmcp()).listen(),
};

if (process.argv[1] === fileURLToPath(import.meta.url)) await ON_STDIO[process.argv[2]]();
