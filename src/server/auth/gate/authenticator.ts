import type { Backend } from '../../../backend/backend.js';
import type { AuthInfo } from '../../../protocol/auth-info.js';
import type { MaybePromise } from '../../../util/maybe-promise.js';
import type { AuthOptions } from '../options.js';

/** What an authenticator sees of a request. The body has not been read. */
export interface AuthRequest {
  readonly method: string;
  /** The path and query. */
  readonly url: string;
  /** Takes a name in lower case. */
  header(name: string): string | undefined;
}

/** What the server passes to an authenticator's `start`. */
export interface AuthenticatorContext {
  /** The server's `backend` option, if it was given one. */
  readonly backend: Backend | undefined;
  /** Aborts when the server has closed. */
  readonly signal: AbortSignal;
  /** The `scopes` that the server's tools, resources and prompts name. */
  scopes(): Promise<string[]>;
  /** Closes this authenticator's listening streams and sockets whose caller matches, without waiting for their next check. */
  closeStreams(isRevoked: (auth: AuthInfo) => boolean): void;
  /** Passes an error to the server's `onerror`. */
  report(error: unknown): void;
}

/** Routes that an authenticator serves beside the MCP endpoint. Any caller and any origin reaches them. */
export interface AuthRoutes {
  /** Paths from the root of the site. One that ends in `/` stands for everything under it. */
  readonly paths: readonly string[];
  /** Bodies are text, and a request's is at most 64 KiB. */
  fetch(request: Request): MaybePromise<Response>;
}

/**
 * One way for callers to prove who they are. It goes in the `auth` option, alone or in a list.
 *
 * @example
 * const sessions: Authenticator = {
 *   issuer: 'sessions',
 *   async authenticate(request) {
 *     const token = request.header('x-session');
 *     if (!token) return undefined;
 *     const subject = await findUser(token);
 *     if (!subject) throw new OAuthError('invalid_token', 'The session has ended');
 *     return { token, subject, clientId: 'web', scopes: [] };
 *   },
 * };
 */
export interface Authenticator {
  /**
   * Becomes the `issuer` of its callers, which keeps them apart from those of other authenticators.
   * An http(s) URL is also listed in the metadata, as an authorization server where clients can log in.
   */
  readonly issuer: string;
  /** The server's public URL, which the metadata needs. */
  readonly resource?: string | URL;
  /** Scopes that clients should ask for at a login, besides those of items. */
  readonly scopesSupported?: readonly string[];
  readonly routes?: AuthRoutes;
  /** Runs once for each server that is given the authenticator. Requests wait for it, and get 500 if it fails. */
  start?(context: AuthenticatorContext): MaybePromise<void>;
  /**
   * Returns the caller, or undefined if the request has no credentials of this kind. For bad ones it throws an
   * `OAuthError` with the code `invalid_token`. In both cases the rest of the list is tried.
   * For a listening stream or a socket, it is called again every minute with the original request.
   */
  authenticate(request: AuthRequest): MaybePromise<AuthInfo | undefined>;
}

/** The entry of an `auth` list that `anonymous()` makes. */
export interface AnonymousAccess {
  readonly anonymous: true;
}

export type AuthEntry = AuthOptions | Authenticator | AnonymousAccess;

/** The `auth` option: an issuer's tokens, an authenticator, or a list in which the first that accepts a caller wins. */
export type AuthSetting = AuthOptions | Authenticator | readonly AuthEntry[];

/**
 * In an `auth` list, lets in callers that send no credentials. They get the 401 challenge for an item that has
 * `scopes` or a `scopeChallenge`.
 *
 * @example
 * server.registerTool('search', {}, search);
 * server.registerTool('save', { scopeChallenge: requireScopes() }, save);
 * await serve(server, { auth: [{ issuer, resource }, anonymous()] });
 */
export function anonymous(): AnonymousAccess {
  return { anonymous: true };
}

/** The entries that check credentials. */
export function checkersOf(auth: AuthSetting): (AuthOptions | Authenticator)[] {
  return [auth].flat().filter((entry): entry is AuthOptions | Authenticator => !('anonymous' in entry));
}

export function isAuthenticator(entry: AuthOptions | Authenticator): entry is Authenticator {
  return 'authenticate' in entry;
}

/** The server's public URL, if an entry gives one. */
export function resourceOf(auth: AuthSetting): string | URL | undefined {
  return checkersOf(auth).find(({ resource }) => resource)?.resource;
}
