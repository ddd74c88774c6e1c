import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { root } from '../../../scripts/manifest.js';
import { readConfig } from '../../../src/host/config/index.js';
import { expectValidEntry } from './registry.js';
import { env, home, mcpwire, packTarball, sh, write } from './user.js';

const notes = join(home, 'notes');
const MCPB = join(import.meta.dirname, 'node_modules/.bin/mcpb');
const APP_DATA = process.platform === 'darwin' ? 'Library/Application Support' : '.config';
const HOSTS = [
  ['claude-desktop', `${APP_DATA}/Claude/claude_desktop_config.json`],
  ['claude-code', '.claude.json', '.mcp.json'],
  ['cursor', '.cursor/mcp.json', '.cursor/mcp.json'],
  ['vscode', `${APP_DATA}/Code/User/mcp.json`, '.vscode/mcp.json'],
  ['gemini', '.gemini/settings.json', '.gemini/settings.json'],
  ['codex', '.codex/config.toml', '.codex/config.toml'],
] as const;

const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), 'utf8'));

async function expectSum(...target: string[]) {
  const printed = await sh(
    home,
    join(notes, 'node_modules/.bin/mcpwire'),
    'call',
    'add',
    'a=2',
    'b=3',
    '--json',
    ...target,
  );
  expect(JSON.parse(printed).structuredContent).toEqual({ sum: 5 });
}

function entryIn(file: string, name: string): string[] {
  const { command, args } = Object(readConfig(file, env)[name]);
  return ['--', command, ...args];
}

beforeAll(async () => {
  const tarball = await packTarball();
  await sh(home, 'npx', '--yes', '--package', tarball, 'mcpwire', 'init', 'elsewhere/notes');
  // As on another machine: the project is in another folder, and the tarball is gone.
  renameSync(join(home, 'elsewhere/notes'), notes);
  rmSync(tarball);
  await sh(notes, 'npm', 'install');
}, 600_000);
afterAll(() => rmSync(home, { recursive: true, force: true }));

