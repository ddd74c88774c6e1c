import type { FetchLike } from '../../protocol/transport.js';
import type { AuthorizationServerMetadata, OAuthTokens } from '../../protocol/types.js';
import { assertCallbackIssuer, prepareAuthorizationCodeRequest } from './authorization-code.js';
import { loadClient, loadTokens, obtainClient, saveClient, saveTokens } from './credentials.js';
import { OAuthClientFlowError } from './errors.js';
import { type Flow, type FlowOptions, openFlow, tokenRequestOptions } from './flow.js';
import { callbackOf, finishLogin, logInHere, redirectToLogin } from './login.js';
import { memoryOf } from './memory.js';
import { isInteractive, type OAuthClientProvider, type PerServerProvider } from './provider.js';
import { type Renewal, refresh } from './refresh.js';
import { computeScopeUnion } from './scopes.js';
import { requestTokens, tokenEndpointOf } from './token-endpoint.js';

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
  /** Gives up a login that is waiting for the user. */
  signal?: AbortSignal;
}

/** Gets tokens for a server and saves them, or sends the user to log in, which gives 'REDIRECT'. */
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

/** Replaces the access token `stale`, with as little trouble to the user as will do. */
export async function renew(
  flow: Flow,
  stale: string | undefined,
  options: Pick<AuthOptions, 'scope' | 'forceReauthorization' | 'signal'>,
): Promise<Renewal | 'redirected'> {
  const { provider } = flow;
  // First, because a failed refresh drops the tokens that tell what was granted.
  const scope = await chooseScope(flow, options.scope);
  const renewal = options.forceReauthorization ? undefined : await refresh(flow, stale);
  if (renewal) return renewal;

  if (!isInteractive(provider)) await useOwnGrant(flow, scope);
  else if (provider.beginLogin) await logInHere(flow, scope, provider.beginLogin.bind(provider), options.signal);
  else return redirectToLogin(flow, scope).then(() => 'redirected');
  return 'obtained';
}

async function chooseScope(flow: Flow, challenged: string | undefined): Promise<string | undefined> {
  const { provider, issuer, resourceMetadata } = flow;
  const { requested } = memoryOf(provider);
  const needed =
    computeScopeUnion(provider.baseScope, challenged) ??
    computeScopeUnion(...(resourceMetadata?.scopes_supported ?? [])) ??
    provider.clientMetadata.scope;
  const asked = requested?.issuer === issuer ? requested.scope : undefined;
  return computeScopeUnion(asked, (await loadTokens(flow))?.scope, needed);
}

async function useOwnGrant(flow: Flow, scope: string | undefined): Promise<void> {
  const stored = await loadClient(flow);
  const client = await obtainClient(flow, stored, scope);
  if (client !== stored) await saveClient(flow, client);
  const grant = await ownGrant(flow, scope);
  await saveTokens(
    flow,
    await requestTokens(flow.tokenEndpoint, grant, await tokenRequestOptions(flow, client)),
    scope,
  );
}

async function ownGrant(
  { provider, issuer, resource = '', fetchFn = (url, init) => fetch(url, init) }: GrantTarget,
  scope: string | undefined,
): Promise<URLSearchParams> {
  const context = { authorizationServerUrl: issuer, resourceUrl: resource, scope, fetchFn };
  const grant = await provider.prepareTokenRequest?.(scope, context);
  if (grant) return grant;
  if (provider.clientMetadata.grant_types?.includes('client_credentials')) {
    return new URLSearchParams({ grant_type: 'client_credentials', ...(scope && { scope }) });
  }
  throw new OAuthClientFlowError('The provider needs a redirectUrl for a login, or else prepareTokenRequest()');
}

type GrantTarget = Pick<Flow, 'provider' | 'issuer' | 'resource' | 'fetchFn'>;

/** Makes one token request for a provider: with the code of a login, or with its own grant. Saves nothing. */
export async function fetchToken(
  provider: OAuthClientProvider,
  authorizationServerUrl: string | URL,
  options: {
    metadata?: AuthorizationServerMetadata;
    resource?: string | URL;
    authorizationCode?: string;
    iss?: string;
    scope?: string;
    fetchFn?: FetchLike;
  } = {},
): Promise<OAuthTokens> {
  const { metadata, authorizationCode: code, fetchFn } = options;
  const issuer = metadata?.issuer ?? String(authorizationServerUrl);
  const target = { provider, issuer, metadata, resource: options.resource?.toString(), fetchFn };
  const client = await loadClient(target, false);
  if (code) assertCallbackIssuer(options.iss, metadata);
  const grant = code
    ? prepareAuthorizationCodeRequest(code, await provider.codeVerifier(), provider.redirectUrl ?? '')
    : await ownGrant(target, options.scope ?? provider.clientMetadata.scope);
  return requestTokens(tokenEndpointOf(issuer, metadata), grant, await tokenRequestOptions(target, client));
}
