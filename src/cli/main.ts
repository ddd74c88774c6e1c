#!/usr/bin/env node
import { ConfigError } from '../host/config/error.js';
import { toError } from '../protocol/errors.js';
import { CommandError, didYouMean, EXIT, identity, usageError } from './command-line.js';
import { HELP, OVERVIEW } from './help.js';
import { hasProxy } from './proxy/environment.js';
import { messageOf, note, print } from './terminal.js';

const COMMANDS = {
  init: () => import('./commands/init.js'),
  install: () => import('./commands/install.js'),
  pack: () => import('./commands/pack.js'),
  list: () => import('./commands/list.js'),
  call: () => import('./commands/call.js'),
  types: () => import('./commands/types.js'),
  gateway: () => import('./commands/gateway.js'),
  dev: () => import('./commands/dev.js'),
  lint: () => import('./commands/lint.js'),
  check: () => import('./commands/check.js'),
  migrate: () => import('./commands/migrate.js'),
};

function commandNamed(name: string): keyof typeof COMMANDS {
  if (Object.hasOwn(COMMANDS, name)) return name as keyof typeof COMMANDS;
  const suggestion = didYouMean(name, [...Object.keys(COMMANDS), 'help', '--help', '--version']);
  throw usageError(`There is no command "${name}".${suggestion || ' See mcpwire --help.'}`);
}

/** The entry point of the `mcpwire` command: prints help or the version, or loads and runs one subcommand. */
async function main([first = 'help', ...args]: string[]): Promise<void> {
  const isHelp = (arg: string): boolean => arg === '--help' || arg === '-h';
  if (first === '--version' || first === '-v') return print(identity().version);
  if (first === 'help' || isHelp(first)) return print(args[0] ? HELP[commandNamed(args[0])] : OVERVIEW);
  const name = commandNamed(first);
  if (isHelp(args.find((arg) => isHelp(arg) || arg === '--') ?? '')) return print(HELP[name]);
  // Node ignores the proxy variables, so replace the globals that every request (a login's too) goes through.
  if (hasProxy()) {
    (await import('./proxy/tunnel.js')).tunnelGlobalAgents();
    globalThis.fetch = async (url, init) => (await import('./proxy/fetch.js')).fetchThroughProxy(url as URL, init);
  }
  await (await COMMANDS[name]()).run(args);
}

// Ignore stream errors here: a failed write rejects `print`, so the command can end its children before it exits.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

try {
  await main(process.argv.slice(2));
} catch (thrown) {
  const error: NodeJS.ErrnoException = toError(thrown);
  // EPIPE means that the reader, such as `head`, closed the pipe. That is not a failure.
  if (error.code !== 'EPIPE') {
    note(['red', 'mcpwire: '], messageOf(error));
    process.exitCode =
      error instanceof CommandError ? error.exitCode : error instanceof ConfigError ? EXIT.usage : EXIT.failed;
  }
}
process.stderr.write('', () => process.exit());
