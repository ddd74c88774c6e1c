// The suite imports `fs.globSync`, which Node 20 lacks, for a subcommand that we never run.
import fs from 'node:fs';
import { register } from 'node:module';

const standIn = `data:text/javascript,${encodeURIComponent("export * from 'node:fs'; export const globSync = undefined;")}`;

export function resolve(specifier, context, next) {
  const fromSuite = context.parentURL?.endsWith('/conformance/dist/index.js');
  return next(fromSuite && specifier === 'fs' ? standIn : specifier, context);
}

if (!fs.globSync && !import.meta.url.endsWith('?hooks')) register(`${import.meta.url}?hooks`);
