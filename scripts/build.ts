// Builds dist/. With arguments (`npm run build -- server node cli`) it builds only those entries.
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { bundleCommand, bundleLibrary, type Format } from './bundle.js';
import { COMMAND_SOURCE, readEntries, root } from './manifest.js';
import { licenceNotices } from './notices.js';

const FORMATS: Format[] = ['esm', 'cjs'];

function selectSources(names: string[]): Record<string, string> {
  const sources: Record<string, string> = { ...readEntries(), cli: COMMAND_SOURCE };
  const selected: Record<string, string> = {};
  for (const name of names.length > 0 ? names : Object.keys(sources)) {
    const source = sources[name];
    if (!source) throw new Error(`There is no entry "${name}". The entries are: ${Object.keys(sources).join(', ')}`);
    if (!existsSync(join(root, source))) throw new Error(`The source of the entry "${name}" is missing: ${source}`);
    selected[name] = source;
  }
  return selected;
}

function write(file: string, text: string): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `${text}\n`);
}

/** Each format gets its own copy, because TypeScript reads a declaration as the module kind of its folder. */
function writeDeclarations(entries: Record<string, string>, out: string): void {
  const compiler = join(root, 'node_modules/typescript/bin/tsc');
  const types = join(out, 'esm/types');
  execFileSync(process.execPath, [compiler, '-p', 'tsconfig.build.json', '--outDir', types], {
    cwd: root,
    stdio: 'inherit',
  });
  cpSync(types, join(out, 'cjs/types'), { recursive: true });
  for (const [name, source] of Object.entries(entries)) {
    const target = posix.relative(posix.dirname(name), source.replace(/^src(.*)\.ts$/, 'types$1.js'));
    const reexport = `export * from '${target.startsWith('.') ? target : `./${target}`}';`;
    for (const format of FORMATS) write(join(out, format, `${name}.d.ts`), reexport);
  }
}

async function buildInto(out: string, { cli, ...entries }: Record<string, string>): Promise<void> {
  const bundles = FORMATS.map((format) => bundleLibrary(entries, format, join(out, format)));
  if (cli) bundles.push(bundleCommand(join(out, 'cli')));
  const modules = (await Promise.all(bundles)).flat();
  if (cli) chmodSync(join(out, 'cli/main.js'), 0o755);
  write(join(out, 'cjs/package.json'), JSON.stringify({ type: 'commonjs', sideEffects: false }));
  write(join(out, 'THIRD-PARTY-NOTICES.md'), licenceNotices(modules));
  writeDeclarations(entries, out);
}

const sources = selectSources(process.argv.slice(2));
const dist = join(root, 'dist');
mkdirSync(join(root, '.cache'), { recursive: true });
// Built aside and swapped in, so that neither a failed build nor a running one leaves half a dist/.
const aside = mkdtempSync(join(root, '.cache/build-'));
try {
  await buildInto(join(aside, 'new'), sources);
  if (existsSync(dist)) renameSync(dist, join(aside, 'old'));
  renameSync(join(aside, 'new'), dist);
} finally {
  rmSync(aside, { recursive: true, force: true });
}
