import { describe, expect, test } from 'vitest';
import { readEntries } from '../../scripts/manifest.js';
import { readImports, readSources } from './imports.js';
import { findCycles, findExcessInternals, findLargeFolders, findPrivateImports } from './structure.js';

const entries = Object.values(readEntries());

describe('src/', () => {
  const sources = readSources();
  const imports = readImports(sources);

  test('has no import cycle, counting types and dynamic imports', () => {
    expect(imports.length).toBeGreaterThan(0);
    expect(findCycles(imports)).toEqual([]);
  });

  test('lets the gateway and the extensions use the server and the client through public entries only', () => {
    expect(findPrivateImports(imports, entries)).toEqual([]);
  });

  test('has at most 25 internal members', () => {
    expect(findExcessInternals(sources)).toEqual([]);
  });

  test('compares eras in at most ten files of the server and the client', () => {
    const sides = Object.keys(sources).filter((file) => /^src\/(server|client)\//.test(file));
    const comparing = sides.filter((file) => /[!=]== '(legacy|modern)'/.test(String(sources[file])));
    expect(comparing.length, comparing.join(', ')).toBeLessThanOrEqual(10);
  });

  test("reads Zod's internals only in protocol/zod", () => {
    const readers = Object.keys(sources).filter((file) => /\._(zod|def)\b/.test(String(sources[file])));
    expect(readers.filter((file) => !file.startsWith('src/protocol/zod/'))).toEqual([]);
  });

  test('has no folder but core with more than 15 files of its own', () => {
    expect(findLargeFolders(Object.keys(sources))).toEqual([]);
  });
});

describe('the checks', () => {
  const FORMS = [
    "import { x } from 'PATH';",
    "import 'PATH';",
    "import type { X } from 'PATH';",
    "import { type X } from 'PATH';",
    "export * from 'PATH';",
    "export type { X } from 'PATH';",
    "const x = () => import('PATH');",
    'const x = () => import(`PATH`);',
    "type X = import('PATH').X;",
    "declare module 'PATH' {}",
  ];

  test.each(FORMS)('find a cycle that is closed by %s', (form) => {
    const chain = { 'src/a.ts': "import './in/b.js';", 'src/in/b.ts': "import '../c.js';" };
    expect(findCycles(readImports({ ...chain, 'src/c.ts': form.replace('PATH', './a.js') }))).toEqual([
      'src/a.ts > src/in/b.ts > src/c.ts > src/a.ts',
    ]);
    expect(findCycles(readImports({ ...chain, 'src/d.ts': form.replace('PATH', './c.js') }))).toEqual([]);
  });

  test("find a cycle through the package's own name", () => {
    const sources = { 'src/server/index.ts': "import './a.js';", 'src/server/a.ts': "import 'mcpwire/server';" };
    expect(findCycles(readImports(sources))).toHaveLength(1);
  });

  test.each(FORMS)('find a private module behind %s', (form) => {
    const check = (file: string, path: string) =>
      findPrivateImports(readImports({ [file]: form.replace('PATH', path) }), entries);
    expect(check('src/gateway/a.ts', '../server/inner.js')).toEqual(['src/gateway/a.ts imports src/server/inner.ts']);
    expect(check('src/extensions/skills/a.ts', '../../client/auth/index.js')).toHaveLength(1);
    expect(check('src/gateway/a.ts', '../server/index.js')).toEqual([]);
  });

  test('allow 25 internal members, and not 26', () => {
    const sources = { 'src/a.ts': '/** @internal */\n'.repeat(25) };
    expect(findExcessInternals(sources)).toEqual([]);
    expect(findExcessInternals({ ...sources, 'src/b.ts': '\n/** @internal */' })).toContain('src/b.ts:2');
  });

  test('allow 15 files in a folder, and 16 only in core', () => {
    const files = (folder: string, length: number) => Array.from({ length }, (_, index) => `${folder}/${index}.ts`);
    expect(findLargeFolders([...files('src/a', 15), ...files('src/a/b', 15), ...files('src/core', 16)])).toEqual([]);
    expect(findLargeFolders(files('src/a/b', 16))).toEqual(['src/a/b has 16 files']);
  });
});
