import type { FetchLike } from '../../protocol/transport/transport.js';
import type * as Spec from '../../protocol/types.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { DpopSession } from './dpop.js';

/** What a transport takes as its `authProvider`. */
export type AuthProviderOption = AuthProvider | OAuthClientProvider | PerServerProvider;

/** The simplest provider: a bearer token that you obtain yourself. */
export interface AuthProvider {
  /** Called before every request. */
  token(): MaybePromise<string | undefined>;
  /** Called on a 401, to get a new token. The request is then sent once more. */
  onUnauthorized?(context: UnauthorizedContext): MaybePromise<void>;
}

export interface UnauthorizedContext {
  /** The status and `WWW-Authenticate` header of the refusal. */
  response: Response;
  serverUrl: URL;
  fetchFn: FetchLike;
}

/** Serves any number of servers, with separate credentials for each. */
export interface PerServerProvider {
  forServer(serverUrl: string | URL): OAuthClientProvider;
}

/** Tells a provider which issuer's client or tokens are wanted. */
export interface OAuthClientInformationContext {
  issuer: string;
}

/** What discovery finds out about a server. */
export interface OAuthServerInfo {
  authorizationServerUrl: string;
  authorizationServerMetadata?: Spec.AuthorizationServerMetadata;
  resourceMetadata?: Spec.OAuthProtectedResourceMetadata;
}

export interface OAuthDiscoveryState extends OAuthServerInfo {
  resourceMetadataUrl?: string;
}

/** Adds the client's own credentials to a token request. */
export type AddClientAuthentication = (
  headers: Headers,
  params: URLSearchParams,
  url: string | URL,
  metadata?: Spec.AuthorizationServerMetadata,
) => MaybePromise<void>;

/** The issuer and resource that a grant is for. */
export interface GrantContext {
  /** The issuer identifier of the server's authorization server. */
  authorizationServerUrl: string;
  resourceUrl: string;
  scope?: string;
  fetchFn: FetchLike;
}

/** One login whose callback this process receives itself. */
export interface LoginChannel {
  redirectUrl: string;
  /** Sends the user to the URL, and resolves to the query of the callback that carries the URL's `state`. */
  authorize(authorizationUrl: URL, signal?: AbortSignal): Promise<URLSearchParams>;
  close(): void;
}

/** Settings for authorization servers that need more, or less, than the specification asks. */
export interface OAuthTuning {
  /** Scopes to ask for in place of all that the server lists. Those that a challenge names are added. */
  baseScope?: string;
  /** Added to the login URL: `audience` or `login_hint`, say. */
  authorizationParams?: Record<string, string>;
  /** Added to every token request. */
  tokenParams?: Record<string, string>;
  /** Leaves out the `prompt=consent` that otherwise goes with `offline_access`. */
  skipOfflineAccessConsentPrompt?: boolean;
  /** Each of these gives up a protection that the specification requires. */
  nonConforming?: {
    /** Sends no `resource` parameter. */
    omitResource?: boolean;
    /** Logs in although the issuer's metadata does not mention PKCE. */
    assumePkce?: boolean;
    /** Lets a public server name an issuer on a private network. */
    allowPrivateAddresses?: boolean;
  };
}

/** The storage and user interaction that OAuth needs, for one user of one server. */
export interface OAuthClientProvider extends OAuthTuning {
  /** Where the user returns after logging in; undefined for grants that need no user. */
  readonly redirectUrl: string | URL | undefined;
  readonly clientMetadata: Spec.OAuthClientMetadata;
  /** The https URL of a client ID metadata document, used as the client id where the issuer allows. */
  clientMetadataUrl?: string;
  /** Told when a refresh fails or credentials are dropped. */
  sdkLogger?: { debug?(...args: unknown[]): void; warn?(...args: unknown[]): void };

  clientInformation(
    context?: OAuthClientInformationContext,
  ): MaybePromise<Spec.StoredOAuthClientInformation | undefined>;
  /** Allows dynamic registration. */
  saveClientInformation?(
    client: Spec.StoredOAuthClientInformation,
    context?: OAuthClientInformationContext,
  ): MaybePromise<void>;
  /** With no context, which is how each request asks, gives the tokens saved last. */
  tokens(context?: OAuthClientInformationContext): MaybePromise<Spec.StoredOAuthTokens | undefined>;
  /** Store every field: `issuer` and `server_origin` prevent sending the tokens to the wrong issuer or server. */
  saveTokens(tokens: Spec.StoredOAuthTokens, context?: OAuthClientInformationContext): MaybePromise<void>;
  /** Forgets what the issuer no longer accepts. */
  invalidateCredentials?(scope: 'all' | 'client' | 'tokens' | 'verifier' | 'discovery'): MaybePromise<void>;
  /** Runs `work` under a lock shared by all processes that use these tokens, so that only one refreshes them. */
  withLock?<T>(work: () => Promise<T>): Promise<T>;

  /** The `state` of a new login. Random by default. */
  state?(): MaybePromise<string>;
  redirectToAuthorization(authorizationUrl: URL): MaybePromise<void>;
  /** Store the verifier under `login.state` if another process may finish one of several pending logins. */
  saveCodeVerifier(codeVerifier: string, login?: { state: string }): MaybePromise<void>;
  codeVerifier(login?: { state: string }): MaybePromise<string>;
  /** Replaces the redirect: the login then finishes within the call that needed it. */
  beginLogin?(registeredRedirectUrl?: string): Promise<LoginChannel>;

  discoveryState?(): MaybePromise<OAuthDiscoveryState | undefined>;
  saveDiscoveryState?(state: OAuthDiscoveryState): MaybePromise<void>;
  saveAuthorizationServerUrl?(authorizationServerUrl: string): MaybePromise<void>;
  authorizationServerUrl?(): MaybePromise<string | undefined>;
  saveResourceUrl?(resourceUrl: string): MaybePromise<void>;
  resourceUrl?(): MaybePromise<string | undefined>;
  /** Replaces the choice of the `resource` parameter, and the check that it covers the server. */
  validateResourceURL?(serverUrl: string | URL, resource?: string): Promise<URL | undefined>;

  /** Replaces the default client authentication at the token endpoint. */
  addClientAuthentication?: AddClientAuthentication;
  /** The parameters of a grant other than the authorization code. */
  prepareTokenRequest?(scope?: string, context?: GrantContext): MaybePromise<URLSearchParams | undefined>;
  /** A `scope` to send with a refresh, for issuers that insist on one. */
  scopeForRefresh?(tokens: Spec.StoredOAuthTokens): MaybePromise<string | undefined>;
  /** Asks for DPoP-bound tokens. Must give the same session each time. */
  dpop?(): MaybePromise<DpopSession | undefined>;
}

/** Whether tokens come from a user's login, rather than from the client's own credentials. */
export function isInteractive(provider: Pick<OAuthClientProvider, 'redirectUrl' | 'beginLogin'>): boolean {
  return Boolean(provider.redirectUrl || provider.beginLogin);
}
