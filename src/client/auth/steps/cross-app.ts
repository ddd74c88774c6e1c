// Cross-app access: trades an ID token for an identity assertion grant (ID-JAG), and that for an access token.
import { idJagTokenExchangeResponse } from '../../../core/builders.js';
import { parseReply } from '../../../protocol/oauth/request.js';
import type { FetchLike } from '../../../protocol/transport/transport.js';
import type { OAuthTokens } from '../../../protocol/types.js';
import { OAuthClientFlowError } from '../errors.js';
import { discoverAuthorizationServerMetadata } from './discovery.js';
import type { ClientAuthMethod, TokenRequestOptions } from './token-endpoint.js';
import { JWT_BEARER_GRANT, postGrant, requestTokens } from './token-endpoint.js';
import { assertSecureUrl } from './url-guard.js';

interface ClientAtEndpoint {
  tokenEndpoint: string | URL;
  clientId: string;
  clientSecret?: string;
  authMethod?: ClientAuthMethod;
  fetchFn?: FetchLike;
}

export interface RequestJwtAuthGrantOptions extends ClientAtEndpoint {
  /** The issuer of the MCP server. */
  audience: string | URL;
  /** The MCP server. */
  resource: string | URL;
  /** From the user's sign-on at the identity provider. */
  idToken: string;
  scope?: string;
}

export interface DiscoverAndRequestJwtAuthGrantOptions extends Omit<RequestJwtAuthGrantOptions, 'tokenEndpoint'> {
  idpUrl: string | URL;
}

export interface JwtAuthGrantResult {
  jwtAuthGrant: string;
  expiresIn?: number;
  scope?: string;
}

function asClient(options: ClientAtEndpoint, usualMethod: ClientAuthMethod): TokenRequestOptions {
  const { clientId, clientSecret, authMethod = usualMethod, fetchFn } = options;
  const client = { client_id: clientId, client_secret: clientSecret, token_endpoint_auth_method: authMethod };
  return { clientInformation: client, fetchFn };
}

/** Exchanges a user's ID token for an ID-JAG at the company's identity provider. */
export async function requestJwtAuthorizationGrant(options: RequestJwtAuthGrantOptions): Promise<JwtAuthGrantResult> {
  const { tokenEndpoint, audience, resource, idToken, scope } = options;
  const grant = {
    grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
    requested_token_type: 'urn:ietf:params:oauth:token-type:id-jag',
    subject_token_type: 'urn:ietf:params:oauth:token-type:id_token',
    subject_token: idToken,
    audience: String(audience),
    ...(scope && { scope }),
  };
  const client = { ...asClient(options, 'client_secret_post'), resource };
  const body = await postGrant(assertSecureUrl(tokenEndpoint), grant, client);
  const reply = parseReply(idJagTokenExchangeResponse, body, "The identity provider's response");
  return { jwtAuthGrant: reply.access_token, expiresIn: reply.expires_in, scope: reply.scope };
}

/** As `requestJwtAuthorizationGrant`, with the token endpoint taken from the identity provider's metadata. */
export async function discoverAndRequestJwtAuthGrant(
  options: DiscoverAndRequestJwtAuthGrantOptions,
): Promise<JwtAuthGrantResult> {
  const metadata = await discoverAuthorizationServerMetadata(options.idpUrl, { fetchFn: options.fetchFn });
  if (!metadata) throw new OAuthClientFlowError(`The identity provider ${options.idpUrl} publishes no metadata`);
  return requestJwtAuthorizationGrant({ ...options, tokenEndpoint: metadata.token_endpoint });
}

/** Exchanges an ID-JAG for tokens at the issuer of the MCP server. */
export async function exchangeJwtAuthGrant(options: ClientAtEndpoint & { jwtAuthGrant: string }): Promise<OAuthTokens> {
  const grant = { grant_type: JWT_BEARER_GRANT, assertion: options.jwtAuthGrant };
  const endpoint = assertSecureUrl(options.tokenEndpoint);
  return requestTokens(endpoint, grant, asClient(options, 'client_secret_basic'));
}
