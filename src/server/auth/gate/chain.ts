import type { AuthInfo } from '../../../protocol/auth-info.js';
import { INTERNAL_ERROR, INVALID_REQUEST } from '../../../protocol/errors.js';
import { OAuthError } from '../../../protocol/oauth/oauth.js';
import { LruMap } from '../../../util/lru.js';
import { andThen, isPromise, type MaybePromise } from '../../../util/maybe-promise.js';
import { expectUsers } from '../../../util/share.js';
import { type HttpRequest, type HttpResponse, isAmong } from '../../http/request-response.js';
import type { ServerInstance } from '../../instance.js';
import { backendOf } from '../../runtime/backend.js';
import { Refusal } from '../../runtime/refusal.js';
import { AccessTokens } from '../access-tokens.js';
import { cacheKeyOf } from '../caches.js';
import { NonceRequired } from '../dpop.js';
import { checkExpiry, denialOf, invalidToken, readAuthorization, type Scheme } from '../token.js';
import { withLowerCaseTenant } from '../verify/entra.js';
import { type Authenticator, type AuthSetting, checkersOf, isAuthenticator, resourceOf } from './authenticator.js';
import { Discovery } from './discovery.js';
import { itemScopesOf } from './item-scopes.js';
import { OpenStreams } from './open-streams.js';
import { serveRoute } from './routes.js';

const MAX_REMEMBERED = 10_000;

interface Checker {
  authenticate(request: HttpRequest): MaybePromise<AuthInfo | undefined>;
}

/** Tries the entries of `auth` on each request, and refuses the callers that none accepts. A `Gate` loads it. */
export class AuthChain {
  /** Resolves when the authenticators' `start` hooks have finished. Undefined if none has one. */
  readonly starting: Promise<unknown> | undefined;
  readonly streams: OpenStreams = new OpenStreams((request) => this.authenticate(request));
  readonly #checkers: Checker[];
  readonly #authenticators: Authenticator[];
  readonly #discovery: Discovery;
  readonly #allowsAnonymous: boolean;
  readonly #report: (error: unknown) => void;
  /** For each `Authorization` header, the entry that last accepted it, which is tried first the next time. */
  readonly #acceptedBy = new LruMap<string, Checker>(MAX_REMEMBERED);
  #closed: AbortController | undefined;

