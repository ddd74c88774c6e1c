import { createPublicKey, type KeyObject } from 'node:crypto';
import type { JWTPayload } from 'jose';
import type { AuthInfo } from '../../protocol/auth-info.js';
import { OAuthError } from '../../protocol/oauth/oauth.js';
import { LruMap } from '../../util/lru.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { Logins } from './logins.js';
import { scopeList } from './options.js';
import type { Keys } from './storage/keys.js';

const MAX_TOKENS = 10_000;
/** How often a cached token's login is looked up again, in case the message that it ended was lost. */
const RECHECK_MS = 60_000;
/** The cache key is this many characters from the end of a token's signature, which is cheaper than hashing it. */
const KEY_LENGTH = 32;

export type AccessTokenClaims = JWTPayload & { client_id: string; login: string };

/** Checks the access tokens that `signIn` has issued. One that was seen lately costs one lookup in memory. */
export class AccessTokens {
  readonly #resource: string;
  readonly #key: KeyObject;
  readonly #logins: Logins;
  readonly #report: (error: unknown) => void;
  readonly #verified = new LruMap<string, { auth: AuthInfo; until: number }>(MAX_TOKENS);
  #endings = 0;

  constructor(resource: string, keys: Keys, logins: Logins, report: (error: unknown) => void) {
    this.#resource = resource;
    this.#key = createPublicKey(keys.signing);
    this.#logins = logins;
    this.#report = report;
  }

  check(token: string): MaybePromise<AuthInfo> {
    const known = this.#verified.get(token.slice(-KEY_LENGTH));
    if (known?.auth.token !== token) return this.#verify(token);
    return known.until > Date.now() ? known.auth : this.#verify(token, known.auth);
  }

  /** Drops the tokens of a login that has ended. */
  forget(login: string): void {
    this.#endings++;
    for (const key of this.#verified.keys()) {
      if (this.#verified.peek(key)?.auth.extra?.login === login) this.#verified.delete(key);
    }
  }

  /** Throws an `OAuthError` unless the token is one of ours, and has not expired. */
  async claimsOf(token: string): Promise<AccessTokenClaims> {
    const { jwtVerify, errors } = await import('jose');
    const expected = { audience: this.#resource, typ: 'at+jwt', algorithms: ['EdDSA'] };
    try {
      return (await jwtVerify<AccessTokenClaims>(token, this.#key, expected)).payload;
    } catch (error) {
      const why = error instanceof errors.JWTExpired ? 'has expired' : 'was not issued by this server';
      throw new OAuthError('invalid_token', `The token ${why}`);
    }
  }

  async #verify(token: string, earlier?: AuthInfo): Promise<AuthInfo> {
    const { login: id, client_id: clientId, scope, sub: subject, exp: expiresAt } = await this.claimsOf(token);
    const endings = this.#endings;
    let user: unknown;
    try {
      user = (await this.#logins.find(id))?.user;
    } catch (error) {
      this.#report(error);
      // While the backend is down, a token that this instance has accepted stays good until it expires.
      user = earlier?.extra?.user;
      if (!user) throw new OAuthError('temporarily_unavailable', 'Tokens cannot be checked at the moment');
    }
    if (!user) throw new OAuthError('invalid_token', 'The token has been revoked');
    const extra = { login: id, user: JSON.parse(JSON.stringify(user), (_key, value) => Object.freeze(value)) };
    const auth = { token, clientId, subject, scopes: scopeList(scope), expiresAt, extra };
    // Cache the token only if no login ended during the lookup, since it may have been this one.
    if (endings === this.#endings)
      this.#verified.set(token.slice(-KEY_LENGTH), { auth, until: Date.now() + RECHECK_MS });
    return auth;
  }
}
