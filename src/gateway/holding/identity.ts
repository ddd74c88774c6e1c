// How an upstream and a caller are named in the backend, so that all instances agree and no credential is stored.

import type { Caller, InstanceHandle, ServerContext } from '../../server/index.js';
import { digest, randomId } from '../../util/bytes.js';
import { memoize } from '../../util/memo.js';
import type { MountSite } from '../generation.js';
import { directIdOf, isKnownByToken } from '../pseudonyms.js';
import type { CommandEntry, UpstreamEntry, UrlEntry } from '../types.js';

export interface UpstreamIdentity {
  readonly name: string;
  /** A hash of the entry. It is set behind a factory, which may give one name another entry for each request. */
  readonly entryId: string | undefined;
  /** False if no other instance can arrive at the same `entryId`. */
  readonly isPortable: boolean;
  /** The name under which instances call each other about this upstream. */
  readonly service: string;
}

const idOfObject = /* @__PURE__ */ memoize((_object: object) => randomId());

export async function identifyUpstream(
  site: MountSite,
  entry: UpstreamEntry,
  { hasFactory }: InstanceHandle,
): Promise<UpstreamIdentity> {
  // A factory may mount one gateway under another name for each request, so only the last name counts there.
  const name = JSON.stringify([site.server.getInfo().name, ...(hasFactory ? [site.name] : site.path)]);
  const { authProvider } = entry as UrlEntry;
  const entryId = hasFactory ? await digest(await describeEntry(entry)) : undefined;
  const isPortable = !hasFactory || !authProvider || 'token' in authProvider;
  return { name, entryId, isPortable, service: `mcpwire/gateway ${name} ${entryId ?? ''}` };
}

/** All that decides which server an entry reaches, and with which credentials. */
async function describeEntry(entry: UpstreamEntry): Promise<string> {
  const { command, args, cwd, env = {} } = entry as CommandEntry;
  const { url, type, headers, authProvider } = entry as UrlEntry;
  // Leave out what is copied from this process's environment, which differs between instances.
  const ownEnv = Object.entries(env).filter(([name, value]) => globalThis.process?.env?.[name] !== value);
  const auth = authProvider && ('token' in authProvider ? await authProvider.token() : idOfObject(authProvider));
  return JSON.stringify([command, args, cwd, ownEnv, url, type, headers && [...new Headers(headers)], auth]);
}

/** The caller with a hash in place of its id, if that holds a token. */
export async function withoutToken(caller: Caller, ctx: ServerContext): Promise<Caller> {
  if (!isKnownByToken(caller, ctx)) return caller;
  const directId = directIdOf(caller.id);
  return { ...caller, id: `hash ${await digest(directId)}${caller.id.slice(directId.length)}` };
}
