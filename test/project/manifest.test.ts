import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packageOf, readEntries, readManifest, root } from '../../scripts/manifest.js';
import { readImports } from './imports.js';

const manifest = readManifest();
const entries = readEntries();

test('the export map lists the entries of tsconfig.json, in both formats', () => {
  const expected = Object.keys(entries).map((name) => [
    `./${name}`,
    { import: `./dist/esm/${name}.js`, require: `./dist/cjs/${name}.js` },
  ]);
  expect(manifest.exports).toEqual({ ...Object.fromEntries(expected), './package.json': './package.json' });
});

test('every entry has a source', () => {
  expect(Object.values(entries).filter((source) => !existsSync(join(root, source)))).toEqual([]);
});

test('every peer is optional, and installed for the tests', () => {
  const peers = Object.keys(manifest.peerDependencies);
  expect(peers.filter((name) => !manifest.peerDependenciesMeta[name]?.optional)).toEqual([]);
  expect(peers.filter((name) => !manifest.devDependencies[name])).toEqual([]);
});

test('every dependency is imported', () => {
  const imported = new Set(readImports().map(({ to }) => packageOf(to)));
  expect(Object.keys(manifest.dependencies).filter((name) => !imported.has(name))).toEqual([]);
});

test('every suite has its script', () => {
  for (const suite of readdirSync(join(root, 'test/suites'))) {
    expect(manifest.scripts[`test:${suite}`]).toBe(`SUITE=${suite} vitest run`);
  }
});
