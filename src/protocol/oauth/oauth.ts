// OAuth definitions that the client and the server share: error codes, resource URLs and issuer comparison.
import { withoutTrailingSlash } from '../../util/address.js';
import { BrandedError } from '../errors.js';
import type { OAuthErrorResponse } from '../types.js';

/** The `error` values of OAuth and its extensions. */
export const OAuthErrorCode = {
  InvalidRequest: 'invalid_request',
  InvalidClient: 'invalid_client',
  InvalidGrant: 'invalid_grant',
  UnauthorizedClient: 'unauthorized_client',
  UnsupportedGrantType: 'unsupported_grant_type',
  InvalidScope: 'invalid_scope',
  AccessDenied: 'access_denied',
  ServerError: 'server_error',
  TemporarilyUnavailable: 'temporarily_unavailable',
  UnsupportedResponseType: 'unsupported_response_type',
  UnsupportedTokenType: 'unsupported_token_type',
  InvalidToken: 'invalid_token',
  MethodNotAllowed: 'method_not_allowed',
  TooManyRequests: 'too_many_requests',
  InvalidClientMetadata: 'invalid_client_metadata',
  InvalidRedirectUri: 'invalid_redirect_uri',
  InsufficientScope: 'insufficient_scope',
  InvalidTarget: 'invalid_target',
  InvalidDpopProof: 'invalid_dpop_proof',
  UseDpopNonce: 'use_dpop_nonce',
} as const;
export type OAuthErrorCode = (typeof OAuthErrorCode)[keyof typeof OAuthErrorCode];

/** An OAuth error response, as an exception. */
export class OAuthError extends BrandedError {
  static override readonly brand: string = 'OAuthError';
  readonly code: OAuthErrorCode | string;
  readonly errorUri: string | undefined;

  constructor(code: OAuthErrorCode | string, message: string, errorUri?: string) {
    super(message);
    this.code = code;
    this.errorUri = errorUri;
  }

  static fromResponse(response: OAuthErrorResponse): OAuthError {
    return new OAuthError(response.error, response.error_description ?? response.error, response.error_uri);
  }

  toResponseObject(): OAuthErrorResponse {
    return { error: this.code, error_description: this.message, ...(this.errorUri && { error_uri: this.errorUri }) };
  }
}

/** The algorithms that may sign a DPoP proof. */
export const DPOP_SUPPORTED_ALGS = [
  'ES256',
  'ES384',
  'ES512',
  'RS256',
  'RS384',
  'RS512',
  'PS256',
  'PS384',
  'PS512',
  'EdDSA',
] as const;

/** A server's URL as a resource indicator, which has no fragment. */
export function resourceUrlFromServerUrl(url: URL | string): URL {
  const resource = new URL(url);
  resource.hash = '';
  return resource;
}

/** Whether the requested resource is the configured one, or lies under its path on the same origin. */
export function checkResourceAllowed(resources: {
  requestedResource: URL | string;
  configuredResource: URL | string;
}): boolean {
  const asFolder = (resource: URL | string): string => {
    const { protocol, host, pathname } = new URL(resource);
    return `${protocol}//${host}${withoutTrailingSlash(pathname)}/`;
  };
  return asFolder(resources.requestedResource).startsWith(asFolder(resources.configuredResource));
}

/** The places where an issuer may publish its metadata, in the order to try them. */
export function buildDiscoveryUrls(issuer: string | URL): { url: URL; type: 'oauth' | 'oidc' }[] {
  const { origin, pathname } = new URL(issuer);
  const path = withoutTrailingSlash(pathname);
  const places: ReturnType<typeof buildDiscoveryUrls> = [
    { url: new URL(`${origin}/.well-known/oauth-authorization-server${path}`), type: 'oauth' },
    { url: new URL(`${origin}/.well-known/openid-configuration${path}`), type: 'oidc' },
  ];
  if (path) places.push({ url: new URL(`${origin}${path}/.well-known/openid-configuration`), type: 'oidc' });
  return places;
}

/** Compares issuer URLs, ignoring a trailing slash: both forms have the same metadata URLs. */
export function isSameIssuer(one: string, other: string): boolean {
  return withoutTrailingSlash(one) === withoutTrailingSlash(other);
}

/** Stands for the tenant in the metadata and keys that Microsoft Entra ID shares among all tenants. */
export const TENANT_PLACEHOLDER = '{tenantid}';
export const MULTI_TENANT_PATH = /(?<=^https?:\/\/[^/]+\/)(?:common|organizations)(?=\/v2\.0\/?$)/;

/** Whether metadata that names the issuer `named` belongs to the one that was asked. */
export function isMetadataOf(asked: string, named: string): boolean {
  return isSameIssuer(named, asked) || isSameIssuer(named, asked.replace(MULTI_TENANT_PATH, TENANT_PLACEHOLDER));
}
