import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export interface Manifest {
  name: string;
  version: string;
  license: string;
  bin: Record<string, string>;
  exports: Record<string, unknown>;
  scripts: Record<string, string>;
  dependencies: Record<string, string>;
  devDependencies: Record<string, string>;
  peerDependencies: Record<string, string>;
  peerDependenciesMeta: Record<string, { optional: boolean }>;
}

export const root = fileURLToPath(new URL('..', import.meta.url));

/** The source of the `mcpwire` command. */
export const COMMAND_SOURCE = 'src/cli/main.ts';

/** Libraries that ship inside our own files, since they load slowly, serve one entry, or would fail in a user's ES bundle. */
export const ALWAYS_BUNDLED = [
  'typebox',
  'jsonc-parser',
  'smol-toml',
  'yaml',
  '@scalar/openapi-upgrader',
  'stemmer',
  'cross-spawn',
  'proper-lockfile',
];

export function readJson<T>(file: string): T {
  return JSON.parse(readFileSync(file, 'utf8'));
}

export function readManifest(folder = root): Manifest {
  return readJson(join(folder, 'package.json'));
}

/** Each entry's name (`server/stdio`) with its source (`src/server/stdio.ts`), from the `paths` of tsconfig.json. */
export function readEntries(): Record<string, string> {
  const config = readJson<{ compilerOptions: { paths: Record<string, [string]> } }>(join(root, 'tsconfig.json'));
  return Object.fromEntries(
    Object.entries(config.compilerOptions.paths).map(([specifier, [source]]) => [
      specifier.replace('mcpwire/', ''),
      source.replace('./', ''),
    ]),
  );
}

/** The package that a bare specifier names: `zod` for `zod/v4/core`. */
export function packageOf(specifier: string): string {
  return specifier.split('/', specifier.startsWith('@') ? 2 : 1).join('/');
}
