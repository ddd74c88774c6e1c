// Sends requests to an issuer's token endpoint, with client authentication and DPoP, and parses tokens and errors.
import { oauthTokens } from '../../../core/builders.js';
import { OAuthError, OAuthErrorCode } from '../../../protocol/oauth/oauth.js';
import { basicAuthorization, parseReply, type Reply, readReply, request } from '../../../protocol/oauth/request.js';
import type { FetchLike } from '../../../protocol/transport/transport.js';
import type { AuthorizationServerMetadata, OAuthClientInformationMixed, OAuthTokens } from '../../../protocol/types.js';
import type { DpopSession } from '../dpop.js';
import type { AddClientAuthentication } from '../provider.js';
import { assertSecureUrl } from './url-guard.js';

export const JWT_BEARER_GRANT = 'urn:ietf:params:oauth:grant-type:jwt-bearer';
const BUSY_STATUSES = [408, 429, 502, 503, 504];

export type ClientAuthMethod = 'client_secret_basic' | 'client_secret_post' | 'none';

/** What every token request may carry, whatever its grant. */
export interface TokenRequestOptions {
  metadata?: AuthorizationServerMetadata;
  clientInformation?: OAuthClientInformationMixed;
  resource?: string | URL;
  addClientAuthentication?: AddClientAuthentication;
  dpop?: DpopSession;
  /** Extra form parameters. They never override those of the grant. */
  tokenParams?: Record<string, string>;
  fetchFn?: FetchLike;
}

/** Picks the registered method if the issuer supports it, or else the best one that it does support. */
export function selectClientAuthMethod(
  client: OAuthClientInformationMixed,
  supportedMethods: string[],
): ClientAuthMethod {
  if (!client.client_secret) return 'none';
  const known = ['client_secret_basic', 'client_secret_post', 'none'] as const;
  const usable = known.filter((method) => supportedMethods.length === 0 || supportedMethods.includes(method));
  const registered = 'token_endpoint_auth_method' in client ? client.token_endpoint_auth_method : undefined;
  return usable.find((method) => method === registered) ?? usable[0] ?? 'client_secret_post';
}

function addClientCredentials(headers: Headers, body: URLSearchParams, options: TokenRequestOptions): void {
  const { clientInformation: client, metadata } = options;
  if (!client?.client_id) return;
  const { client_id: id, client_secret: secret = '' } = client;
  const method = selectClientAuthMethod(client, metadata?.token_endpoint_auth_methods_supported ?? []);
  if (method === 'client_secret_basic') headers.set('authorization', basicAuthorization(id, secret));
  else body.set('client_id', id);
  if (method === 'client_secret_post') body.set('client_secret', secret);
}

export function tokenEndpointOf(authorizationServerUrl: string | URL, metadata?: AuthorizationServerMetadata): URL {
  return assertSecureUrl(metadata?.token_endpoint ?? new URL('/token', authorizationServerUrl));
}

/** Sends a token request and returns the response body. An error in the body is thrown, whatever the status. */
export async function postGrant(
  endpoint: URL,
  grant: URLSearchParams | Record<string, string>,
  options: TokenRequestOptions,
): Promise<unknown> {
  const { dpop, resource, addClientAuthentication } = options;
  const send = async (): Promise<Reply> => {
    const headers = new Headers({ 'content-type': 'application/x-www-form-urlencoded' });
    const body = new URLSearchParams(grant);
    if (resource) body.set('resource', String(resource));
    addParams(body, options.tokenParams);
    if (addClientAuthentication) await addClientAuthentication(headers, body, endpoint, options.metadata);
    else addClientCredentials(headers, body, options);
    if (dpop) headers.set('dpop', await dpop.buildProof({ htm: 'POST', htu: endpoint }));
    const reply = await request(endpoint, { method: 'POST', headers, body }, options.fetchFn);
    dpop?.observeNonce(reply, endpoint);
    return reply;
  };

  let reply = await send();
  if (dpop && reply.json?.error === OAuthErrorCode.UseDpopNonce) reply = await send();
  if (reply.ok && reply.json && !reply.json.error) return reply.json;
  // The body of a successful response may hold tokens in another format, so the error does not quote it.
  const error = errorOf(reply.ok ? { ...reply, text: 'it is not JSON' } : reply);
  const busy = BUSY_STATUSES.includes(reply.status) && error.code !== OAuthErrorCode.TooManyRequests;
  throw busy ? new OAuthError(OAuthErrorCode.TemporarilyUnavailable, error.message) : error;
}

/** The OAuth error in a response body, or else a `server_error` with the HTTP status. */
function errorOf({ json, text, status }: Reply): OAuthError {
  const member = (name: string): string | undefined => (typeof json?.[name] === 'string' ? json[name] : undefined);
  const error = member('error');
  if (error) return new OAuthError(error, member('error_description') || error, member('error_uri'));
  const message = `The reply (HTTP ${status}) is not an OAuth response: ${text.slice(0, 200)}`;
  return new OAuthError(OAuthErrorCode.ServerError, message);
}

/** Reads an OAuth error response. Anything else becomes a `server_error` that quotes it. */
export async function parseErrorResponse(input: Response | string): Promise<OAuthError> {
  return errorOf(await readReply(typeof input === 'string' ? new Response(input, { status: 400 }) : input));
}

export function addParams(params: URLSearchParams, more: Record<string, string> = {}): void {
  for (const [name, value] of Object.entries(more)) if (!params.has(name)) params.set(name, value);
}

export async function requestTokens(...request: Parameters<typeof postGrant>): Promise<OAuthTokens> {
  return parseReply(oauthTokens, await postGrant(...request), "The issuer's token response");
}

/** Exchanges a refresh token for new tokens. The old one is kept in the result unless the issuer replaces it. */
export async function refreshAuthorization(
  authorizationServerUrl: string | URL,
  options: TokenRequestOptions & { refreshToken: string; scope?: string },
): Promise<OAuthTokens> {
  const kept = { refresh_token: options.refreshToken, ...(options.scope && { scope: options.scope }) };
  const endpoint = tokenEndpointOf(authorizationServerUrl, options.metadata);
  const tokens = await requestTokens(endpoint, { grant_type: 'refresh_token', ...kept }, options);
  return { ...kept, ...tokens, refresh_token: tokens.refresh_token || options.refreshToken };
}
