// One server on stdio, HTTP and WebSocket at once. All three share its state, and it stops when its host leaves.
// Run: node --import tsx examples/every-transport.ts [port]
import { serve } from 'mcpwire/node';
import { McpServer } from 'mcpwire/server';
import { serveStdio } from 'mcpwire/server/stdio';
import { serveWebSocket } from 'mcpwire/websocket';

const server = new McpServer({ name: 'counter', version: '1.0.0' });
let count = 0;
server.registerTool('count', { description: 'Adds one to a counter that all clients share' }, () => `${++count}`);

const http = await serve(server, { port: Number(process.argv[2] ?? 3000) });
const sockets = await serveWebSocket(server, { server: http.httpServer, auth: false, bus: http.handler.bus });
serveStdio(server);
console.error(`Serving stdio, ${http.url} and ${sockets.url}`);

server.server.onclose = async () => {
  await Promise.all([sockets.close(), http.close()]);
};
