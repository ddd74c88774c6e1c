import type { AuthorizationServerMetadata, OAuthClientInformationMixed, OAuthTokens } from '../../../protocol/types.js';
import { IssuerMismatchError, OAuthClientFlowError } from '../errors.js';
import type { OAuthTuning } from '../provider.js';
import { splitScope } from './scopes.js';
import { addParams, requestTokens, type TokenRequestOptions, tokenEndpointOf } from './token-endpoint.js';
import { assertSecureUrl } from './url-guard.js';

interface LoginTarget extends Pick<OAuthTuning, 'nonConforming'> {
  metadata?: AuthorizationServerMetadata;
}

export interface StartAuthorizationOptions
  extends LoginTarget,
    Pick<OAuthTuning, 'authorizationParams' | 'skipOfflineAccessConsentPrompt'> {
  clientInformation: OAuthClientInformationMixed;
  redirectUrl: string | URL;
  scope?: string;
  state?: string;
  resource?: string | URL;
}

/** The issuer's login URL. Throws unless the issuer supports the authorization code grant with PKCE. */
export function authorizationEndpointOf(issuer: string | URL, { metadata, nonConforming }: LoginTarget): URL {
  const endpoint = assertSecureUrl(metadata?.authorization_endpoint ?? new URL('/authorize', issuer), 'login URL');
  if (!metadata) return endpoint;
  if (!metadata.authorization_endpoint || metadata.response_types_supported?.includes('code') === false) {
    throw new OAuthClientFlowError(`The issuer ${issuer} offers no login by authorization code`);
  }
  const methods = metadata.code_challenge_methods_supported;
  if (methods ? methods.includes('S256') : nonConforming?.assumePkce) return endpoint;
  throw new OAuthClientFlowError(
    `The issuer ${issuer} does not list S256 in code_challenge_methods_supported, so PKCE cannot be relied on` +
      (methods ? '' : ". If you know that it checks PKCE, set the provider's nonConforming.assumePkce"),
  );
}

/** Makes the URL of a login, and the PKCE verifier to keep until its code comes back. */
export async function startAuthorization(
  authorizationServerUrl: string | URL,
  options: StartAuthorizationOptions,
): Promise<{ authorizationUrl: URL; codeVerifier: string }> {
  const { scope, state, resource } = options;
  const authorizationUrl = authorizationEndpointOf(authorizationServerUrl, options);
  const { generateRandomCodeVerifier, calculatePKCECodeChallenge } = await import('oauth4webapi');
  const codeVerifier = generateRandomCodeVerifier();

  const query = authorizationUrl.searchParams;
  query.set('response_type', 'code');
  query.set('client_id', options.clientInformation.client_id);
  query.set('redirect_uri', String(options.redirectUrl));
  query.set('code_challenge', await calculatePKCECodeChallenge(codeVerifier));
  query.set('code_challenge_method', 'S256');
  if (state) query.set('state', state);
  if (scope) query.set('scope', scope);
  if (resource) query.set('resource', String(resource));
  addParams(query, options.authorizationParams);
  // Add `prompt=consent`, since OpenID providers ignore `offline_access` without it.
  if (splitScope(scope).includes('offline_access') && !options.skipOfflineAccessConsentPrompt) {
    addParams(query, { prompt: 'consent' });
  }
  return { authorizationUrl, codeVerifier };
}

/** Throws unless a callback's `iss` is exactly the expected issuer, or is absent where the issuer never sends one. */
export function assertCallbackIssuer(iss: string | undefined, metadata?: Partial<AuthorizationServerMetadata>): void {
  const mayBeAbsent = iss === undefined && !metadata?.authorization_response_iss_parameter_supported;
  if (!metadata || mayBeAbsent || iss === metadata.issuer) return;
  throw new IssuerMismatchError('authorization_response', metadata.issuer, iss);
}

/** The parameters of an authorization code grant. */
export function prepareAuthorizationCodeRequest(
  code: string,
  verifier: string,
  redirect: string | URL,
): URLSearchParams {
  const grant = { grant_type: 'authorization_code', code, code_verifier: verifier, redirect_uri: String(redirect) };
  return new URLSearchParams(grant);
}

interface CodeGrantOptions extends TokenRequestOptions {
  authorizationCode: string;
  iss?: string;
  codeVerifier: string;
  redirectUri: string | URL;
}

/** Exchanges the code of a login for tokens, once the callback's `iss` has been checked. */
export async function exchangeAuthorization(issuer: string | URL, options: CodeGrantOptions): Promise<OAuthTokens> {
  assertCallbackIssuer(options.iss, options.metadata);
  const grant = prepareAuthorizationCodeRequest(options.authorizationCode, options.codeVerifier, options.redirectUri);
  return requestTokens(tokenEndpointOf(issuer, options.metadata), grant, options);
}
