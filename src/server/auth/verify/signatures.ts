import type { JWK, JWSHeaderParameters } from 'jose';
import { DPOP_SUPPORTED_ALGS } from '../../../protocol/oauth/oauth.js';
import { RemoteValue } from '../caches.js';
import { keyMaySignFor } from './entra.js';
import type { Issuer } from './issuer.js';

/** Public-key algorithms only. `Ed25519` is the newer name of `EdDSA`. */
export const ALGORITHMS: string[] = [...DPOP_SUPPORTED_ALGS, 'Ed25519'];
const KEYS_MAX_AGE_MS = 5 * 60_000;
/** The least time between key reloads caused by an unknown key, since anyone can send such a token. */
const UNKNOWN_KEY_PAUSE_MS = 10_000;

export type Jose = typeof import('jose');

/** Verifies a signature whose `alg` is in `ALGORITHMS`. `signer`, the token's issuer, selects a tenant's keys. */
export type SignatureCheck = (token: string, header: JWSHeaderParameters, signer: string) => Promise<boolean>;

/** Checks signatures against the keys that an issuer publishes. */
export function signatureCheck(jose: Jose, issuer: Issuer, jwksUri: string | URL | undefined): SignatureCheck {
  const loadKeys = async (): Promise<SignatureCheck> => {
    const { keys } = await issuer.ask('jwks_uri', jwksUri);
    if (!Array.isArray(keys) || keys.length === 0) throw new Error('it lists no keys');
    return checkWith(jose, keys);
  };
  const keys = new RemoteValue(() => issuer.attempt(loadKeys), KEYS_MAX_AGE_MS);
  let lastReloadAt = 0;

  function newerKeys(): Promise<SignatureCheck> {
    if (Date.now() - lastReloadAt < UNKNOWN_KEY_PAUSE_MS) return keys.reload(KEYS_MAX_AGE_MS);
    lastReloadAt = Date.now();
    return keys.reload();
  }

  return async (token, header, signer) => {
    const known = await keys.get();
    if (await known(token, header, signer)) return true;
    const newer = await newerKeys();
    return newer !== known && newer(token, header, signer);
  };
}

/** Verifies with a fixed key set. Keys are selected here and cached, since jose's own selection copies the token. */
function checkWith({ compactVerify, createLocalJWKSet, errors }: Jose, keys: JWK[]): SignatureCheck {
  const all = createLocalJWKSet({ keys });
  const chosen = new Map<string, CryptoKey[]>();

  async function choose({ alg, kid }: JWSHeaderParameters, signer: string): Promise<CryptoKey[]> {
    const allowed = keys.filter((key) => keyMaySignFor(key, signer));
    const set = allowed.length < keys.length ? createLocalJWKSet({ keys: allowed }) : all;
    const found: CryptoKey[] = [];
    try {
      found.push(await set({ alg, kid }));
    } catch (error) {
      if (error instanceof errors.JWKSMultipleMatchingKeys) for await (const key of error) found.push(key);
    }
    return found;
  }

  return async (token, header, signer) => {
    const name = JSON.stringify([signer, header.alg, header.kid]);
    const candidates = chosen.get(name) ?? (await choose(header, signer));
    // Only a published key id is kept, which bounds the map.
    if (candidates.length > 0) chosen.set(name, candidates);
    for (const key of candidates) {
      try {
        await compactVerify(token, key, { algorithms: [String(header.alg)] });
        return true;
      } catch {
        // Another key may have the same id.
      }
    }
    return false;
  };
}
