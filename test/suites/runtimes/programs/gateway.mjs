import { createGateway } from 'mcpwire/gateway';
import { createMcpHandler, defineTool, McpServer } from 'mcpwire/server';
import { url } from './upstream-url.mjs';

const local = new McpServer({ name: 'local', version: '1.0.0' }, { tools: [defineTool('greet', {}, () => 'Hello')] });
const mcpServers = { local, remote: { url }, child: { command: 'node' } };
const gateway = createGateway({ mcpServers, onerror: (error) => console.error(error.message) });

export class Durable {}

export default { fetch: createMcpHandler(gateway).fetch };
