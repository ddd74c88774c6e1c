import type { JSONWebKeySet, JWTVerifyGetKey } from 'jose';
import type { AuthInfo } from '../../protocol/auth-info.js';
import { DPOP_SUPPORTED_ALGS } from '../../protocol/oauth.js';
import { CLOCK_SKEW_SECONDS, type Claims, type Expected, notAnAccessToken, readClaims } from './claims.js';
import type { Issuer } from './issuer.js';
import type { AuthOptions } from './options.js';
import { RemoteValue } from './remote-value.js';
import { checkExpiry, invalidToken, isSameAudience } from './token.js';

const KEYS_MAX_AGE_MS = 5 * 60_000;
/** Anyone can send a token with an unknown key, so that makes us ask the issuer only so often. */
const UNKNOWN_KEY_PAUSE_MS = 10_000;

/** Checks signed tokens against the issuer's keys. */
export function jwtVerifier(
  issuer: Issuer,
  expected: Expected,
  options: AuthOptions,
): (token: string) => Promise<AuthInfo> {
  const algorithms: string[] = [...(options.algorithms ?? DPOP_SUPPORTED_ALGS)];
  const loadKeys = async (): Promise<JWTVerifyGetKey> => {
    const { createLocalJWKSet } = await import('jose');
    const url = options.jwksUri ? new URL(options.jwksUri) : await issuer.endpoint('jwks_uri');
    const { keys } = await issuer.fetchJson(url);
    if (!Array.isArray(keys) || keys.length === 0) throw new Error(`${url} lists no keys`);
    return createLocalJWKSet({ keys } as JSONWebKeySet);
  };
  const keys = new RemoteValue(() => issuer.attempt(loadKeys), KEYS_MAX_AGE_MS);
  let soughtAt = 0;

  function newerKeys(): Promise<JWTVerifyGetKey> {
    if (Date.now() - soughtAt < UNKNOWN_KEY_PAUSE_MS) return keys.reload(KEYS_MAX_AGE_MS);
    soughtAt = Date.now();
    return keys.reload();
  }

  return async (token) => {
    // The claims come first, so that a token which is no good anyway costs neither a signature check nor a request.
    const { alg = '', typ, claims } = await decode(token);
    if (!algorithms.includes(alg)) throw invalidToken(`The token must be signed with ${algorithms.join(', ')}`);
    if (claims.iss === undefined) throw invalidToken('The token names no issuer');
    checkExpiry(claims.exp);
    const auth = readClaims(token, claims, expected);
    if (!isAccessToken(typ, claims, expected.resource)) throw notAnAccessToken();

    const known = await keys.get();
    if (await isSignedBy(known, token, algorithms)) return auth;
    const newer = await newerKeys();
    if (newer !== known && (await isSignedBy(newer, token, algorithms))) return auth;
    throw invalidToken("The token is not signed with one of the issuer's keys");
  };
}

async function decode(token: string): Promise<{ alg?: string; typ?: string; claims: Claims }> {
  const { decodeJwt, decodeProtectedHeader } = await import('jose');
  try {
    const { alg, typ } = decodeProtectedHeader(token);
    return { alg, typ, claims: decodeJwt(token) };
  } catch {
    throw invalidToken('The token is not a JWT, and this server is not set up for introspection');
  }
}

async function isSignedBy(keys: JWTVerifyGetKey | CryptoKey, token: string, algorithms: string[]): Promise<boolean> {
  const { jwtVerify, errors } = await import('jose');
  try {
    await jwtVerify(token, typeof keys === 'function' ? keys : () => keys, {
      algorithms,
      clockTolerance: CLOCK_SKEW_SECONDS,
    });
    return true;
  } catch (error) {
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) return false;
    for await (const key of error) if (await isSignedBy(key, token, algorithms)) return true;
    return false;
  }
}

/** An issuer signs other things with the same keys. Few mark their access tokens, so the rest are told by their claims. */
function isAccessToken(typ: unknown, claims: Claims, resource: string): boolean {
  const type = String(typ ?? 'jwt')
    .toLowerCase()
    .replace('application/', '');
  if (type !== 'jwt') return type === 'at+jwt';
  if (claims.typ === 'Bearer' || claims.token_use === 'access') return true;
  const has = (...names: string[]): boolean => names.some((name) => claims[name] !== undefined);
  if (has('nonce', 'at_hash', 'c_hash', 'events')) return false;
  if (has('scope', 'scp')) return true;
  // An ID token is addressed to the client that asked for it.
  const audiences = [claims.aud].flat();
  if (has('azp')) return !audiences.includes(claims.azp);
  return has('client_id', 'cid', 'appid') || audiences.every((audience) => isSameAudience(audience, resource));
}
