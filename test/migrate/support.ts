import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { migrateProject } from '../../src/cli/migrate/index.js';

export const SDK = '@modelcontextprotocol/sdk';
export const SERVER = `import { McpServer } from '${SDK}/server/mcp.js';\nconst server = new McpServer(info);\n`;

export type Files = Record<string, string | Buffer>;

export function createProject(files: Files): string {
  const dir = mkdtempSync(join(tmpdir(), 'mcpwire-migrate-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
  return dir;
}

/** Migrates a project, and checks that a second run has nothing left to change. */
export async function migrate(files: Files) {
  const dir = createProject(files);
  const report = await migrateProject(dir);
  const read = (name: string) => readFileSync(join(dir, name), 'utf8');
  expect(report.notes.filter(({ problem }) => problem.includes('would not parse'))).toEqual([]);
  expect((await migrateProject(dir)).changes).toEqual([]);
  const manual = report.notes.filter(({ level }) => level === 'manual');
  return { dir, report, read, manual: manual.map(({ file, line, problem }) => `${file}:${line} ${problem}`) };
}

/** The text of one file after a migration that leaves nothing to do by hand. */
export async function rewritten(text: string, name = 'a.ts'): Promise<string> {
  const { read, manual } = await migrate({ [name]: text });
  expect(manual).toEqual([]);
  return read(name);
}

/** The same, for statements that follow the creation of `server`. */
export async function rewrittenBody(body: string, name = 'a.ts'): Promise<string> {
  return (await rewritten(SERVER + body, name)).split('new McpServer(info);\n')[1] ?? '';
}
