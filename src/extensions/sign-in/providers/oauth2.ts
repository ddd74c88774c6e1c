import { OAuthError } from '../../../protocol/oauth/oauth.js';
import { request, secureUrl } from '../../../protocol/oauth/request.js';
import { withoutTrailingSlash } from '../../../util/address.js';
import type { MaybePromise } from '../../../util/maybe-promise.js';
import {
  checkApp,
  type ProviderApp,
  type ProviderEndpoints,
  type ProviderTokens,
  type SignInProvider,
  type SignInUser,
} from './provider.js';

export interface OAuth2Options
  extends ProviderApp,
    ProviderEndpoints,
    Partial<Pick<SignInProvider, 'name' | 'parameters'>> {
  /** Finds out whose tokens these are. It runs at a sign-in and at each refresh. */
  user(tokens: ProviderTokens): MaybePromise<SignInUser>;
}

/**
 * Any provider that has the OAuth 2 authorization code flow.
 *
 * @example
 * oauth2({
 *   authorizationEndpoint, tokenEndpoint, clientId, clientSecret,
 *   user: async ({ accessToken }) => ({ subject: (await profileOf(accessToken)).id }),
 * });
 */
export function oauth2(options: OAuth2Options): SignInProvider {
  checkApp(options, 'oauth2');
  const { host } = secureUrl(options.authorizationEndpoint, 'authorizationEndpoint');
  secureUrl(options.tokenEndpoint, 'tokenEndpoint');
  if (typeof options.user !== 'function') throw new TypeError('oauth2 needs a user function, which gives { subject }');
  return { ...options, name: options.name ?? host, endpoints: () => options };
}

export interface GitHubOptions extends ProviderApp {
  /** The address of a GitHub Enterprise Server, or of an enterprise on `ghe.com`. */
  baseUrl?: string | URL;
}

/**
 * Signs users in with a GitHub OAuth app or GitHub App. `subject` is the account's numeric id, and `username` its login.
 *
 * @example
 * github({ clientId, clientSecret, scopes: ['read:org'] });
 */
export function github(options: GitHubOptions): SignInProvider {
  checkApp(options, 'github');
  const site = withoutTrailingSlash(secureUrl(options.baseUrl ?? 'https://github.com', 'baseUrl').href);
  const isHosted = /^https:\/\/(?:github|[^./]+\.ghe)\.com$/.test(site);
  const profile = new URL(isHosted ? `${site.replace('//', '//api.')}/user` : `${site}/api/v3/user`);
  return oauth2({
    ...options,
    name: 'GitHub',
    authorizationEndpoint: `${site}/login/oauth/authorize`,
    tokenEndpoint: `${site}/login/oauth/access_token`,
    async user({ accessToken }) {
      const headers = { authorization: `Bearer ${accessToken}`, 'user-agent': 'mcpwire' };
      const { ok, status, json } = await request(profile, { headers }, options.fetch);
      if (status === 401) throw new OAuthError('invalid_grant', 'GitHub no longer takes the token');
      if (!ok || !json?.id) throw new Error(`${profile} answered HTTP ${status}, with no user`);
      return { subject: String(json.id), username: json.login as string, name: json.name as string, claims: json };
    },
  });
}