  constructor(auth: AuthSetting, instance: ServerInstance) {
    const entries = checkersOf(auth).map((entry) => (isAuthenticator(entry) ? entry : withLowerCaseTenant(entry)));
    const { source, report } = instance;
    const itemScopes = itemScopesOf(source, resourceOf(auth) ?? 'http://localhost');
    const checkers = entries.map((entry) =>
      isAuthenticator(entry)
        ? this.#checkerOf(entry)
        : new AccessTokens(entry, backendOf(instance).store, itemScopes, report),
    );
    const tokens = checkers.filter((checker) => checker instanceof AccessTokens);
    // Introspection sends the token to its issuer, so those entries are tried last.
    const last: Checker[] = tokens.filter(({ options }) => options.introspection);
    this.#report = report;
    this.#checkers = [...checkers.filter((checker) => !last.includes(checker)), ...last];
    this.#authenticators = entries.filter(isAuthenticator);
    this.#discovery = new Discovery(entries, tokens, itemScopes);
    this.#allowsAnonymous = [auth].flat().length > entries.length;
    if (this.#allowsAnonymous) {
      expectUsers();
      instance.loginChallenge = (scopes) => this.#denial(undefined, 'Bearer', scopes).headers;
    }
    if (!this.#authenticators.some(({ start }) => start)) return;
    this.#closed = new AbortController();
    const scopes = async (): Promise<string[]> => (await itemScopes()) ?? [];
    const context = { backend: instance.options.backend, signal: this.#closed.signal, scopes, report };
    const start = async (authenticator: Authenticator): Promise<void> =>
      authenticator.start?.({
        ...context,
        closeStreams: (isRevoked) =>
          this.streams.close((auth) => auth.issuer === authenticator.issuer && isRevoked(auth)),
      });
    this.starting = Promise.all(this.#authenticators.map(start));
  }

  authenticate(request: HttpRequest): MaybePromise<AuthInfo | undefined> {
    const header = this.#checkers.length > 1 ? request.header('authorization') : undefined;
    const first = (header && this.#acceptedBy.get(cacheKeyOf(header))) || (this.#checkers[0] as Checker);
    let found: MaybePromise<AuthInfo | undefined>;
    try {
      found = first.authenticate(request);
    } catch (error) {
      found = Promise.reject(error);
    }
    return found && !isPromise(found) ? found : this.#tryAll(request, first, found);
  }

  serve(request: HttpRequest, response: HttpResponse): Promise<void> {
    const routes = this.#authenticators.find(({ routes }) => routes && isAmong(routes.paths, request.url))?.routes;
    return routes ? serveRoute(routes, request, response) : this.#discovery.serve(request, response);
  }

  close(): void {
    this.#closed?.abort();
  }

  /** Wraps an authenticator to check expiry, set the issuer and copy the `AuthInfo`, which a handler may change. */
  #checkerOf(authenticator: Authenticator): Checker {
    const admit = (auth: AuthInfo | undefined): AuthInfo | undefined => {
      if (!auth) return undefined;
      if (auth.expiresAt !== undefined) checkExpiry(auth.expiresAt);
      const copy = { issuer: '', resourceMetadataUrl: this.#discovery.url, ...auth };
      copy.issuer = authenticator.issuer;
      copy.scopes = [...auth.scopes];
      copy.extra &&= { ...auth.extra };
      return copy;
    };
    return { authenticate: (request) => andThen(authenticator.authenticate(request), admit) };
  }

  async #tryAll(
    request: HttpRequest,
    first: Checker,
    firstResult: MaybePromise<AuthInfo | undefined>,
  ): Promise<AuthInfo | undefined> {
    const header = request.header('authorization');
    const errors: unknown[] = [];
    for (const checker of this.#checkers.length > 1 ? new Set([first, ...this.#checkers]) : this.#checkers) {
      try {
        const auth = await (checker === first ? firstResult : checker.authenticate(request));
        if (!auth) continue;
        if (checker !== first && header?.endsWith(auth.token)) this.#acceptedBy.set(cacheKeyOf(header), checker);
        return auth;
      } catch (error) {
        if (!(error instanceof OAuthError)) this.#report(error);
        errors.push(error);
      }
    }
    const credentials = readAuthorization(header);
    if (this.#allowsAnonymous && !credentials && errors.length === 0) return undefined;
    throw await this.#refusal(errors, credentials?.scheme ?? 'Bearer');
  }

  async #refusal(errors: unknown[], used: Scheme): Promise<Refusal> {
    // Prefer any error to `invalid_token`, which may only mean that the token is meant for another entry.
    const telling = errors.find((error) => !(error instanceof OAuthError && error.code === 'invalid_token'));
    if (telling !== undefined && !(telling instanceof OAuthError)) {
      return new Refusal(500, INTERNAL_ERROR, 'The token could not be checked');
    }
    const reasons = [...new Set(errors.map((each) => (each as Error).message))].join('; ');
    const error = telling ?? (errors.length > 0 ? invalidToken(reasons) : undefined);
    // Without metadata no client can log in, so a factory is not run to find the scopes of a login.
    const itemScopes = this.#discovery.url ? await this.#discovery.itemScopes() : [];
    const { status, headers, scheme } = this.#denial(error, used, itemScopes);
    if (error instanceof NonceRequired) headers['dpop-nonce'] = error.nonce;
    const message = error?.message ?? `This server needs an access token, sent as Authorization: ${scheme} <token>`;
    return new Refusal(status, status < 500 ? INVALID_REQUEST : INTERNAL_ERROR, message, headers);
  }

  #denial(
    error: OAuthError | undefined,
    used: Scheme,
    itemScopes: readonly string[] | undefined,
  ): ReturnType<typeof denialOf> & { scheme: Scheme } {
    const { url, needsDpop } = this.#discovery;
    const scheme = needsDpop ? 'DPoP' : used;
    const requiredScopes = this.#discovery.loginScopes(itemScopes);
    return { ...denialOf(error, { requiredScopes, resourceMetadataUrl: url }, scheme), scheme };
  }
}
