import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'rolldown';
import { root } from '../../scripts/manifest.js';

/** Whose packages a program's `mcpwire/*` imports load. One source serves both, so that neither is favoured. */
export type Sdk = 'mcpwire' | 'official';

// Inside the package, where `mcpwire/*` resolves to dist/ through the export map.
mkdirSync(join(root, '.cache'), { recursive: true });
const folder = mkdtempSync(join(root, '.cache/bench-'));
// Bun would otherwise follow the `paths` of our own, back to src/.
writeFileSync(join(folder, 'tsconfig.json'), '{}');
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));

const compiled = new Set<string>();

/** Turns a file of bench/programs into plain JavaScript, so that no loader runs in a measured process. */
export async function compile(program: string, sdk: Sdk = 'mcpwire'): Promise<string> {
  const file = join(folder, `${program}.${sdk}.js`);
  if (compiled.has(file)) return file;
  await build({
    input: join(root, `bench/programs/${program}.ts`),
    platform: 'node',
    external: /^[@a-z][^.]*$/,
    output: {
      file,
      paths: (specifier) =>
        sdk === 'official' ? specifier.replace(/^mcpwire\//, '@modelcontextprotocol/') : specifier,
    },
  });
  compiled.add(file);
  return file;
}
