// Checks that apply to every token, however it is verified. A failed one throws an OAuthError that omits the token.

import type { AuthInfo } from '../../protocol/auth-info.js';
import { toError } from '../../protocol/errors.js';
import { DPOP_SUPPORTED_ALGS, OAuthError } from '../../protocol/oauth/oauth.js';
import { withoutTrailingSlash } from '../../util/address.js';
import type { HeaderMap } from '../http/request-response.js';
import { formatChallenge } from './challenge.js';
import type { OAuthTokenVerifier } from './options.js';

export type Scheme = 'Bearer' | 'DPoP';

export interface ChallengeOptions {
  /** Every request needs these. */
  requiredScopes?: readonly string[];
  /** Tells clients where to learn how to log in. */
  resourceMetadataUrl?: string;
}

const MAX_HEADER_LENGTH = 16 * 1024;

const STATUS: Partial<Record<string, number>> = {
  invalid_token: 401,
  invalid_dpop_proof: 401,
  use_dpop_nonce: 401,
  insufficient_scope: 403,
  too_many_requests: 429,
  server_error: 500,
  temporarily_unavailable: 503,
};

export function invalidToken(why: string): OAuthError {
  return new OAuthError('invalid_token', why);
}

export function cannotCheck(): OAuthError {
  return new OAuthError('temporarily_unavailable', 'Tokens cannot be checked at the moment. Try again shortly.');
}

/** Parses an `Authorization` header. Undefined unless it holds a Bearer or DPoP token. */
export function readAuthorization(header: string | null | undefined): { scheme: Scheme; token: string } | undefined {
  const prefix = header && header.length <= MAX_HEADER_LENGTH && /^(?:bearer|dpop) +(?=\S)/i.exec(header)?.[0];
  if (!prefix) return undefined;
  return { scheme: /^d/i.test(prefix) ? 'DPoP' : 'Bearer', token: header.slice(prefix.length) };
}

/** Compares two audiences. URLs are normalised first, and other identifiers must match exactly. */
export function isSameAudience(one: unknown, other: unknown): boolean {
  const canonical = (name: string): string =>
    /^https?:/i.test(name) && URL.canParse(name) ? withoutTrailingSlash(new URL(name).href.replace(/#.*/, '')) : name;
  return one === other || canonical(String(one)) === canonical(String(other));
}

export function checkAudience(named: unknown, accepted: readonly (string | URL)[]): void {
  if (named === accepted[0]) return;
  if ([named].flat().some((name) => name && accepted.some((each) => isSameAudience(name, each)))) return;
  throw invalidToken(`The token was not issued for this server: its audience must be ${accepted.join(' or ')}`);
}

/** Throws for an expired token. There is no leeway: a stream closed at expiry must not reopen with the same token. */
export function checkExpiry(expiresAt: unknown): void {
  if (typeof expiresAt !== 'number' || Number.isNaN(expiresAt)) throw invalidToken('The token has no expiry');
  if (expiresAt * 1000 <= Date.now()) throw invalidToken('The token has expired');
}

export function checkUnbound(auth: AuthInfo): void {
  if (auth.extra?.cnf) throw invalidToken('The token is bound to a key, so it cannot be used as a Bearer token');
}

export function checkScopes(auth: AuthInfo, required: readonly string[] = []): void {
  if (required.every((scope) => auth.scopes.includes(scope))) return;
  throw new OAuthError('insufficient_scope', `Insufficient scope: this needs ${required.join(' ')}`);
}

/** A copy of an error with the token taken out. The errors of HTTP libraries carry the whole request. */
export function withoutToken(thrown: unknown, token: string): Error {
  const hide = (text = ''): string => text.replaceAll(token, '[token]');
  if (thrown instanceof OAuthError) return new OAuthError(thrown.code, hide(thrown.message), thrown.errorUri);
  const { message, stack } = toError(thrown);
  return Object.assign(new Error(hide(message)), { stack: hide(stack) });
}

/** Calls the application's verifier, checks the shape of its result, and removes the token from its errors. */
export async function askVerifier(verifier: OAuthTokenVerifier, token: string): Promise<AuthInfo> {
  let auth: AuthInfo | undefined;
  try {
    auth = await verifier.verifyAccessToken(token);
  } catch (thrown) {
    throw withoutToken(thrown, token);
  }
  if (!auth) throw invalidToken('The token is not valid');
  if (typeof auth.clientId !== 'string' || !Array.isArray(auth.scopes)) {
    throw new TypeError('verifyAccessToken must give an AuthInfo, with a clientId and an array of scopes');
  }
  return auth;
}

/** The HTTP status and headers for an auth error. `error` is undefined for a request without a token. */
export function denialOf(
  error: OAuthError | undefined,
  { requiredScopes, resourceMetadataUrl }: ChallengeOptions,
  scheme: Scheme = 'Bearer',
): { status: number; headers: HeaderMap } {
  const status = error ? (Object.hasOwn(STATUS, error.code) && STATUS[error.code]) || 400 : 401;
  if (status !== 401 && status !== 403) return { status, headers: status === 503 ? { 'retry-after': '1' } : {} };
  const challenge = formatChallenge(scheme, {
    error: error?.code,
    scope: requiredScopes?.join(' '),
    resource_metadata: resourceMetadataUrl,
    algs: scheme === 'DPoP' ? DPOP_SUPPORTED_ALGS.join(' ') : undefined,
    error_description: error?.message,
  });
  return { status, headers: { 'www-authenticate': challenge } };
}
