import type { JWSHeaderParameters } from 'jose';
import { fromBase64 } from '../../../util/bytes.js';
import type { Verify } from '../caches.js';
import { checkExpiry, invalidToken, isSameAudience } from '../token.js';
import { type Claims, type Expected, notAnAccessToken, readClaims } from './claims.js';
import { findTenant } from './entra.js';
import type { Issuer } from './issuer.js';
import { ALGORITHMS, type Jose, type SignatureCheck, signatureCheck } from './signatures.js';

/** Cached, since `import()` is slow even for a module that is already loaded. */
let jose: Jose | undefined;

/** Checks signed tokens against the issuer's keys. */
export function jwtVerifier(issuer: Issuer, expected: Expected, jwksUri: string | URL | undefined): Verify {
  let isSigned: SignatureCheck | undefined;
  let isSignedAsV1: SignatureCheck | undefined;

  return async (token) => {
    jose ??= await import('jose');
    // The claims come first, so that a token which is no good anyway costs neither a signature check nor a request.
    const { header, claims } = decode(jose, token);
    if (!ALGORITHMS.includes(header.alg ?? ''))
      throw invalidToken(`The token must be signed with ${ALGORITHMS.join(', ')}`);
    if (claims.iss === undefined) throw invalidToken('The token names no issuer');
    checkExpiry(claims.exp);
    const auth = readClaims(token, claims, expected);
    if (!isAccessToken(header.typ, claims, expected)) throw notAnAccessToken();

    const signer = String(auth.issuer);
    isSigned ??= signatureCheck(jose, issuer, jwksUri);
    if (await isSigned(token, header, signer)) return auth;
    if (!jwksUri && findTenant(claims, expected.issuer, expected.tenants)?.isV1) {
      // Entra's two endpoints usually list the same keys, but it promises those of v1.0 tokens only at the older one.
      isSignedAsV1 ??= signatureCheck(jose, issuer.v1Endpoint(), undefined);
      if (await isSignedAsV1(token, header, signer).catch(() => false)) return auth;
    }
    throw invalidToken("The token is not signed with one of the issuer's keys");
  };
}

/** An issuer's tokens mostly have the same header, so the last one is kept. */
let last: { text: string; header: JWSHeaderParameters } | undefined;

function decode(
  { decodeJwt, decodeProtectedHeader }: Jose,
  token: string,
): { header: JWSHeaderParameters; claims: Claims } {
  try {
    const text = token.slice(0, token.indexOf('.'));
    if (last?.text !== text) last = { text, header: decodeProtectedHeader(token) };
    return { header: last.header, claims: decodeJwt(token) };
  } catch {
    throw invalidToken('The token is not a JWT, and this server is not set up for introspection');
  }
}

/** Tells access tokens from an issuer's other JWTs, such as ID tokens: by `typ` if that says, or else by claims. */
function isAccessToken(typ: unknown, claims: Claims, expected: Expected): boolean {
  const type = String(typ ?? 'jwt')
    .toLowerCase()
    .replace('application/', '');
  if (type !== 'jwt') return type === 'at+jwt';
  if (claims.typ === 'Bearer' || claims.token_use === 'access') return true;
  const has = (...names: string[]): boolean => names.some((name) => claims[name] !== undefined);
  if (has('c_hash', 'events')) return false;
  if (has('at_hash')) return isDexSubject(claims.sub) && checkDexAudience(claims, expected);
  // Azure AD B2C copies the nonce of a login into the access token.
  if (has('nonce')) return has('scp') && has('azp');
  // Entra says how the client authenticated, and WorkOS names the user's consent.
  if (has('scope', 'scp', 'azpacr', 'appidacr') || String(claims.sid).startsWith('app_consent_')) return true;
  // An ID token is addressed to the client that asked for it.
  const audiences = [claims.aud].flat();
  if (has('azp')) return !audiences.includes(claims.azp);
  return has('client_id', 'cid', 'appid') || audiences.every((audience) => isSameAudience(audience, expected.resource));
}

/**
 * Dex's access tokens look like its ID tokens. So this throws unless the audience names this server as a party
 * other than the client (`azp`), which rules out a token that only signs a user in to that client.
 */
function checkDexAudience({ aud, azp }: Claims, { audiences }: Expected): true {
  const peers = azp === undefined ? [] : [aud].flat().filter((name) => name !== azp);
  if (peers.some((peer) => audiences.some((each) => isSameAudience(peer, each)))) return true;
  const scope = `audience:server:client_id:${audiences[1] ?? audiences[0]}`;
  throw invalidToken(`The token is an ID token of Dex. Log in as another client, with the scope ${scope}`);
}

/** Dex's subject is a protobuf message in base64url: a user id as field 1, and a connector id as field 2. */
function isDexSubject(sub: unknown): boolean {
  if (typeof sub !== 'string' || !/^C[\w-]+$/.test(sub) || sub.length % 4 === 1) return false;
  const bytes = fromBase64(sub);
  let at = 0;
  for (const tag of [0x0a, 0x12]) {
    const [found, low = 0, high = 0] = bytes.subarray(at);
    if (found !== tag) return false;
    at += low < 128 ? 2 + low : 3 + (low - 128) + 128 * high;
  }
  return at === bytes.length;
}
