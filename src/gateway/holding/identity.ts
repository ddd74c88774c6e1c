// How an upstream and a caller are named in the backend, so that all instances agree and no credential is stored.

import type { Caller, InstanceHandle, ServerContext } from '../../server/index.js';
import { digest, randomId } from '../../util/bytes.js';
import { memoize } from '../../util/memo.js';
import type { MountSite } from '../generation.js';
import { directIdOf, isKnownByToken } from '../pseudonyms.js';
import type { CommandEntry, UpstreamEntry, UrlEntry } from '../types.js';

export interface UpstreamIdentity {
  readonly name: string;
  /** A hash of the entry. One name has several during a deploy, or if a factory varies the entry by request. */
  readonly entryId: string;
  /**
   * Whether a caller may have state at several entries of this name at once, as a factory's user with two tokens does.
   * Otherwise each move between entries loses its state, and it is told.
   */
  readonly allowsSeveralEntries: boolean;
  /** The name under which instances call each other about this upstream. */
  readonly service: string;
}

const idOfObject = /* @__PURE__ */ memoize((_object: object) => randomId());

export async function identifyUpstream(
  site: MountSite,
  entry: UpstreamEntry,
  { hasFactory }: InstanceHandle,
): Promise<UpstreamIdentity> {
  // A factory may mount one gateway under another name for each request, so there a unique name is used without its path.
  const path = hasFactory && !site.hasDuplicateName ? [site.name] : site.path;
  const name = JSON.stringify([site.server.getInfo().name, ...path]);
  const { authProvider } = entry as UrlEntry;
  // Outside a factory a provider is the gateway's own login, for which each instance has another token.
  const entryId = await digest(await describeEntry(entry, hasFactory ? authProvider : undefined));
  // A provider that is compared as an object differs on each instance, so a move between those must be reported.
  const allowsSeveralEntries = hasFactory && (!authProvider || 'token' in authProvider);
  return { name, entryId, allowsSeveralEntries, service: `mcpwire/gateway ${name} ${entryId}` };
}

/** All that decides which server an entry reaches, and with which credentials. */
async function describeEntry(entry: UpstreamEntry, authProvider: UrlEntry['authProvider']): Promise<string> {
  const { command, args, cwd, env } = entry as CommandEntry;
  const { url, type, headers } = entry as UrlEntry;
  const auth = authProvider && ('token' in authProvider ? await authProvider.token() : idOfObject(authProvider));
  return JSON.stringify([
    command,
    args,
    cwd,
    ownVariables({ ...env }),
    url,
    type,
    headers && [...new Headers(headers)],
    auth,
  ]);
}

/** An entry's variables in order of name, without a copy of all of `process.env`, which differs between instances. */
function ownVariables(env: Record<string, string>): [string, string | undefined][] {
  const inherited = globalThis.process?.env ?? {};
  const names = Object.keys(env).sort();
  const own = names.filter((name) => inherited[name] !== env[name]);
  // Most of the variables count as all, since the program may have removed some from its copy or set others later.
  const isWholeCopy = names.length - own.length > Object.keys(inherited).length / 2;
  return (isWholeCopy ? own : names).map((name) => [name, env[name]]);
}

/** The caller with a hash in place of its id, if that holds a token. */
export async function withoutToken(caller: Caller, ctx: ServerContext): Promise<Caller> {
  if (!isKnownByToken(caller, ctx)) return caller;
  const directId = directIdOf(caller.id);
  return { ...caller, id: `hash ${await digest(directId)}${caller.id.slice(directId.length)}` };
}
