import { checkScopeList } from '../../../protocol/auth-info.js';
import { OAuthError } from '../../../protocol/oauth/oauth.js';
import { basicAuthorization, request } from '../../../protocol/oauth/request.js';
import type { FetchLike } from '../../../protocol/transport/transport.js';
import type { MaybePromise } from '../../../util/maybe-promise.js';

/** A person, as their provider describes them. It must survive `JSON.stringify`. */
export interface SignInUser {
  /** The provider's permanent id for the user. */
  subject: string;
  /** The name that they sign in with. It can change, and pass to someone else. */
  username?: string;
  name?: string;
  /** The built-in providers set it only if the provider has verified it. */
  email?: string;
  /** Google's Workspace domain, or Entra's tenant id. */
  organization?: string;
  /** All that the provider said: the claims of its ID token, or its profile of the user. */
  claims?: Record<string, unknown>;
}

/** What a provider's token endpoint gave. */
export interface ProviderTokens {
  accessToken: string;
  refreshToken?: string;
  idToken?: string;
  /** Seconds since the epoch. */
  expiresAt?: number;
}

/** The app that is registered with the provider. */
export interface ProviderApp {
  clientId: string;
  clientSecret: string;
  /** The provider's scopes that your handlers need, besides those for the sign-in itself. */
  scopes?: readonly string[];
  /** The `fetch` for requests to the provider. */
  fetch?: FetchLike;
}

export interface ProviderEndpoints {
  authorizationEndpoint: string | URL;
  tokenEndpoint: string | URL;
  /** How the app's secret is sent: in the body by default. */
  clientAuthentication?: 'client_secret_post' | 'client_secret_basic';
}

/** Where users sign in. `github`, `google`, `entra`, `oidc` and `oauth2` each make one. */
export interface SignInProvider extends ProviderApp {
  /** What the consent page calls it. */
  name: string;
  /** Added to the authorization request. */
  parameters?: Readonly<Record<string, string>>;
  endpoints(): MaybePromise<ProviderEndpoints>;
  /**
   * Finds the user at a sign-in, when it gets the `nonce` that was sent, and again at each refresh, when it gets the
   * user as last `known`. It throws an `OAuthError` with the code `invalid_grant` if the user has withdrawn access.
   */
  user(tokens: ProviderTokens, context: { nonce?: string; known?: SignInUser }): MaybePromise<SignInUser>;
}

/** Codes for a grant that will not work again, so that the user must sign in anew. */
const DEAD_GRANT = [
  'invalid_grant',
  // GitHub
  'bad_refresh_token',
  // Entra
  'interaction_required',
  'consent_required',
  // Google, when a Workspace administrator or Advanced Protection bars the app
  'admin_policy_enforced',
  'policy_enforced',
];

export function checkApp(app: ProviderApp, maker: string): void {
  for (const name of ['clientId', 'clientSecret'] as const) {
    if (typeof app?.[name] !== 'string' || !app[name]) throw new TypeError(`${maker} needs the app's ${name}`);
  }
  checkScopeList(app.scopes ?? [], `The scopes of ${maker}`);
}

export function isDeadGrant(error: unknown): boolean {
  return error instanceof OAuthError && error.code === 'invalid_grant';
}

/** Redeems a code or a refresh token at the provider. */
export async function requestTokens(provider: SignInProvider, grant: Record<string, string>): Promise<ProviderTokens> {
  const { clientId, clientSecret } = provider;
  const { tokenEndpoint, clientAuthentication } = await provider.endpoints();
  const isBasic = clientAuthentication === 'client_secret_basic';
  const body = new URLSearchParams(isBasic ? grant : { ...grant, client_id: clientId, client_secret: clientSecret });
  const headers = isBasic ? { authorization: basicAuthorization(clientId, clientSecret) } : undefined;
  const { status, json = {} } = await request(
    new URL(tokenEndpoint),
    { method: 'POST', headers, body },
    provider.fetch,
  );
  // Detect failure by the missing token, not the status: GitHub sends its errors with 200.
  if (typeof json.access_token !== 'string') {
    const cause = [json.error ?? `HTTP ${status}`, json.error_description].filter(Boolean).join(': ');
    const code = DEAD_GRANT.includes(String(json.error)) ? 'invalid_grant' : 'server_error';
    throw new OAuthError(code, `${provider.name} gave no token: ${cause}`);
  }
  const lifetime = Number(json.expires_in);
  return {
    accessToken: json.access_token,
    refreshToken: (json.refresh_token as string | undefined) || grant.refresh_token,
    idToken: json.id_token as string | undefined,
    expiresAt: lifetime > 0 ? Date.now() / 1000 + lifetime : undefined,
  };
}
