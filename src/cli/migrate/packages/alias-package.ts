/** Generates an alias package: one that has an official package's name and re-exports mcpwire. */
import own from '../../../../package.json' with { type: 'json' };
import { SCOPE, targetOf } from '../names.js';

/** Its files by path. Its version satisfies no range, so that a library without an override gets the real one. */
export function aliasFiles(name: string): Map<string, string> {
  const files = new Map<string, string>();
  const exports: Record<string, object | string> = {};
  const add = (subpath: string, esm: string, cjs: string): void => {
    const base = subpath.slice(1) || 'index';
    files.set(`${base}.mjs`, esm).set(`${base}.cjs`, cjs).set(`${base}.d.ts`, esm);
    exports[`.${subpath}`] = { types: `./${base}.d.ts`, import: `./${base}.mjs`, require: `./${base}.cjs` };
  };
  for (const module of Object.keys(own.exports).map((entry) => entry.slice('./'.length))) {
    if (module.split('/')[0] !== name || 'remedy' in targetOf(module, '', 'server')) continue;
    const from = `'mcpwire/${module}'`;
    add(module.slice(name.length), `export * from ${from};\n`, `module.exports = require(${from});\n`);
  }
  if (name === 'client') {
    // LangChain takes its JSON Schema validator from this module.
    const from = "'mcpwire/client/validators/cf-worker'";
    add(
      '/_shims',
      `export { CfWorkerJsonSchemaValidator as DefaultJsonSchemaValidator } from ${from};\n`,
      `exports.DefaultJsonSchemaValidator = require(${from}).CfWorkerJsonSchemaValidator;\n`,
    );
  }
  const manifest = {
    name: SCOPE + name,
    version: '0.0.0',
    description: `Re-exports mcpwire/${name}. Written by mcpwire migrate.`,
    private: true,
    sideEffects: false,
    main: './index.cjs',
    exports: { ...exports, './package.json': './package.json' },
  };
  return files.set('package.json', `${JSON.stringify(manifest, undefined, 2)}\n`);
}
