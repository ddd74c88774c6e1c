// Reads the "signIn" block of a gateway's file.
import { appendFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import type { Node } from 'jsonc-parser';
import type { Backend } from '../backend/backend.js';
import type { SignIn, SignInOptions, SignInProvider, SignInUser } from '../extensions/sign-in/index.js';
import { ConfigSource, type Members, readText, valuesAt } from '../host/config/source.js';
import { Variables } from '../host/config/variables.js';
import { toError } from '../protocol/errors.js';

const KEYS = ['resource', 'secret', 'provider', 'clientId', 'clientSecret', 'scopes', 'allow', 'storage', 'name'];
/** Each provider's extra keys and its safe "allow" lists. OIDC and Entra do not guarantee who owns a username. */
const PROVIDERS: Record<string, { keys: string[]; lists: string[] }> = {
  github: { keys: ['baseUrl'], lists: ['subjects', 'usernames'] },
  google: { keys: [], lists: ['subjects', 'emails', 'organizations'] },
  entra: { keys: ['tenant', 'authority'], lists: ['subjects', 'organizations'] },
  oidc: { keys: ['issuer'], lists: ['subjects', 'emails'] },
};
/** Each list under "allow", and the field of a user that it is compared with. */
const LISTS = { subjects: 'subject', usernames: 'username', emails: 'email', organizations: 'organization' } as const;

export interface GatewayLogin {
  auth: SignIn;
  backend: Backend | undefined;
}

/** Sets up sign-in from the file's block, if it has one. An error names the file, the line and the cause. */
export async function readSignIn(
  file: string,
  env: NodeJS.ProcessEnv = process.env,
): Promise<GatewayLogin | undefined> {
  const source = new ConfigSource(file);
  checkNotOverlooked(source);
  const blocks = valuesAt(source.root, 'signIn');
  const [block] = blocks;
  if (!block) return undefined;
  const variables = new Variables(source, env, dirname(resolve(file)));
  const members = source.members(...blocks);
  const need = (key: string): Node => members.get(key) ?? source.fail(block, `"signIn" needs "${key}"`);
  const kind = variables.text(need('provider'));
  if (!Object.hasOwn(PROVIDERS, kind)) source.expected(need('provider'), '"github", "google", "entra" or "oidc"');
  const { keys = [], lists = [] } = PROVIDERS[kind] ?? {};
  checkKeys(source, members, [...KEYS, ...keys]);
  const allow = readAllow(source, variables, need('allow'), lists);
  const scopes = variables.list(members.get('scopes'));
  for (const key of ['allow', 'scopes']) members.delete(key);
  const {
    resource = '',
    secret = '',
    name,
    storage,
    ...app
  } = Object.fromEntries([...members].map(([key, node]) => [key, variables.text(node)]));

  const library = await import('../extensions/sign-in/index.js');
  try {
    // Each of these checks its own options.
    const provider: SignInProvider = library[kind as 'github' | 'google' | 'entra' | 'oidc']({
      ...app,
      scopes,
    } as never);
    const auth = library.signIn({ resource, secret, name, provider, allow });
    await import('oidc-provider').catch(() => Promise.reject(new Error(needs('"signIn"', 'oidc-provider'))));
    return { auth, backend: storage ? await openStorage(storage, dirname(file)) : undefined };
  } catch (error) {
    return source.fail(block, toError(error).message);
  }
}

/** Fails on a "signIn" block that is misspelt or in TOML. Ignoring it would leave the gateway open to anyone. */
function checkNotOverlooked(source: ConfigSource): void {
  if (source.isToml && /^\s*\[?\s*"?sign[-_]?in\b/im.test(readText(source.file))) {
    source.fail({ offset: 0 }, '"signIn" is read only from a JSON file');
  }
  for (const { children: [key] = [] } of source.root?.children ?? []) {
    if (key && key.value !== 'signIn' && /^sign[-_]?in$/i.test(key.value))
      source.fail(key, `Write "${key.value}" as "signIn"`);
  }
}

function checkKeys(source: ConfigSource, members: Members, known: string[]): void {
  for (const [key, node] of members) {
    if (!known.includes(key)) source.fail(node, `"${key}" is not known here. The keys are ${known.join(', ')}`);
  }
}

function readAllow(source: ConfigSource, variables: Variables, node: Node, known: string[]): SignInOptions['allow'] {
  if (node.value === 'everyone') return () => true;
  const lists = node.type === 'object' ? source.members(node) : new Map<string, Node>();
  if (lists.size === 0) source.expected(node, `"everyone", or an object with lists of ${known.join(', ')}`);
  checkKeys(source, lists, known);
  const tests = Object.entries(LISTS).map(([key, field]) => {
    const fold = (text: string | undefined): string | undefined => (field === 'subject' ? text : text?.toLowerCase());
    const listed = new Set(variables.list(lists.get(key))?.filter(Boolean).map(fold));
    return (user: SignInUser): boolean => listed.has(fold(user[field]));
  });
  return (user) => tests.some((test) => test(user));
}

/** A Redis URL, or else the path of a SQLite file. */
async function openStorage(storage: string, folder: string): Promise<Backend> {
  if (/^rediss?:\/\//.test(storage)) {
    const { Redis } = load('ioredis', 'Redis');
    return (await import('../backend/redis/index.js')).redisBackend(new Redis(storage, { lazyConnect: true }));
  }
  const builtIn = process.getBuiltinModule('node:sqlite') as { DatabaseSync: unknown } | undefined;
  const Database = builtIn?.DatabaseSync ?? load('better-sqlite3', 'SQLite on this version of Node');
  const path = resolve(folder, storage);
  // Create the file as private first. SQLite would make it world-readable, and it also holds users' tasks.
  appendFileSync(path, '', { mode: 0o600 });
  return (await import('../backend/sqlite/index.js')).sqliteBackend(new Database(path));
}

function load(name: string, what: string): ReturnType<NodeJS.Require> {
  try {
    return createRequire(import.meta.url)(name);
  } catch (cause) {
    throw new Error(needs(what, name), { cause });
  }
}

function needs(what: string, name: string): string {
  return `${what} needs the package ${name}. Install it beside mcpwire: npm install ${name}`;
}
