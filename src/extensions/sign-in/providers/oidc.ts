import { isSameIssuer } from '../../../protocol/oauth/oauth.js';
import { request, secureUrl } from '../../../protocol/oauth/request.js';
import { withoutTrailingSlash } from '../../../util/address.js';
import {
  checkApp,
  type ProviderApp,
  type ProviderEndpoints,
  type SignInProvider,
  type SignInUser,
} from './provider.js';

const METADATA_MAX_AGE_MS = 60 * 60_000;
const CLOCK_SKEW_SECONDS = 60;
/** The ID token of a refresh may leave these out, as Google's does. They only describe the user, so the known ones stay. */
const PROFILE_CLAIMS = ['name', 'given_name', 'family_name', 'picture', 'locale'];

export interface OidcOptions extends ProviderApp, Partial<Pick<SignInProvider, 'name' | 'parameters'>> {
  issuer: string | URL;
}

type Claims = Record<string, unknown>;
type Metadata = ProviderEndpoints & { issuer: string; userinfoEndpoint?: URL };

/** Overrides for a provider that departs from OpenID Connect. */
interface Dialect {
  /** Its metadata may name an issuer other than the address that it was found at. */
  hasAliases?: boolean;
  /** The values of `iss` that an ID token may have. */
  issuers?(issuer: string, claims: Claims): string[];
  user?(claims: Claims): Partial<SignInUser>;
}

/**
 * Any OpenID Connect provider, found by its issuer.
 *
 * @example
 * oidc({ issuer: 'https://login.example.com', clientId, clientSecret, scopes: ['offline_access'] });
 */
export function oidc(options: OidcOptions): SignInProvider {
  checkApp(options, 'oidc');
  return openIdProvider(options, {});
}

/**
 * Signs users in with Google. `organization` is the domain of a Workspace account.
 *
 * @example
 * signIn({ resource, secret, provider: google({ clientId, clientSecret }), allow: (user) => user.organization === 'example.com' });
 */
export function google(options: ProviderApp): SignInProvider {
  checkApp(options, 'google');
  // Google gives a refresh token only for offline access, and only when it has shown its consent page.
  const parameters = { access_type: 'offline', prompt: 'consent' };
  return openIdProvider(
    { ...options, name: 'Google', issuer: 'https://accounts.google.com', parameters },
    { issuers: (issuer) => [issuer, 'accounts.google.com'], user: ({ hd }) => ({ organization: text(hd) }) },
  );
}

export interface EntraOptions extends ProviderApp {
  /** The directory's id or domain, or `'organizations'` or `'common'` for an app that serves several. */
  tenant: string;
  /** For a national cloud. `https://login.microsoftonline.com` by default. */
  authority?: string | URL;
}

/**
 * Signs users in with Microsoft Entra ID. `subject` is `<tenant id>:<object id>`, and `organization` the tenant id.
 *
 * @example
 * signIn({ resource, secret, provider: entra({ tenant, clientId, clientSecret }), allow: (user) => user.organization === tenant });
 */
export function entra(options: EntraOptions): SignInProvider {
  checkApp(options, 'entra');
  const { tenant, authority = 'https://login.microsoftonline.com', scopes = [] } = options;
  if (!/^[\w.-]+$/.test(tenant ?? '')) throw new TypeError("entra needs a tenant: the directory's id or domain");
  const issuer = new URL(`/${tenant}/v2.0`, secureUrl(authority, 'authority'));
  return openIdProvider(
    { ...options, name: 'Microsoft', issuer, scopes: ['offline_access', ...scopes] },
    {
      hasAliases: true,
      issuers: (template, { tid }) => [template.replace('{tenantid}', () => String(tid))],
      user: ({ tid, oid }) => ({ subject: tid && oid ? `${tid}:${oid}` : '', organization: text(tid) }),
    },
  );
}

function openIdProvider(options: OidcOptions, dialect: Dialect): SignInProvider {
  const { host } = secureUrl(options.issuer, 'issuer');
  let cached: { metadata: Metadata; at: number } | undefined;

  async function endpoints(): Promise<Metadata> {
    if (!cached || Date.now() - cached.at > METADATA_MAX_AGE_MS) {
      cached = { metadata: await discover(options, dialect), at: Date.now() };
    }
    return cached.metadata;
  }

  return {
    ...options,
    name: options.name ?? host,
    scopes: [...new Set(['openid', 'email', 'profile', ...(options.scopes ?? [])])],
    endpoints,
    async user({ idToken, accessToken }, { nonce, known }) {
      // A refresh need not bring an ID token.
      if (!idToken && known) return known;
      if (!idToken) throw new Error(`${host} gave no ID token`);
      const { issuer, userinfoEndpoint } = await endpoints();
      // Its signature is not checked: it came straight from the token endpoint (OpenID Connect Core, 3.1.3.7).
      let claims: Claims = (await import('jose')).decodeJwt(idToken);
      const checks = {
        iss: (dialect.issuers?.(issuer, claims) ?? [issuer]).includes(String(claims.iss)),
        aud: [claims.aud].flat().includes(options.clientId),
        exp: known || Number(claims.exp) > Date.now() / 1000 - CLOCK_SKEW_SECONDS,
        nonce: known || claims.nonce === nonce,
      };
      const [wrong] = Object.entries(checks).find(([, holds]) => !holds) ?? [];
      if (wrong) throw new Error(`The ID token of ${host} has the wrong "${wrong}"`);
      // A provider that follows the standard closely gives the profile only at its UserInfo endpoint.
      if (!dialect.user && claims.email === undefined && userinfoEndpoint) {
        const headers = { authorization: `Bearer ${accessToken}` };
        const { json, status } = await request(userinfoEndpoint, { headers }, options.fetch);
        if (status >= 500 || status === 429) throw new Error(`${userinfoEndpoint} answered HTTP ${status}`);
        if (json?.sub === claims.sub) claims = { ...json, ...claims };
      }
      for (const claim of PROFILE_CLAIMS) if (known?.claims?.[claim]) claims[claim] ??= known.claims[claim];
      const { sub, preferred_username: username, name, email, email_verified: verified } = claims;
      const user = {
        username: text(username),
        name: text(name),
        email: String(verified) === 'true' ? text(email) : undefined,
      };
      return { subject: text(sub) ?? '', ...user, claims, ...dialect.user?.(claims) };
    },
  };
}

async function discover({ issuer, fetch }: OidcOptions, { hasAliases }: Dialect): Promise<Metadata> {
  const url = new URL(`${withoutTrailingSlash(String(issuer))}/.well-known/openid-configuration`);
  const { ok, status, json } = await request(url, {}, fetch);
  if (!ok || typeof json?.issuer !== 'string') throw new Error(`${url} answered HTTP ${status}, with no metadata`);
  if (!hasAliases && !isSameIssuer(json.issuer, String(issuer)))
    throw new Error(`${url} names another issuer, ${json.issuer}`);
  const endpoint = (name: string): URL => secureUrl(json[name], `The ${name} of ${url}`);
  const methods: unknown[] = [json.token_endpoint_auth_methods_supported].flat();
  return {
    issuer: json.issuer,
    authorizationEndpoint: endpoint('authorization_endpoint'),
    tokenEndpoint: endpoint('token_endpoint'),
    userinfoEndpoint: json.userinfo_endpoint ? endpoint('userinfo_endpoint') : undefined,
    clientAuthentication: methods.includes('client_secret_post') ? 'client_secret_post' : 'client_secret_basic',
  };
}

function text(value: unknown): string | undefined {
  return typeof value === 'string' ? value : undefined;
}
