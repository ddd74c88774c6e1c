import type { AuthInfo } from '../../protocol/auth-info.js';
import { LruMap } from '../../protocol/lru.js';
import type { MaybePromise } from '../../protocol/maybe-promise.js';
import type { Check } from './claims.js';

const MAX_TOKENS = 10_000;

export type Verify = (token: string) => MaybePromise<AuthInfo>;

/** Verifies a token once for all the requests that carry it, until it expires or is due to be verified again. */
export function remembering(verify: Check, lifetimeMs: number): Verify {
  const verified = new LruMap<string, { auth: AuthInfo; until: number }>(MAX_TOKENS);
  // Apart, so that strangers' tokens push no good one out.
  const pending = new Map<string, Promise<AuthInfo>>();

  async function verifyAndKeep(token: string): Promise<AuthInfo> {
    verified.delete(token);
    const auth = await verify(token).finally(() => pending.delete(token));
    verified.set(token, { auth, until: Math.min(Date.now() + lifetimeMs, (auth.expiresAt ?? Infinity) * 1000) });
    return auth;
  }

  return (token) => {
    const known = verified.get(token);
    if (known && known.until > Date.now()) return known.auth;
    const verifying = pending.get(token) ?? verifyAndKeep(token);
    pending.set(token, verifying);
    return verifying;
  };
}
