import { createMcpHandler, McpServer } from 'mcpwire/server';
import * as z from 'zod';

const server = new McpServer({ name: 'minimal', version: '1.0.0' });
server.registerTool('greet', { inputSchema: z.object({ name: z.string() }) }, ({ name }) => ({
  content: [{ type: 'text', text: `Hello, ${name}` }],
}));

export default createMcpHandler(server);
