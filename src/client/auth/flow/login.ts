// The user's login by authorization code: builds the login URL, checks the callback, and redeems its code for tokens.
import { isSameIssuer, OAuthError } from '../../../protocol/oauth/oauth.js';
import { randomId } from '../../../util/bytes.js';
import { OAuthClientFlowError, UnauthorizedError } from '../errors.js';
import type { OAuthClientProvider, OAuthTuning } from '../provider.js';
import {
  assertCallbackIssuer,
  authorizationEndpointOf,
  prepareAuthorizationCodeRequest,
  startAuthorization,
} from '../steps/authorization-code.js';
import { computeScopeUnion, isScopeRefusal } from '../steps/scopes.js';
import { requestTokens } from '../steps/token-endpoint.js';
import { loadClient, loadTokens, saveClient, saveTokens } from './credentials.js';
import { type Flow, type FlowOptions, openFlow, tokenRequestOptions } from './flow.js';
import { exclusively, type Grant, memoryOf, type PendingLogin } from './memory.js';
import { forgetRefusedClient } from './refresh.js';
import { documentClient, ensureClient, obtainClient } from './registration.js';

/** Runs a whole login if the provider has `beginLogin`. Otherwise it redirects, and `finishLogin` completes it. */
export async function logIn(flow: Flow, scope?: string, signal?: AbortSignal): Promise<'obtained' | 'redirected'> {
  const { provider } = flow;
  // Throws if the issuer offers no safe login, before a client is registered for it.
  authorizationEndpointOf(flow.issuer, loginTarget(flow));
  if (!provider.beginLogin) {
    const client = await exclusively(provider, () => ensureClient(flow, withOfflineAccess(flow, scope)));
    const { url, state, ...login } = await begin({ flow, client, scope }, provider.redirectUrl ?? '');
    memoryOf(provider).logins.set(state, login);
    await provider.saveCodeVerifier(login.codeVerifier, { state });
    await provider.redirectToAuthorization(url);
    return 'redirected';
  }

  const stored = await loadClient(flow);
  const channel = await provider.beginLogin(stored && 'redirect_uris' in stored ? stored.redirect_uris[0] : undefined);
  try {
    // Do not save a new client until it has tokens, since refreshing the current tokens needs the current client.
    const client = await obtainClient(flow, stored, withOfflineAccess(flow, scope), channel.redirectUrl);
    const { url, ...login } = await begin({ flow, client, scope }, channel.redirectUrl);
    const callback = await channel.authorize(url, signal).catch(async (error) => {
      if (client === stored) await dropUnusedClient(flow);
      throw error;
    });
    await redeem(login, callback);
    return 'obtained';
  } finally {
    channel.close();
  }
}

/** Drops the stored client after a login with no callback, since the issuer may have lost its registration. */
function dropUnusedClient(flow: Flow): Promise<void> {
  return exclusively(flow.provider, async () => {
    if (!(await loadTokens(flow))?.refresh_token) await flow.provider.invalidateCredentials?.('client');
  });
}

/** Finishes the login that a callback belongs to. */
export async function finishLogin(
  provider: OAuthClientProvider,
  options: FlowOptions,
  callback: URLSearchParams,
): Promise<void> {
  const { logins } = memoryOf(provider);
  const state = callback.get('state') ?? (await stateOfSavedVerifier(provider));
  const login = state === undefined ? undefined : logins.get(state);
  // The transport that began the login may have been closed since, so its fetch is not used again.
  const resumed = login && { ...login, flow: { ...login.flow, fetchFn: options.fetchFn } };
  await redeem(resumed ?? (await restore(provider, options, state)), callback).catch((error) => {
    if (isScopeRefusal(error)) memoryOf(provider).refusedScope = login?.scope;
    throw error;
  });
  if (state !== undefined) logins.delete(state);
}

async function stateOfSavedVerifier(provider: OAuthClientProvider): Promise<string | undefined> {
  const { logins } = memoryOf(provider);
  const verifier = await provider.codeVerifier();
  return [...logins.keys()].find((state) => logins.get(state)?.codeVerifier === verifier);
}

