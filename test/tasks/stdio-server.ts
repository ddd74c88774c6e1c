import { setTimeout as sleep } from 'node:timers/promises';
import { McpServer } from 'mcpwire/server';
import { serveStdio } from 'mcpwire/server/stdio';

const server = new McpServer({ name: 'tasks', version: '1.0.0' });
server.registerTool('quick', { task: true }, () => 'done');
server.registerTool('endless', { task: true }, (ctx) => sleep(3_600_000, 'late', { signal: ctx.mcpReq.signal }));
serveStdio(server);
