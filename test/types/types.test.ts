import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { typeCheck } from '../project/run.js';

it('makes the usual mistakes compile errors', async () => {
  expect(await typeCheck('test/types')).toBe('');
});

it('still infers types with 200 tools', async () => {
  mkdirSync('.cache', { recursive: true });
  const folder = mkdtempSync('.cache/types-');
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const tools = Array.from(
    { length: 200 },
    (_, n) => `server.registerTool('t${n}', {
      inputSchema: z.object({ a${n}: z.string(), tags: z.array(z.enum(['x', 'y${n}'])).optional() }),
      outputSchema: { size${n}: z.number() },
    }, async ({ a${n} }) => ({ structuredContent: { size${n}: a${n}${n === 199 ? '' : '.length'} } }));`,
  );
  const head = `import { McpServer } from 'mcpwire/server'; import * as z from 'zod';
    const server = new McpServer({ name: 'many', version: '1' });`;
  writeFileSync(`${folder}/many.ts`, [head, ...tools].join('\n'));
  writeFileSync(`${folder}/tsconfig.json`, JSON.stringify({ extends: '../../tsconfig.json', include: ['many.ts'] }));
  const errors = await typeCheck(folder).catch(({ message }) => message);
  expect([errors.match(/error TS/g).length, errors]).toEqual([1, expect.stringContaining('size199')]);
});