describe('init', () => {
  test('carries the tarball, and its test passes', async () => {
    expect(readJson(notes, 'package.json').dependencies.mcpwire).toMatch(/^file:vendor\/mcpwire-.+\.tgz$/);
    expect(await sh(notes, 'npm', 'test')).toMatch(/pass 1\b/);
  });

  test('packs a checkout for the project', async () => {
    await sh(home, process.execPath, join(root, 'dist/cli/main.js'), 'init', 'packed');
    const packed = join(home, 'packed');
    expect(readJson(packed, 'package.json').dependencies.mcpwire).toMatch(/^file:vendor\//);
    await sh(packed, 'npm', 'install', '--prefer-offline');
    expect(await sh(packed, 'npm', 'test')).toMatch(/pass 1\b/);
  }, 300_000);

  test('overwrites nothing', async () => {
    write(home, { 'taken/src/main.ts': 'mine', 'cloned/README.md': 'mine' });
    await expect(mcpwire(notes, 'init', '../taken')).rejects.toThrow('src/main.ts');
    expect(readdirSync(join(home, 'taken'))).toEqual(['src']);
    await mcpwire(notes, 'init', '../cloned');
    expect(readFileSync(join(home, 'cloned/README.md'), 'utf8')).toBe('mine');
  });

  test.each([
    ['git+https://example.com/mcpwire.git#main', 'git+https://example.com/mcpwire.git#main'],
    ['latest', expect.stringMatching(/^\^\d+\.\d+\.\d+/)],
  ])('follows a copy that was installed as %s', async (specifier, expected) => {
    const original = readFileSync(join(notes, 'package.json'), 'utf8');
    const folder = join(home, 'follower');
    onTestFinished(() => {
      write(notes, { 'package.json': original });
      rmSync(folder, { recursive: true });
    });
    write(notes, { 'package.json': JSON.stringify({ dependencies: { mcpwire: specifier } }) });
    await mcpwire(notes, 'init', folder);
    expect(readJson(folder, 'package.json').dependencies.mcpwire).toEqual(expected);
  });
});

test.each(HOSTS)(
  'install %s writes an entry that works from another folder',
  async (host, userFile, ...projectFile) => {
    await mcpwire(notes, 'install', host);
    const target = entryIn(join(home, userFile), 'notes');
    await expectSum(...target);
    for (const file of projectFile) {
      await mcpwire(notes, 'install', host, '--project');
      expect(entryIn(join(notes, file), 'notes')).toEqual(target);
    }
    await mcpwire(notes, 'install', host, '--remove');
    expect(readFileSync(join(home, userFile), 'utf8')).not.toContain('notes');
  },
);

test("install runs the project's own copy of a program in place of npx", async () => {
  await mcpwire(notes, 'install', 'cursor', '--name', 'own', '--', 'npx', '-y', 'tsx', 'src/main.ts');
  expect(entryIn(join(home, '.cursor/mcp.json'), 'own')).toEqual([
    '--',
    join(notes, 'node_modules/.bin/tsx'),
    join(notes, 'src/main.ts'),
  ]);
});

test('lint has no complaint about a new project', async () => {
  const report = await mcpwire(notes, 'lint', '--strict', '--json', '--', 'npx', 'tsx', 'src/main.ts');
  expect(JSON.parse(report)).toMatchObject({ errors: 0, warnings: 0 });
});

describe('pack', () => {
  const unpacked = join(home, 'unpacked');
  const args = [
    'pack',
    '--include',
    'data',
    '--include',
    'cloud/config',
    '--env',
    'API_KEY',
    '--url',
    'https://example.com/notes.mcpb',
  ];

  beforeAll(async () => {
    write(notes, {
      '.env': 'KEY=hush',
      '../.aws/config': 'hush',
      'data/words.txt': 'plain',
      'data/.env.local': 'KEY=hush',
      'data/credentials.json': '"hush"',
      'data/site.pem': `-----BEGIN PRIVATE KEY-----\n${'hush'.repeat(16)}`,
    });
    symlinkSync('../.env', join(notes, 'data/link.txt'));
    symlinkSync('../.aws', join(notes, 'cloud'));
    await mcpwire(notes, ...args);
    await sh(home, MCPB, 'unpack', join(notes, 'dist/notes.mcpb'), unpacked);
  });

  test('makes a valid bundle with no secret, whose tool can be called', async () => {
    expect(await sh(home, MCPB, 'validate', join(unpacked, 'manifest.json'))).toContain('passes');
    expect(readdirSync(unpacked, { recursive: true }).sort()).toEqual([
      'data',
      'data/words.txt',
      'manifest.json',
      'package.json',
      'src',
      'src/main.mjs',
    ]);
    const { command, args } = readJson(unpacked, 'manifest.json').server.mcp_config;
    await expectSum('--', command, ...args.map((arg: string) => arg.replace(`\${__dirname}`, unpacked)));
  });

  test('makes the same bundle again, with its hash in server.json', async () => {
    const hash = createHash('sha256')
      .update(readFileSync(join(notes, 'dist/notes.mcpb')))
      .digest('hex');
    await mcpwire(notes, ...args, '--out', 'again');
    expect(readJson(notes, 'again/server.json').packages).toMatchObject([{ registryType: 'mcpb', fileSha256: hash }]);
  });

  test("makes a server.json that is valid under the registry's schema", async () => {
    expectValidEntry(readJson(notes, 'dist/server.json'));

    const manifest = readJson(notes, 'package.json');
    onTestFinished(() => write(notes, { 'package.json': JSON.stringify(manifest) }));
    const published = {
      name: '@ann/my.notes',
      description: '📝 notes\n'.repeat(20),
      repository: 'git@github.com:ann/notes.git',
    };
    write(notes, { 'package.json': JSON.stringify({ ...manifest, ...published }) });
    await mcpwire(notes, 'pack', '--out', 'published');
    const entry = readJson(notes, 'published/server.json');
    expectValidEntry(entry);
    expect(entry).toMatchObject({ name: 'io.github.ann/my-notes', packages: [{ registryType: 'mcpb' }] });
  });

  test('refuses an imported secret, and finds a file that was not included', async () => {
    write(notes, {
      'src/leak.ts': "import key from '../data/credentials.json' with { type: 'json' }; console.error(key);",
      'src/reader.ts': `import { readFileSync } from 'node:fs'; import './main.js';
        readFileSync(new URL('../data/words.txt', import.meta.url));`,
    });
    await expect(mcpwire(notes, 'pack', 'src/leak.ts', '-o', 'other')).rejects.toThrow('looks like a secret');
    await expect(mcpwire(notes, 'pack', 'src/reader.ts', '-o', 'other')).rejects.toThrow('--include');
    expect(existsSync(join(notes, 'other'))).toBe(false);
    expect(await mcpwire(notes, 'pack', 'src/reader.ts', '-o', 'other', '--include', 'data')).toContain('notes.mcpb');
  });
});

test('an HTTP project passes its test, and its bundle is a healthy service that a stdio host can reach', async () => {
  const service = join(home, 'service');
  await mcpwire(notes, 'init', service, '--http');
  symlinkSync(join(notes, 'node_modules'), join(service, 'node_modules'));
  expect(await sh(service, 'npm', 'test')).toMatch(/pass 1\b/);
  await mcpwire(service, 'pack', '--out', home, '--url', 'https://example.com/mcp');
  expectValidEntry(readJson(home, 'server.json'));
  expect(readJson(home, 'server.json').remotes).toEqual([{ type: 'streamable-http', url: 'https://example.com/mcp' }]);

  const child = spawn(process.execPath, ['service.mjs'], { cwd: home, env: { ...env, HOST: '127.0.0.1', PORT: '0' } });
  onTestFinished(() => void child.kill());
  const url = String(/http\S+/.exec(String(await once(child.stdout, 'data'))));
  for (const path of ['/healthz', '/readyz']) expect((await fetch(new URL(path, url))).status).toBe(200);
  expect(await mcpwire(service, 'lint', '--strict', url)).toContain('add');
  await mcpwire(service, 'install', 'claude-desktop', url, '--name', 'service');
  await expectSum(...entryIn(join(home, HOSTS[0][1]), 'service'));
  child.kill();
  expect(await once(child, 'exit')).toEqual([0, null]);
});
