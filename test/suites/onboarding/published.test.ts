import { join } from 'node:path';
import { expect, test } from 'vitest';
import { mcpwire } from '../../cli/support.js';

test.each([
  ['mcp-server-everything'],
  ['mcp-server-filesystem', import.meta.dirname],
  ['mcp-server-sequential-thinking'],
  ['notion-mcp-server'],
  ['playwright-mcp'],
])('lint finds no error in %s', async (program, ...args) => {
  const server = join(import.meta.dirname, 'node_modules/.bin', program);
  const { code, stdout } = await mcpwire(['lint', '--json', '--', server, ...args], { env: { DO_NOT_TRACK: '1' } });
  const { findings, tokens } = JSON.parse(stdout);
  expect(findings.filter(({ severity }: { severity: string }) => severity === 'error')).toEqual([]);
  expect(tokens.total).toBeGreaterThan(0);
  expect(code).toBe(0);
});
