import { andThen, type MaybePromise, recover } from '../../../util/maybe-promise.js';
import { invalidToken, readAuthorization, withoutToken } from '../token.js';
import type { Authenticator } from './authenticator.js';

/** Whom an API key belongs to. */
export interface ApiKeyOwner {
  subject: string;
  scopes?: readonly string[];
  /** Seconds since the epoch. */
  expiresAt?: number;
  /** Reaches handlers as `authInfo.extra`. */
  extra?: Record<string, unknown>;
}

export interface ApiKeysOptions {
  /** A header that holds the bare key, such as `'x-api-key'`. By default it comes as `Authorization: Bearer <key>`. */
  header?: string;
  /** The `issuer` of these callers: `'api-keys'` by default. Each set of keys in a list needs its own. */
  issuer?: string;
}

/**
 * Authenticates callers by API key. `lookup` runs on every request, and returns the key's owner if it is valid.
 *
 * @example
 * await serve(server, { auth: apiKeys((key) => owners.get(key)) });
 */
export function apiKeys(
  lookup: (key: string) => MaybePromise<ApiKeyOwner | undefined | null | false>,
  { header, issuer = 'api-keys' }: ApiKeysOptions = {},
): Authenticator {
  if (typeof lookup !== 'function') throw new TypeError('apiKeys takes a function from a key to its owner');
  const name = header?.toLowerCase();
  return {
    issuer,
    authenticate(request) {
      const token = name ? request.header(name) : readAuthorization(request.header('authorization'))?.token;
      if (!token) return undefined;
      const found = recover(
        () => lookup(token),
        (error) => Promise.reject(withoutToken(error, token)),
      );
      return andThen(found, (owner) => {
        // A lookup in a plain object finds inherited members, such as `constructor`.
        if (!owner || typeof owner === 'function' || owner === Object.prototype) {
          throw invalidToken('The API key is not valid');
        }
        const { subject, scopes = [], expiresAt, extra } = owner;
        if (!subject || typeof subject !== 'string' || !Array.isArray(scopes)) {
          throw new TypeError('The lookup of apiKeys must give { subject, scopes? }, or undefined for an unknown key');
        }
        return { token, subject, clientId: issuer, scopes, expiresAt, extra };
      });
    },
  };
}
