import type { AuthorizationServerMetadata, OAuthClientInformationMixed, OAuthTokens } from '../../protocol/types.js';
import { IssuerMismatchError, OAuthClientFlowError } from './errors.js';
import { assertSecureUrl } from './guard.js';
import type { OAuthTuning } from './provider.js';
import { splitScope } from './scopes.js';
import { addParams, requestTokens, type TokenRequestOptions, tokenEndpointOf } from './token-endpoint.js';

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

/** Where users log in. Throws if the issuer cannot hold a safe login. */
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
  // OpenID providers ignore offline_access unless the user is asked for consent.
  if (splitScope(scope).includes('offline_access') && !options.skipOfflineAccessConsentPrompt) {
    addParams(query, { prompt: 'consent' });
  }
  return { authorizationUrl, codeVerifier };
}

/** Throws unless a callback's `iss` is exactly the expected issuer, or is absent where the issuer never sends one. */
export function validateAuthorizationResponseIssuer(response: {
  iss: string | undefined;
  expectedIssuer: string | undefined;
  issParameterSupported: boolean;
}): void {
  const { iss, expectedIssuer, issParameterSupported } = response;
  if (expectedIssuer === undefined || iss === expectedIssuer || (iss === undefined && !issParameterSupported)) return;
  throw new IssuerMismatchError('authorization_response', expectedIssuer, iss);
}

export function assertCallbackIssuer(iss: string | undefined, metadata?: Partial<AuthorizationServerMetadata>): void {
  validateAuthorizationResponseIssuer({
    iss,
    expectedIssuer: metadata?.issuer,
    issParameterSupported: metadata?.authorization_response_iss_parameter_supported === true,
  });
}

/** The parameters of an authorization code grant. */
export function prepareAuthorizationCodeRequest(
  authorizationCode: string,
  codeVerifier: string,
  redirectUri: string | URL,
): URLSearchParams {
  return new URLSearchParams({
    grant_type: 'authorization_code',
    code: authorizationCode,
    code_verifier: codeVerifier,
    redirect_uri: String(redirectUri),
  });
}

/** Trades the code of a login for tokens, once the callback's `iss` has been checked. */
export async function exchangeAuthorization(
  authorizationServerUrl: string | URL,
  options: TokenRequestOptions & {
    authorizationCode: string;
    iss?: string;
    codeVerifier: string;
    redirectUri: string | URL;
  },
): Promise<OAuthTokens> {
  assertCallbackIssuer(options.iss, options.metadata);
  const grant = prepareAuthorizationCodeRequest(options.authorizationCode, options.codeVerifier, options.redirectUri);
  return requestTokens(tokenEndpointOf(authorizationServerUrl, options.metadata), grant, options);
}
