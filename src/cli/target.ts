import type { CommandEntry } from '../gateway/types.js';
import { isUrl, isValidHeader, type Target } from '../host/config/target.js';
import { expandVariables, type Flags, usageError } from './command-line.js';
import { findLoginFlag, LOGIN_OPTIONS, readLoginFlags } from './login.js';

/** The flags that apply to a target: the server that a command line names, by URL, command or configured name. */
export const TARGET_OPTIONS = {
  header: { type: 'string', short: 'H', multiple: true },
  open: { type: 'boolean' },
  ...LOGIN_OPTIONS,
} as const;

const CONFIG_FILE = /\.(?:jsonc?|toml)$/i;
/** A URL, or what is meant as one. */
const ADDRESS = /:(?:\/\/|\d)/;

/** An entry for a command that the user typed. It inherits the whole environment, as it would from the shell. */
export function commandEntry(command: string, args: string[]): CommandEntry {
  return { command, args, env: process.env as Record<string, string> };
}

/** The server that a command line names: by a URL among its words, or by a command after `--`. */
export function readTarget(words: string[], rest: string[], flags: Flags<typeof TARGET_OPTIONS>): Target {
  const [command, ...args] = rest;
  const [url = '', ...others] = words;
  if (command && words.length === 0) {
    assertNoUrlFlags(flags);
    return commandEntry(command, args);
  }
  if (command || others.length > 0 || !isUrl(url) || !URL.canParse(url)) {
    const found = words.length > 0 ? `Cannot make sense of "${words.join(' ')}". ` : '';
    throw usageError(`${found}Name one server: a URL with http:// or https://, or a command after --.`);
  }
  return { url, headers: readHeaders(flags), login: readLoginFlags(flags) };
}

/** Like `readTarget`, and also takes the name of a server in a configuration file. */
export async function findTarget(
  words: string[],
  rest: string[],
  flags: Flags<typeof TARGET_OPTIONS> & { config?: string },
): Promise<Target> {
  const file = flags.config ?? words.find((word) => CONFIG_FILE.test(word) && !isUrl(word));
  const [name, ...others] = flags.config === undefined ? words.filter((word) => word !== file) : words;
  const isDirect = rest.length > 0 || others.length > 0 || (name !== undefined && ADDRESS.test(name));
  if (isDirect && flags.config !== undefined)
    throw usageError("--config goes with a server's name, and no other target.");
  if (isDirect || (file ?? name) === undefined) return readTarget(words, rest, flags);
  // Loaded on need, to keep the parsers out of the start-up of other targets.
  const { serverInFile, serverOfAnyHost } = await import('./config/named-server.js');
  const target = file === undefined ? serverOfAnyHost(String(name)) : serverInFile(file, name);
  if (!('url' in target)) {
    assertNoUrlFlags(flags);
    return target;
  }
  const headers = new Headers(target.headers);
  for (const [key, value] of Object.entries(readHeaders(flags))) headers.set(key, value);
  const login = findLoginFlag(flags) ? readLoginFlags(flags) : target.login;
  return { ...target, headers: Object.fromEntries(headers), login };
}

function assertNoUrlFlags(flags: Flags<typeof TARGET_OPTIONS>): void {
  const misplaced = flags.header ? 'header' : findLoginFlag(flags);
  if (misplaced) throw usageError(`--${misplaced} is for a server at a URL. A command takes environment variables.`);
}

export function readHeaders({ header = [] }: Flags<typeof TARGET_OPTIONS>): Record<string, string> {
  return Object.fromEntries(header.map(readHeader));
}

function readHeader(text: string): [string, string] {
  const [, name = '', value = ''] = /^(.*?):(.*)$/s.exec(expandVariables(text, '--header')) ?? [];
  if (isValidHeader(name, value)) return [name, value.trim()];
  throw usageError('--header takes "Name: value" on one line, such as "Authorization: Bearer abc".');
}