/** Rebuilds a pending login from the provider's storage, for one that another process began. */
async function restore(provider: OAuthClientProvider, options: FlowOptions, state?: string): Promise<PendingLogin> {
  const flow = await openFlow(provider, options);
  const client = (await loadClient(flow, false)) ?? documentClient(flow);
  const codeVerifier = await provider.codeVerifier(state === undefined ? undefined : { state });
  const { redirectUrl } = provider;
  if (client && codeVerifier && redirectUrl) return { flow, client, codeVerifier, redirectUrl, scope: undefined };
  throw new OAuthClientFlowError(`No login with ${flow.issuer} is pending: the provider has no client or no verifier`);
}

/** Assumes PKCE support for a server without resource metadata: its revision required PKCE, but not announcing it. */
function loginTarget({ provider, metadata, resourceMetadata }: Flow): Pick<Flow, 'metadata'> & OAuthTuning {
  return { metadata, nonConforming: { assumePkce: provider.nonConforming?.assumePkce || !resourceMetadata } };
}

/** Adds `offline_access` if supported, but not to an empty scope, where it would replace the issuer's defaults. */
function withOfflineAccess({ provider, metadata }: Flow, scope: string | undefined): string | undefined {
  const wanted = provider.clientMetadata.grant_types?.includes('refresh_token');
  const offered = metadata?.scopes_supported?.includes('offline_access');
  return scope && wanted && offered ? computeScopeUnion(scope, 'offline_access') : scope;
}

async function begin(grant: Grant, redirectUrl: string | URL): Promise<PendingLogin & { url: URL; state: string }> {
  const { flow, client, scope } = grant;
  const { provider } = flow;
  const state = (await provider.state?.()) || randomId();
  const { authorizationUrl, codeVerifier } = await startAuthorization(flow.issuer, {
    ...loginTarget(flow),
    clientInformation: client,
    redirectUrl,
    state,
    scope: withOfflineAccess(flow, scope),
    resource: provider.nonConforming?.omitResource ? undefined : flow.resource,
    authorizationParams: provider.authorizationParams,
    skipOfflineAccessConsentPrompt: provider.skipOfflineAccessConsentPrompt,
  });
  return { ...grant, redirectUrl, codeVerifier, url: authorizationUrl, state };
}

async function redeem(login: PendingLogin, callback: URLSearchParams): Promise<void> {
  const { flow, client, codeVerifier, redirectUrl, scope } = login;
  const { provider } = flow;
  const code = codeOf(callback, flow);
  const grant =
    (await provider.prepareTokenRequest?.(scope)) ?? prepareAuthorizationCodeRequest(code, codeVerifier, redirectUrl);
  const options = await tokenRequestOptions(flow, client);
  const tokens = await requestTokens(flow.tokenEndpoint, grant, options).catch(async (error) => {
    await forgetRefusedClient(flow, error);
    throw error;
  });
  await exclusively(provider, async () => {
    const stored = await loadClient(flow, true);
    const isStored = stored?.client_id === client.client_id && stored.client_secret === client.client_secret;
    if (!isStored) await saveClient(flow, client);
    await saveTokens(login, tokens);
  });
}

/** Reads the code of a callback. The issuer is checked first, since even an error message may be forged. */
function codeOf(callback: URLSearchParams, { metadata, issuer }: Flow): string {
  const iss = callback.get('iss') ?? undefined;
  // Without metadata the issuer's exact URL is unknown, so accept it with or without a trailing slash.
  assertCallbackIssuer(iss, metadata ?? { issuer: iss && isSameIssuer(iss, issuer) ? iss : issuer });
  const error = callback.get('error');
  const description = callback.get('error_description');
  if (error) throw new OAuthError(error, description || error, callback.get('error_uri') ?? undefined);
  const code = callback.get('code');
  if (!code) throw new UnauthorizedError("The login's callback has no code");
  return code;
}

export function callbackOf(code: string, iss: string | undefined, state?: string): URLSearchParams {
  return new URLSearchParams({ code, ...(iss !== undefined && { iss }), ...(state !== undefined && { state }) });
}
