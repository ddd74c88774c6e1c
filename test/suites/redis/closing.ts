// Runs one task, closes the server, and leaves it to the event loop to end the process.
import { Redis } from 'ioredis';
import { Client } from 'mcpwire/client';
import { serve } from 'mcpwire/node';
import { redisBackend } from 'mcpwire/redis';
import { createTaskWorker, McpServer } from 'mcpwire/server';

const info = { name: 'closing', version: '1.0.0' };
const server = new McpServer(info, { onerror: () => {} });
server.registerTool('job', { task: true }, () => 'done');
const newBackend = () => redisBackend(new Redis(String(process.argv[2]), { lazyConnect: true }));
const running = await serve(server, { port: 0, backend: newBackend() });
const worker = createTaskWorker(server, { backend: newBackend() });
const client = new Client(info);
await client.connect(running.url);
const outcome = client.callTool({ name: 'job' });
console.log(await outcome.then(({ content: [first] }) => first?.type === 'text' && first.text).catch(() => 'refused'));
await Promise.all([client.close(), running.close(), worker.close()]);
