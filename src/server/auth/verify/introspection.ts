import { basicAuthorization } from '../../../protocol/oauth/request.js';
import type { Verify } from '../caches.js';
import type { IntrospectionOptions } from '../options.js';
import { cannotCheck, invalidToken } from '../token.js';
import { type Claims, type Expected, readClaims } from './claims.js';
import type { Issuer } from './issuer.js';

/** Anyone can send a new token, so this bounds the concurrent requests to the issuer. */
const MAX_OPEN_REQUESTS = 256;
/** A request stops counting as open after this long. On Cloudflare Workers it never settles if its caller leaves. */
const ABANDONED_AFTER_MS = 30_000;

/** Makes a verifier that sends each token to the issuer's introspection endpoint (RFC 7662). */
export function introspector(issuer: Issuer, expected: Expected, options: IntrospectionOptions): Verify {
  const { clientId, clientSecret, endpoint } = options;
  const headers = {
    authorization: basicAuthorization(clientId, clientSecret),
    'content-type': 'application/x-www-form-urlencoded',
  };
  const open = new Set<{ sentAt: number }>();

  async function ask(token: string): Promise<Claims> {
    const body = String(new URLSearchParams({ token, token_type_hint: 'access_token' }));
    const claims = await issuer.ask('introspection_endpoint', endpoint, { method: 'POST', headers, body });
    if (typeof claims.active !== 'boolean') throw new Error('it did not say whether a token is active');
    return claims;
  }

  return async (token) => {
    for (const oldest of open) {
      if (Date.now() - oldest.sentAt < ABANDONED_AFTER_MS) break;
      open.delete(oldest);
    }
    if (open.size >= MAX_OPEN_REQUESTS) throw cannotCheck();
    const request = { sentAt: Date.now() };
    open.add(request);
    const claims = await issuer.attempt(() => ask(token)).finally(() => open.delete(request));
    if (!claims.active) throw invalidToken('The token has expired, was revoked, or is unknown');
    return readClaims(token, claims, expected);
  };
}
