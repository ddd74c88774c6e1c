// Builds the command that `install` writes to a host's file. It must start in any folder, without the user's shell.
import { createReadStream, existsSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import which from 'which';
import { usageError } from '../command-line.js';
import { loaderFor } from '../project/loader.js';
import { findStart, type Project } from '../project/package.js';
import type { LocalServer, RemoteServer } from './hosts.js';

/** Makes an argument absolute if it is an existing path. A bare word may be a package or a subcommand, so it stays. */
function absolute(arg: string, folder: string): string {
  const [, option = '', value = ''] = /^(--?[\w-]+=)?(.*)$/s.exec(arg) ?? [];
  return /[./\\]/.test(value) && existsSync(resolve(folder, value)) ? option + resolve(folder, value) : arg;
}

export function projectServer(project: Project, named?: string): LocalServer {
  const { nodeOptions, file, args } = findStart(project, named);
  const loader = loaderFor(file);
  const tsconfig = join(project.folder, 'tsconfig.json');
  return {
    command: process.execPath,
    args: [...loader, ...[...nodeOptions, file, ...args].map((arg) => absolute(arg, project.folder))],
    env: loader.includes('--import') && existsSync(tsconfig) ? { TSX_TSCONFIG_PATH: tsconfig } : {},
  };
}

/** A program in the node_modules of this folder or one above it. */
async function projectProgram(name = ''): Promise<string | null> {
  const modules = createRequire(resolve('package.json')).resolve.paths(name) ?? [];
  const path = modules.map((folder) => join(folder, '.bin')).join(delimiter);
  return path && /^\w[\w.-]*$/.test(name) ? which(name, { path, nothrow: true }) : null;
}

export async function commandServer(name: string, words: string[]): Promise<LocalServer> {
  // Replace `npx x` with the project's own x. From the host's folder, npx would download a package of that name.
  const at = words.findIndex((word) => word !== '-y' && word !== '--yes');
  const installed = name === 'npx' && (await projectProgram(words[at]));
  if (installed) return commandServer(installed, words.slice(at + 1));
  const found = await which(name, { nothrow: true });
  if (!found) throw usageError(`Cannot find the program "${name}".`);
  const command = resolve(found);
  const args = words.map((arg) => absolute(arg, process.cwd()));
  // Windows starts a batch file, such as npx.cmd, only through its shell.
  if (/\.(cmd|bat)$/i.test(command))
    return { command: process.env.ComSpec ?? 'cmd', args: ['/c', 'call', command, ...args], env: {} };
  // Record PATH for a script such as npx, which finds its interpreter there: a desktop app has only the system's.
  const searchesPath = /^#! ?\/usr\/bin\/env /.test(await text(createReadStream(command, { end: 31 })));
  const folders = (process.env.PATH ?? '').split(delimiter).filter((folder) => !folder.includes('node_modules'));
  return { command, args, env: searchesPath ? { PATH: [...new Set(folders)].join(delimiter) } : {} };
}

/** Runs this command's gateway, for a host that cannot reach the server itself. Headers stay out of the process list. */
export function bridgeTo({ url, headers }: RemoteServer): LocalServer {
  const self = realpathSync(String(process.argv[1]));
  if (/[/\\]_npx[/\\]/.test(self)) {
    throw usageError(
      "This host reaches the URL through mcpwire, and this copy is only in npx's cache. Install it first.",
    );
  }
  const server: LocalServer = { command: process.execPath, args: [self, 'gateway', '--open', url], env: {} };
  for (const [index, [name, value]] of Object.entries(headers).entries()) {
    server.args.push('--header', `${name}: \${MCP_HEADER_${index}}`);
    server.env[`MCP_HEADER_${index}`] = value;
  }
  return server;
}

/** The name of a server that was given as a URL: `mcp.example.com` is `example-com`. */
export function nameOfUrl(url: string): string {
  return new URL(url).host.replace(/^(mcp|www|api)\./, '');
}
