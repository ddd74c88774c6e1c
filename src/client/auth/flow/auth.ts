import { toError } from '../../../protocol/errors.js';
import type { FetchLike } from '../../../protocol/transport/transport.js';
import { OAuthClientFlowError } from '../errors.js';
import { isInteractive, type OAuthClientProvider, type PerServerProvider } from '../provider.js';
import { computeScopeUnion, isScopeRefusal, isStrictScopeSuperset } from '../steps/scopes.js';
import { requestTokens } from '../steps/token-endpoint.js';
import { loadTokens, saveTokens } from './credentials.js';
import { type Flow, type FlowOptions, openFlow, tokenRequestOptions } from './flow.js';
import { callbackOf, finishLogin, logIn } from './login.js';
import { memoryOf } from './memory.js';
import { type Renewal, refresh } from './refresh.js';
import { ensureClient } from './registration.js';

export type AuthResult = 'AUTHORIZED' | 'REDIRECT';

export interface AuthOptions extends FlowOptions {
  /** Finishes a login with the `code` of its callback. */
  authorizationCode?: string;
  /** The callback's `iss`. */
  iss?: string;
  /** The callback's `state`, which tells pending logins apart. */
  state?: string;
  /** By default, what the server lists. Scopes granted before are always asked for again. */
  scope?: string;
  /** Skips the refresh, which cannot add a scope. */
  forceReauthorization?: boolean;
  /** Aborts a login that is waiting for the user. */
  signal?: AbortSignal;
}

/**
 * Gets tokens for a server and saves them, or sends the user to log in, which gives 'REDIRECT'.
 * @example
 * const outcome = await auth(provider, { serverUrl: 'https://example.com/mcp' });
 */
export async function auth(source: OAuthClientProvider | PerServerProvider, options: AuthOptions): Promise<AuthResult> {
  const provider = 'forServer' in source ? source.forServer(options.serverUrl) : source;
  if (options.authorizationCode !== undefined) {
    await finishLogin(provider, options, callbackOf(options.authorizationCode, options.iss, options.state));
    return 'AUTHORIZED';
  }
  const stale = (await provider.tokens())?.access_token;
  const outcome = await renew(await openFlow(provider, options), stale, options);
  return outcome === 'redirected' ? 'REDIRECT' : 'AUTHORIZED';
}

/** Replaces the access token `stale`: by a refresh if possible, or else by a login or the client's own grant. */
export async function renew(
  flow: Flow,
  stale: string | undefined,
  options: Pick<AuthOptions, 'scope' | 'forceReauthorization' | 'signal'>,
): Promise<Renewal | 'redirected'> {
  // Read before the refresh, since a failed refresh deletes the tokens that record the granted scope.
  const { needed, union } = await chooseScope(flow, options.scope);
  const renewal = options.forceReauthorization ? undefined : await refresh(flow, stale);
  if (renewal) return renewal;

  const obtain = (scope: string | undefined): Promise<Renewal | 'redirected'> =>
    isInteractive(flow.provider) ? logIn(flow, scope, options.signal) : useOwnGrant(flow, scope);
  // If the issuer rejects the union of old and new scopes, ask only for the needed ones: it may have withdrawn one.
  if (union === memoryOf(flow.provider).refusedScope) return obtain(needed);
  return obtain(union).catch((error) => {
    if (options.forceReauthorization || !isStrictScopeSuperset(union, needed) || !isScopeRefusal(error)) throw error;
    return obtain(needed);
  });
}

/** Returns the scopes that are needed now, and their union with those requested or granted before. */
async function chooseScope(flow: Flow, challenged?: string): Promise<{ needed?: string; union?: string }> {
  const { provider, issuer, resourceMetadata } = flow;
  const { grant } = memoryOf(provider);
  const needed =
    computeScopeUnion(provider.baseScope, challenged) ??
    computeScopeUnion(...(resourceMetadata?.scopes_supported ?? [])) ??
    provider.clientMetadata.scope;
  const asked = grant?.flow.issuer === issuer ? grant.scope : undefined;
  return { needed, union: computeScopeUnion(asked, (await loadTokens(flow))?.scope, needed) };
}

async function useOwnGrant(flow: Flow, scope: string | undefined): Promise<Renewal> {
  const { provider, issuer, resource = '', fetchFn = (url, init) => fetch(url, init) } = flow;
  const client = await ensureClient(flow, scope);
  const context = { authorizationServerUrl: issuer, resourceUrl: resource, scope, fetchFn };
  const prepared = await provider.prepareTokenRequest?.(scope, context);
  if (!prepared && !provider.clientMetadata.grant_types?.includes('client_credentials')) {
    throw new OAuthClientFlowError('The provider needs a redirectUrl for a login, or else prepareTokenRequest()');
  }
  const grant = prepared ?? { grant_type: 'client_credentials', ...(scope && { scope }) };
  const tokens = await requestTokens(flow.tokenEndpoint, grant, await tokenRequestOptions(flow, client));
  await saveTokens({ flow, client, scope }, tokens);
  return 'obtained';
}

/**
 * Replaces a token that this process obtained and that is about to expire, with one try and no login.
 * If that fails, the token stays in use until the server refuses it.
 */
export function renewIfDue(provider: OAuthClientProvider, fetchFn: FetchLike): Promise<unknown> | undefined {
  const { grant } = memoryOf(provider);
  if (!grant || Date.now() < grant.dueAt) return undefined;
  const flow = { ...grant.flow, fetchFn };
  grant.renewal ??= refresh(flow, grant.accessToken, true)
    .then((renewal) => (renewal || isInteractive(provider) ? undefined : useOwnGrant(flow, grant.scope)))
    .catch((error) => provider.sdkLogger?.warn?.(`The tokens could not be renewed early: ${toError(error).message}`));
  return grant.renewal;
}
