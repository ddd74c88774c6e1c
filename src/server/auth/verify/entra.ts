// How the tokens of Microsoft Entra ID and Azure AD B2C name their issuer and their scopes.

import { isSameIssuer, TENANT_PLACEHOLDER } from '../../../protocol/oauth/oauth.js';
import { withoutTrailingSlash } from '../../../util/address.js';

export const GUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;
const V2_ISSUER = /^(https?:\/\/[^/]+)\/([^/]+)\/v2\.0\/?$/;

/** The issuer that a v1.0 token names. */
export function v1Issuer(tenant: string): string {
  return `https://sts.windows.net/${tenant}/`;
}

/** The tenant in a v2.0 issuer: its id, or a word such as `organizations`. */
export function tenantOf(issuer: string): string | undefined {
  return V2_ISSUER.exec(issuer)?.[2];
}

/**
 * The tenant that a token comes from, if it is the issuer's own or one of `tenants`, and its v2.0 issuer. That stands
 * for both versions, so a user stays the same principal when the API changes its token version.
 */
export function findTenant(
  { iss, tid }: Record<string, unknown>,
  issuer: string,
  tenants?: readonly string[],
): { issuer: string; isV1: boolean } | undefined {
  const [, origin, own = ''] = V2_ISSUER.exec(issuer) ?? [];
  if (!origin) return undefined;
  for (const tenant of (tenants ?? [own]).map((each) => each.toLowerCase())) {
    if (tid !== undefined && tid !== tenant) continue;
    const v2 = tenants ? `${origin}/${tenant}/v2.0` : issuer;
    const isV1 = isSameIssuer(String(iss), v1Issuer(tenant));
    if (isV1 || isSameIssuer(String(iss), v2)) return { issuer: v2, isV1 };
  }
  return undefined;
}

/** Entra's key set is shared by all tenants, and a key may be restricted to one of them by its `issuer`. */
export function keyMaySignFor(key: object, issuer: string): boolean {
  const [restrictedTo, tenant] = ['issuer' in key && tenantOf(String(key.issuer)), tenantOf(issuer)];
  return !restrictedTo || !tenant || restrictedTo === TENANT_PLACEHOLDER || restrictedTo === tenant;
}

export function isMicrosoftToken({ ver }: Record<string, unknown>, issuer: string): boolean {
  return ver === '1.0' || ver === '2.0' || tenantOf(issuer) !== undefined;
}

/**
 * Clients ask for `<Application ID URI>/read`, and the token says `read`. This gives both names. The URI is an audience,
 * or is read from the scopes in the options, or else is the default one for the token's audience.
 */
export function withFullScopes(
  scopes: string[],
  aud: unknown,
  { audiences: [resource = '', ...audiences], scopes: listed }: Record<'audiences' | 'scopes', readonly string[]>,
): string[] {
  const defaultUri = GUID.test(String(aud)) ? `api://${aud}` : String(aud);
  const given = audiences.filter((audience) => URL.canParse(audience)).map(withoutTrailingSlash);
  const inScopes = listed
    .flatMap((scope) => /^(.+:\/\/.+)\/[^/]+$/.exec(scope)?.[1] ?? [])
    .filter((uri) => given.length === 0 || uri === defaultUri || uri === withoutTrailingSlash(resource));
  const uris = given.length + inScopes.length > 0 ? [...given, ...inScopes] : [withoutTrailingSlash(defaultUri)];
  return [...new Set([...scopes, ...uris.flatMap((uri) => scopes.map((scope) => `${uri}/${scope}`))])];
}
