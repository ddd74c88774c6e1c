import { readFileSync, statSync } from 'node:fs';
import type { OpenApiEntry } from '../gateway/types.js';
import { isUrl } from '../host/config/target.js';
import { type Flags, usageError } from './command-line.js';
import { findLoginFlag } from './login.js';
import { readHeaders, type TARGET_OPTIONS } from './target.js';

export const OPENAPI_OPTIONS = {
  openapi: { type: 'boolean' },
  'base-url': { type: 'string' },
  'external-refs': { type: 'boolean' },
} as const;

const DOCUMENT_URL = /^[^?#]*\.(?:json|ya?ml)(?:$|[?#])/i;
/** The version field, in JSON or YAML. In a configuration file, "openapi" has a path in place of a number. */
const VERSION_FIELD = /\b(?:openapi|swagger)["']?\s*:\s*["']?\d[\d.]*["']?\s*(?:[,}#]|$)/m;

/** The OpenAPI document that a command line names, or undefined if it names something else. */
export function readOpenApiTarget(
  words: string[],
  rest: string[],
  flags: Flags<typeof OPENAPI_OPTIONS & typeof TARGET_OPTIONS>,
): OpenApiEntry | undefined {
  const word = words.length === 1 && rest.length === 0 ? words[0] : undefined;
  const flag = Object.keys(OPENAPI_OPTIONS).find((name) => name in flags);
  if (flag && !word) throw usageError(`--${flag} is for one OpenAPI document: name its file or URL.`);
  if (!word || !(flag || isDocument(word))) return undefined;
  const loginFlag = findLoginFlag(flags);
  if (loginFlag) throw usageError(`--${loginFlag} is for an MCP server. Give an API its credentials with --header.`);
  return {
    openapi: word,
    baseUrl: flags['base-url'],
    externalRefs: flags['external-refs'],
    headers: readHeaders(flags),
  };
}

function isDocument(word: string): boolean {
  if (isUrl(word)) return DOCUMENT_URL.test(word);
  if (/\.ya?ml$/i.test(word)) return true;
  if (!statSync(word, { throwIfNoEntry: false })?.isFile()) return false;
  // A document may have many megabytes. Most have the version at the start, and Latin-1 takes no decoding.
  const bytes = readFileSync(word);
  return [4096, bytes.length].some((end) => VERSION_FIELD.test(bytes.toString('latin1', 0, end)));
}
