// How the tokens of Microsoft Entra ID and Azure AD B2C name their issuer and their scopes.

import { isSameIssuer, MULTI_TENANT_PATH, TENANT_PLACEHOLDER } from '../../../protocol/oauth/oauth.js';
import { withoutTrailingSlash } from '../../../util/address.js';

export const GUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;
const V2_ISSUER = /^(https?:\/\/[^/]+)\/([^/]+)\/v2\.0\/?$/;
const MICROSOFT_ISSUER =
  /^https:\/\/(?:[^/]+\.)?(?:microsoftonline\.(?:com|us|cn)|(?:ciam|b2c)login\.com|(?:sts|login)\.windows\.net)\//i;
/** The domains of Microsoft's own APIs, such as Graph. */
const MICROSOFT_API = /^https:\/\/[^/]+\.(?:microsoft|azure|office|windows|sharepoint|dynamics)\.(?:com|net)(?:\/|$)/i;

/** Writes the tenant id in an issuer as Microsoft's tokens and metadata do: in lower case. */
export function withLowerCaseTenant<T extends { issuer?: string }>(options: T): T {
  const given = String(options.issuer);
  if (!MICROSOFT_ISSUER.test(given) && !given.includes('/v2.0')) return options;
  const issuer = given.replace(/[^/.]+/g, (part) => (GUID.test(part) ? part.toLowerCase() : part));
  return issuer === given ? options : { ...options, issuer };
}

/** Whether an issuer of Microsoft names its tenant in a way that no token does, such as by a domain. */
export function lacksTenantId(issuer: string): boolean {
  const hasId = issuer.split('/').some((part) => GUID.test(part));
  return MICROSOFT_ISSUER.test(issuer) && !hasId && !MULTI_TENANT_PATH.test(issuer);
}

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

/** One spelling of an API's name. A v1.0 token has its Application ID URI with or without a trailing slash. */
export function apiName(audience: string): string {
  return GUID.test(audience) ? audience.toLowerCase() : withoutTrailingSlash(audience);
}

export function isMicrosoftToken({ ver }: Record<string, unknown>, issuer: string): boolean {
  return ver === '1.0' || ver === '2.0' || tenantOf(issuer) !== undefined;
}

/**
 * The Application ID URIs of the API that a token is for. Clients ask for `<URI>/read`, and the token says `read`.
 * If no audience is such a URI, it is read from the first of `scopeLists` that has full scopes, unless those name
 * several APIs: a short scope must not count for another API.
 */
export function applicationUris(
  { aud, tid }: Record<string, unknown>,
  [resource = '', ...audiences]: readonly string[],
  scopeLists: readonly (readonly string[])[],
  onambiguous: (uris: string[]) => void,
): string[] {
  const own = [GUID.test(String(aud)) ? `api://${aud}` : String(aud), resource].map(withoutTrailingSlash);
  const isForeign = (uri: string): boolean => {
    const id = uri.slice(uri.lastIndexOf('/') + 1).toLowerCase();
    return MICROSOFT_API.test(uri) || (uri.startsWith('api:') && GUID.test(id) && id !== aud && id !== tid);
  };
  const named = scopeLists.map((scopes) => scopes.flatMap((scope) => /^(.+:\/\/.+)\/[^/]+$/.exec(scope)?.[1] ?? []));
  const uris = audiences.filter((audience) => URL.canParse(audience)).map(withoutTrailingSlash);
  if (uris.length === 0 && !URL.canParse(String(aud))) {
    const lists = named.map((list) => [...new Set(list)].filter((uri) => !isForeign(uri)));
    const candidates = lists.find((list) => list.length > 0) ?? [];
    if (candidates.length === 1) uris.push(...candidates);
    else if (candidates.length > 1 && !candidates.some((uri) => own.includes(uri))) onambiguous(candidates);
  }
  uris.push(...own.filter((uri) => named.some((list) => list.includes(uri))));
  return uris.length > 0 ? uris : own;
}
