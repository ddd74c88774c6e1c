// Collects the contents of `mcpwire pack`: the bundled server, and the included files.
import { lstatSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { isAbsolute, join, relative, resolve, sep } from 'node:path';
import { cannotRead } from '../../host/config/error.js';
import { usageError } from '../command-line.js';
import { note, warn } from '../terminal.js';
import { isSecret } from './secrets.js';

/** A banner that defines `require`, which bundled CommonJS packages still call for Node's modules. */
const REQUIRE = "globalThis.require ??= (await import('node:module')).createRequire(import.meta.url);";

function loadEsbuild(folder: string): typeof import('esbuild') {
  const require = createRequire(import.meta.url);
  try {
    return require(require.resolve('esbuild', { paths: [folder, import.meta.dirname] }));
  } catch {
    throw usageError('pack needs esbuild. Run npm install, or add it to the project: npm install -D esbuild');
  }
}

/** A server and all that it imports, as one ES module. */
export async function bundle(folder: string, file: string): Promise<Uint8Array> {
  const { outputFiles, metafile, warnings } = await loadEsbuild(folder).build({
    entryPoints: [file],
    absWorkingDir: folder,
    bundle: true,
    platform: 'node',
    format: 'esm',
    target: 'node20.18',
    banner: { js: REQUIRE },
    define: { __dirname: 'import.meta.dirname', __filename: 'import.meta.filename' },
    // Minify only whitespace, so that stack traces keep readable names.
    minifyWhitespace: true,
    lineLimit: 200,
    metafile: true,
    write: false,
    logLevel: 'silent',
  });
  for (const { text, location } of warnings) warn(`${location?.file}:${location?.line}: ${text}`);
  // esbuild adds import attributes to a path, and marks what is no file with a prefix.
  const paths = Object.keys(metafile.inputs).map((input) => input.replace(/ with \{.*$/, ''));
  for (const path of paths.filter((each) => !/node_modules\/|^[<(]/.test(each))) {
    if (isSecret(path, readFileSync(resolve(folder, path)))) {
      throw usageError(
        `The server imports ${path}, which looks like a secret. Read it from the environment, and name it with --env.`,
      );
    }
  }
  return (outputFiles[0] as { contents: Uint8Array }).contents;
}

/** A file's path in the `.mcpb` bundle, which is its path in the project. */
export function pathInBundle(folder: string, file: string): string {
  const path = relative(folder, file);
  if (path.split(sep)[0] === '..' || isAbsolute(path)) throw usageError(`${file} is outside the project.`);
  return path.replaceAll(sep, '/');
}

/** The files at a path, without secrets, links, installed packages and the output folder. */
export function filesAt(folder: string, file: string, out: string): [string, Uint8Array][] {
  const path = pathInBundle(folder, file);
  if (file === out || /(^|\/)(node_modules|\.git)$/.test(path)) return [];
  let stats: ReturnType<typeof lstatSync>;
  try {
    stats = lstatSync(file);
  } catch (error) {
    throw cannotRead(file, error);
  }
  if (stats.isDirectory())
    return readdirSync(file)
      .sort()
      .flatMap((name) => filesAt(folder, join(file, name), out));
  const content = stats.isFile() ? readFileSync(file) : undefined;
  // Check the real path for secrets too, since a parent folder may be a link.
  const paths = content ? [path, relative(realpathSync(folder), realpathSync(file))] : [];
  if (content && !paths.some((each) => isSecret(each, content))) return [[path, content]];
  note(`Left out ${path}: ${content ? 'it looks like a secret' : 'it is not a regular file'}.`);
  return [];
}
