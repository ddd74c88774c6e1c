import { setTimeout as sleep } from 'node:timers/promises';
import { McpServer, ToolError } from 'mcpwire/server';
import { serveStdio } from 'mcpwire/server/stdio';
import * as z from 'zod';

const server = new McpServer({ name: 'shop', version: '1.2.3' });
const inputSchema = { zip: z.string(), days: z.number().int().optional(), tags: z.array(z.string()).optional() };
server.registerTool('forecast', { description: 'Tells\nthe weather', inputSchema }, (args) => JSON.stringify(args));
server.registerTool('env', { inputSchema: { name: z.string() } }, ({ name }) => process.env[name] ?? 'unset');
server.registerTool('pid', {}, () => String(process.pid));
server.registerTool('lines', {}, () => 'line\n'.repeat(500_000));
server.registerTool('refuse', {}, () => {
  throw new ToolError('Sold out');
});
server.registerTool('crash', {}, () => {
  throw new Error('cannot reach db-7.internal');
});
server.registerTool('die', {}, () => process.exit(7));
server.registerTool('wait', {}, async (ctx) => {
  ctx.mcpReq.signal.addEventListener('abort', () => console.error('the call was cancelled'));
  await ctx.progress(1, 4, 'baking');
  await sleep(200);
  console.error(`waiting in ${process.pid}`);
  return sleep(600_000, 'done');
});
server.registerTool('order', {}, async (ctx) => {
  const { action, content } = await ctx.ask('What would you like?', {
    size: z.enum(['small', 'large']),
    count: z.number().int().min(1),
    gift: z.boolean().default(false),
    toppings: z.array(z.enum(['nuts', 'cream', 'jam'])),
    zip: z.string().optional(),
  });
  return JSON.stringify({ action, content });
});
server.registerTool('pay', { inputSchema: { url: z.string() } }, async ({ url }, ctx) => {
  return (await ctx.mcpReq.elicitInput({ mode: 'url', message: 'Please pay', url, elicitationId: 'e' })).action;
});
server.registerPrompt('greet', { argsSchema: { name: z.string() } }, () => ({ messages: [] }));
server.registerResource('menu', 'shop://menu', {}, () => ({ contents: [] }));
serveStdio(server);
console.error(`shop is ${process.pid}`);
