// Finds a server by its name in hosts' configuration files.
import { existsSync } from 'node:fs';
import type { ConfigEntry } from '../../host/config/entry.js';
import { ConfigError } from '../../host/config/error.js';
import { readConfig } from '../../host/config/index.js';
import type { Target } from '../../host/config/target.js';
import { didYouMean, usageError } from '../command-line.js';
import { HOSTS } from '../install/hosts.js';
import { note } from '../terminal.js';

/** A faulty entry is kept as its error, which matters only if that server is the one asked for. */
type Servers = Map<string, ConfigEntry | ConfigError>;

/** The named server of a file. The name may be left out if the file has only one. */
export function serverInFile(file: string, name: string | undefined): Target {
  const servers = readServers(file);
  const names = [...servers.keys()];
  const wanted = name ?? (names.length === 1 ? names[0] : undefined);
  if (wanted === undefined) throw usageError(`Name one of the servers in ${file}: ${names.join(', ')}.`);
  const entry = servers.get(wanted);
  if (entry) return asTarget(wanted, entry);
  const hint = didYouMean(wanted, names) || ` It has ${names.join(', ')}.`;
  throw usageError(`${file} has no enabled server "${wanted}".${hint}`);
}

/** Finds a server in any host's file. The user's files come first, so a cloned project cannot shadow a trusted name. */
export function serverOfAnyHost(name: string): Target {
  const hosts = Object.values(HOSTS);
  const files = [...hosts.map((host) => host.userFile()), ...hosts.flatMap((host) => host.projectFile ?? [])];
  const names = new Set<string>();
  const unread: string[] = [];
  for (const file of files.filter((each) => existsSync(each))) {
    let servers: Servers;
    try {
      servers = readServers(file);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      unread.push(`\nSkipped: ${error.message}`);
      continue;
    }
    const entry = servers.get(name);
    if (entry) {
      note(['dim', `Using ${name} from ${file}`]);
      return asTarget(name, entry);
    }
    for (const each of servers.keys()) names.add(each);
  }
  const known = names.size > 0 ? ` They have ${[...names].join(', ')}.` : '';
  const hint =
    didYouMean(name, [...names]) || `${known} Give a URL with http:// or https://, a command after --, or --config.`;
  throw usageError(`Your hosts' files have no enabled server "${name}".${hint}${unread.join('')}`);
}

function readServers(file: string): Servers {
  const invalid: Servers = new Map();
  const valid = readConfig(file, process.env, { oninvalid: (name, error) => invalid.set(name, error) });
  return new Map([...Object.entries(valid), ...invalid]);
}

function asTarget(name: string, entry: ConfigEntry | ConfigError): Target {
  if (entry instanceof ConfigError) throw entry;
  if ('openapi' in entry)
    throw usageError(`${name} is an OpenAPI document. Reach it through: -- mcpwire gateway <file>`);
  return entry;
}
