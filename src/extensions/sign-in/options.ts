import type { Backend } from '../../backend/backend.js';
import { secureUrl } from '../../protocol/oauth/request.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { SignInProvider, SignInUser } from './providers/provider.js';

const MIN_SECRET_LENGTH = 32;

export const PATHS = {
  metadata: '/.well-known/oauth-authorization-server',
  openIdMetadata: '/.well-known/openid-configuration',
  authorization: '/oauth/authorize',
  resume: '/oauth/authorize/',
  consent: '/oauth/consent/',
  callback: '/oauth/callback',
  token: '/oauth/token',
  registration: '/oauth/register',
  revocation: '/oauth/revoke',
  jwks: '/oauth/jwks',
} as const;

/** How long things last, in seconds. */
export const LIFETIMES = {
  accessToken: 60 * 60,
  code: 60,
  pendingLogin: 10 * 60,
  clientAssertion: 24 * 60 * 60,
  /** How long a login lasts after its provider token has expired and cannot be renewed. */
  uncheckedLogin: 24 * 60 * 60,
  idleLogin: 30 * 24 * 60 * 60,
  login: 365 * 24 * 60 * 60,
} as const;

/** What `allow` is told besides the user. */
export interface SignInRequest {
  /** The scopes of this server that the client asked for. */
  scopes: string[];
  clientId: string;
  /** The user's token for the provider's API. Undefined at a refresh, if it has expired and cannot be renewed. */
  providerToken: string | undefined;
}

export interface SignInOptions {
  /** This server's public URL. Register `<its origin>/oauth/callback` with the provider. */
  resource: string | URL;
  /** At least 32 random characters, the same on every instance. It signs tokens and encrypts what is stored. */
  secret: string;
  provider: SignInProvider;
  /**
   * Decides who gets in, at the sign-in and at each refresh. `true` grants those of `scopesSupported` that the client
   * asked for, and no other scope. An array grants exactly those in it.
   */
  allow(user: SignInUser, request: SignInRequest): MaybePromise<boolean | readonly string[] | undefined>;
  /** What the consent page calls this server. By default, the host of `resource`. */
  name?: string;
  /** The scopes that `allow` grants with `true`. Clients ask for these, and for those that items require. */
  scopesSupported?: readonly string[];
  /** How long an access token lasts, and so how often `allow` runs. An hour by default. */
  accessTokenSeconds?: number;
  /** Where logins are kept. By default, in the server's `backend`. A task worker that calls `providerToken` needs it. */
  backend?: Backend;
}

export function checkOptions({
  resource,
  secret,
  provider,
  allow,
  scopesSupported = [],
  accessTokenSeconds = 1,
}: SignInOptions): void {
  const need = (holds: unknown, what: string): void => {
    if (!holds) throw new TypeError(`signIn needs ${what}`);
  };
  need(!secureUrl(resource, 'The resource of signIn').hash, 'a resource without a fragment');
  need(
    typeof secret === 'string' && secret.length >= MIN_SECRET_LENGTH,
    `a secret of at least ${MIN_SECRET_LENGTH} characters. Make one with: openssl rand -base64 32`,
  );
  need(typeof provider?.endpoints === 'function', 'a provider, such as github({ clientId, clientSecret })');
  need(typeof allow === 'function', 'allow, a function that says which users get in. To admit all, write () => true');
  need(isScopeList(scopesSupported), 'an array of single scopes as scopesSupported');
  need(
    Number.isSafeInteger(accessTokenSeconds) && accessTokenSeconds > 0,
    'a whole number above 0 as accessTokenSeconds',
  );
}

export function isScopeList(list: unknown): list is string[] {
  return Array.isArray(list) && list.every((scope) => typeof scope === 'string' && /^[!#-[\]-~]+$/.test(scope));
}

/** The words of a `scope` parameter. */
export function scopeList(scope: unknown): string[] {
  return typeof scope === 'string' ? scope.split(' ').filter(Boolean) : [];
}

/** Scopes that steer the protocol, and grant nothing at the server. */
export const PROTOCOL_SCOPES: readonly string[] = ['openid', 'offline_access'];

export function serverScopes(scope: unknown): string[] {
  return scopeList(scope).filter((each) => !PROTOCOL_SCOPES.includes(each));
}
