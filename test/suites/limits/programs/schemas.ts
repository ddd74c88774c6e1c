// Serves each schema of costly-schemas.ts as a tool and as a custom method, over stdio and HTTP.
import { McpServer } from 'mcpwire/server';
import { serveStdio } from 'mcpwire/server/stdio';
import { SCHEMAS } from '../costly-schemas.js';
import { serveToParent } from './parent.js';

const server = new McpServer({ name: 'schemas', version: '1.0.0' });
// Middleware is shown repaired arguments, which takes further passes over them.
if (process.env.MIDDLEWARE) server.use('tools/call', (_request, _ctx, next) => next());
server.registerTool('length', {}, () => '3');
server.registerPrompt('prompt', {}, () => ({ messages: [] }));
for (const [name, make] of Object.entries(SCHEMAS)) {
  const schema = make();
  server.registerTool(name.replaceAll(' ', '-'), { inputSchema: schema }, () => 'ok');
  if (!('~standard' in schema)) continue;
  server.server.setRequestHandler(`acme/${name}`, { params: schema }, () => ({
    content: [{ type: 'text', text: 'ok' }],
  }));
}

serveStdio(server);
await serveToParent(server);
