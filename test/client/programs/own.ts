import { McpServer } from 'mcpwire/server';
import { serveStdio } from 'mcpwire/server/stdio';

const server = new McpServer({ name: 'own', version: '1.0.0' });
server.registerTool('era', {}, (ctx) => ctx.client.era);
serveStdio(server);
