// Validates the claims of a JWT or an introspection response, and turns them into an `AuthInfo`.
import type { AuthInfo } from '../../../protocol/auth-info.js';
import { isSameIssuer } from '../../../protocol/oauth/oauth.js';
import { checkAudience, checkExpiry, invalidToken } from '../token.js';
import { apiName, findTenant, isMicrosoftToken } from './entra.js';

/** The payload of a JWT, or the answer to an introspection. */
export type Claims = Record<string, unknown>;

export interface Expected {
  issuer: string;
  resource: string;
  /** Parsed once for all tokens. No handler gets this object. */
  resourceUrl: URL;
  resourceMetadataUrl: string;
  /** The accepted audiences: the resource, followed by the `audience` option. */
  audiences: readonly string[];
  tenants: readonly string[] | undefined;
}

/** How far another party's clock may be ahead of ours. */
export const CLOCK_SKEW_SECONDS = 60;

/** Matches the token-type claim of anything but an access token, such as an ID or refresh token. */
const OTHER_KIND = /^(?:id|refresh|offline|logout)(?:[ _-]?token)?$/i;

/** Validates the claims and returns the caller. The audience is required; the other checks skip absent claims. */
export function readClaims(token: string, claims: Claims, expected: Expected): AuthInfo {
  const { resourceUrl, resourceMetadataUrl, audiences } = expected;
  const { exp, nbf } = claims;
  const issuer = issuerOf(claims, expected);
  checkAudience(audienceOf(claims, expected), audiences);
  if (exp !== undefined) checkExpiry(exp);
  if (nbf !== undefined && !(Number(nbf) <= Date.now() / 1000 + CLOCK_SKEW_SECONDS)) {
    throw invalidToken('The token is not valid yet');
  }
  const kinds = [claims.typ, claims.token_use, claims.token_type];
  if (kinds.some((kind) => OTHER_KIND.test(String(kind)))) throw notAnAccessToken();

  const subject = firstName(claims.sub, claims.username);
  const clientId = firstName(claims.client_id, claims.azp, claims.cid, claims.appid);
  // All such tokens would be one principal, and share their sessions.
  if (!subject && !clientId) throw invalidToken('The token names neither a user nor a client');
  return {
    token,
    clientId: clientId ?? '',
    scopes: scopesOf(claims, expected),
    issuer,
    subject,
    expiresAt: exp as number | undefined,
    resource: resourceUrl,
    resourceMetadataUrl,
    extra: deepFreeze(claims),
  };
}

function issuerOf(claims: Claims, { issuer, tenants }: Expected): string {
  if (!tenants && (claims.iss === undefined || isSameIssuer(String(claims.iss), issuer))) return issuer;
  const tenant = findTenant(claims, issuer, tenants);
  if (tenant) return tenant.issuer;
  throw invalidToken(`The token is not from ${tenants ? 'a tenant that this server accepts' : issuer}`);
}

function audienceOf(claims: Claims, { issuer, audiences }: Expected): unknown {
  const { aud } = claims;
  if (typeof aud === 'string' && isMicrosoftToken(claims, issuer)) {
    return audiences.find((audience) => apiName(audience) === apiName(aud)) ?? aud;
  }
  // Cognito's access tokens name only their app client, unless the client asked for a resource.
  return aud ?? (claims.token_use === 'access' ? claims.client_id : undefined);
}

function scopesOf(claims: Claims, expected: Expected): string[] {
  const granted = claims.scope ?? claims.scp;
  if (!isMicrosoftToken(claims, expected.issuer)) return parseScopes(granted);
  // An app-only token has its permissions in `roles`. A user's token uses its scopes, which the user consented to.
  return parseScopes(granted ?? claims.roles);
}

export function notAnAccessToken(): Error {
  return invalidToken('The token is not an access token');
}

function firstName(...values: unknown[]): string | undefined {
  return values.find((value) => (typeof value === 'string' && value !== '') || Number.isSafeInteger(value))?.toString();
}

function parseScopes(scopes: unknown): string[] {
  const words: unknown[] = typeof scopes === 'string' ? scopes.split(' ') : Array.isArray(scopes) ? scopes : [];
  return words.filter((word): word is string => typeof word === 'string' && word !== '');
}

function deepFreeze<T>(value: T): T {
  if (typeof value === 'object' && value !== null) Object.values(value).forEach(deepFreeze);
  return Object.freeze(value);
}
