// The server that every runtime runs.
import { acceptedContent, fromJsonSchema, inputRequired, McpServer } from 'mcpwire/server';
import { memorySkillFiles, SkillsExtension } from 'mcpwire/server/ext/skills';
import * as z from 'zod';

const size = z.object({ size: z.enum(['small', 'large']) });
const word = fromJsonSchema({
  type: 'object',
  properties: { word: { type: 'string', pattern: '^[a-zé]+$' } },
  required: ['word'],
});

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function createServer() {
  const files = memorySkillFiles({ 'tea/SKILL.md': '---\nname: tea\ndescription: Making tea\n---\nBoil water.' });
  const server = new McpServer({ name: 'anywhere', version: '1' }, { extensions: [await SkillsExtension.load(files)] });
  let cancelled = 0;

  server.registerTool('add', { inputSchema: { a: z.number(), b: z.number() } }, ({ a, b }) => {
    if (a === 0) console.log('A stray log must not reach a host on stdio');
    return String(a + b);
  });
  server.registerTool('shout', { inputSchema: word }, ({ word }) => word.toUpperCase());
  server.registerTool('count', {}, async (ctx) => {
    for (const step of [1, 2, 3]) await ctx.progress(step, 3).then(() => pause(20));
    return 'counted';
  });
  server.registerTool('sleep', { inputSchema: { ms: z.number() } }, async ({ ms }, ctx) => {
    await ctx.progress(0);
    await pause(ms);
    return 'awake';
  });
  server.registerTool('ask', {}, async (ctx) => {
    const { content } = await ctx.ask('Which size?', size);
    await ctx.progress(1).then(() => pause(5));
    return content.size;
  });
  server.registerTool('require', {}, (ctx) => {
    const question = inputRequired.elicit({ message: 'Which size?', requestedSchema: size });
    const answer = acceptedContent(ctx.mcpReq.inputResponses, 'size', size);
    return answer?.size ?? inputRequired({ inputRequests: { size: question } });
  });
  server.registerTool('hang', {}, async (ctx) => {
    ctx.mcpReq.signal.addEventListener('abort', () => void cancelled++);
    for (let step = 0; !ctx.mcpReq.signal.aborted; step++) await ctx.progress(step).then(() => pause(50));
    return 'stopped';
  });
  server.registerTool('brew', { task: true }, () => pause(100).then(() => 'brewed'));
  server.registerTool('cancelled', {}, () => String(cancelled));
  server.registerTool('change', {}, () => {
    server.sendToolListChanged();
    return 'changed';
  });
  return server;
}
