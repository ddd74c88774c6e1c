import { chmodSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { applyPatch } from 'diff';
import { describe, expect, test } from 'vitest';
import { formatReport, migrateProject } from '../../src/cli/migrate/index.js';
import { createProject, migrate, SDK, SERVER } from './support.js';

const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
const manifest = (dependencies: object, indent = '  ') => `${JSON.stringify({ dependencies }, null, indent)}\n`;
const mcpwire = `^${version}`;

describe('package.json', () => {
  test('swaps the official packages for mcpwire, in its own format', async () => {
    const crlf = (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;
    const before = { [SDK]: '^1', '@modelcontextprotocol/server-memory': '1', zod: '^3' };
    const { read } = await migrate({ 'package.json': crlf(manifest(before, '\t')), 'a.ts': SERVER });
    const after = { '@modelcontextprotocol/server-memory': '1', mcpwire, zod: '^3' };
    expect(read('package.json')).toBe(crlf(manifest(after, '\t')));
  });

  test('in a monorepo, only the package that still needs the official SDK keeps it', async () => {
    const { read } = await migrate({
      'a/package.json': manifest({ [SDK]: '^1' }),
      'a/a.ts': SERVER,
      'b/package.json': manifest({ [SDK]: '^1' }),
      'b/b.ts': `${SERVER}import { mcpAuthRouter } from '${SDK}/server/auth/router.js';`,
    });
    expect(read('a/package.json')).toBe(manifest({ mcpwire }));
    expect(read('b/package.json')).toBe(manifest({ [SDK]: '^1', mcpwire }));
  });

  test('lists the libraries that came with the official SDK', async () => {
    const { read, manual } = await migrate({
      'package.json': manifest({ [SDK]: '^1' }),
      'node_modules/zod/package.json': '{"version":"3.25.1"}',
      'a.ts': `import { z } from 'zod';\nimport 'eventsource';\nimport { createMcpExpressApp } from '${SDK}/server/express.js';`,
    });
    const { dependencies } = JSON.parse(read('package.json'));
    expect(dependencies).toEqual({ express: expect.stringMatching(/^\^5/), mcpwire, zod: '^3.25.1' });
    expect(manual).toEqual(['package.json:2 eventsource is imported, but came only with the SDK.']);
  });
});

describe('files', () => {
  test('keeps a byte order mark, a shebang, CRLF and the mode', async () => {
    const before = `\uFEFF#!/usr/bin/env node\r\nimport { Tool, ToolSchema } from '${SDK}/types.js';\r\n// é 😀\r\n`;
    const dir = createProject({ 'a.mjs': before });
    chmodSync(join(dir, 'a.mjs'), 0o755);
    const { mode } = statSync(join(dir, 'a.mjs'));
    await migrateProject(dir);
    expect(readFileSync(join(dir, 'a.mjs'), 'utf8')).toBe(
      `\uFEFF#!/usr/bin/env node\r\nimport { Tool } from 'mcpwire/server';\r\nimport { ToolSchema } from 'mcpwire/core';\r\n// é 😀\r\n`,
    );
    expect(statSync(join(dir, 'a.mjs')).mode).toBe(mode);
  });

  test.each([
    ['b.ts', Buffer.from(`${SERVER}const = ;`), /^b.ts:3 Cannot be parsed/],
    ['b.ts', Buffer.from(`${SERVER}// café`, 'latin1'), /^b.ts:1 Not UTF-8/],
    ['b.ts', Buffer.from(`\uFEFF${SERVER}`, 'utf16le'), /^b.ts:1 Not UTF-8/],
    ['b.vue', Buffer.from(`<script>\n${SERVER}</script>`), /^b.vue:2 Names the official SDK/],
  ])('reports and leaves %s (%#), and keeps what it depends on', async (name, bytes, note) => {
    const files = { 'package.json': manifest({ [SDK]: '^1' }), 'a.ts': SERVER, [name]: bytes };
    const { dir, read, manual } = await migrate(files);
    expect(manual).toEqual([expect.stringMatching(note)]);
    expect(readFileSync(join(dir, name))).toEqual(bytes);
    expect(read('package.json')).toBe(manifest({ [SDK]: '^1', mcpwire }));
  });

  test('writes nothing outside the project, in node_modules or in build output', async () => {
    const outside = createProject({ 'a.ts': SERVER });
    const files = { 'package.json': '{}', 'src/a.ts': SERVER, 'dist/a.js': SERVER, 'node_modules/x/a.js': SERVER };
    const dir = createProject(files);
    symlinkSync(outside, join(dir, 'shared'), 'junction');
    symlinkSync(dir, join(dir, 'src/loop'), 'junction');
    const { changes, notes } = await migrateProject(dir);
    expect(changes.map(({ file }) => file)).toEqual(['src/a.ts']);
    expect(notes.filter(({ problem }) => /^Skipped/.test(problem)).map(({ file }) => file)).toEqual(['dist', 'shared']);
    expect(readFileSync(join(outside, 'a.ts'), 'utf8')).toBe(SERVER);
  });

  test('names a folder that is not there', async () => {
    await expect(migrateProject('no/such/place')).rejects.toThrow('no/such/place: it is not a folder');
  });
});

test('a dry run writes nothing, and shows the diff that a real run applies', async () => {
  const before = `${SERVER}server.experimental;\n`;
  const dir = createProject({ 'a.ts': before });
  const report = await migrateProject(dir, { dryRun: true });
  expect(readFileSync(join(dir, 'a.ts'), 'utf8')).toBe(before);
  expect(formatReport(report)).toMatch(/^\+import .* 'mcpwire\/server';$[\s\S]*To change by hand:\n {2}a.ts:3\n/m);
  await migrateProject(dir);
  expect(applyPatch(before, report.changes[0]?.diff ?? '')).toBe(readFileSync(join(dir, 'a.ts'), 'utf8'));
});

test('says that the wire schemas do not mix with Zod 3', async () => {
  const problems = async (zod: string) => {
    const files = { 'package.json': manifest({ zod }), 'a.ts': `import { ToolSchema } from '${SDK}/types.js';` };
    return (await migrate(files)).report.notes.map(({ problem }) => problem);
  };
  expect(await problems('^3.25.0')).toEqual([expect.stringContaining('Zod 4')]);
  expect(await problems('^4.3.0')).toEqual([]);
});

test('lists only the changed defaults that touch the code', async () => {
  const { report } = await migrate({
    'http.ts': `import { createMcpHandler } from '@modelcontextprotocol/server';\n\ncreateMcpHandler(f);`,
    'types.ts': `import type { Tool } from '@modelcontextprotocol/server';`,
  });
  expect(new Set(report.notes.map(({ file, line, level }) => `${file}:${line} ${level}`))).toEqual(
    new Set(['http.ts:3 review']),
  );
  expect(formatReport(report)).toMatch(/allowedOrigins[\s\S]*exposeErrors/);
});
