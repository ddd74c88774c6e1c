import { DpopSession } from '../../../client/auth/dpop.js';
import type { TokenFile } from './token-file.js';

const alg = 'ES256';

/** A session on the file's key, which is made on first need. Bound tokens are useless without it. */
export async function loadDpopSession(file: TokenFile): Promise<DpopSession> {
  const { calculateJwkThumbprint, exportJWK, generateKeyPair, importJWK } = await import('jose');
  let { dpopKey } = await file.read();
  if (!dpopKey) {
    const fresh = await exportJWK((await generateKeyPair(alg, { extractable: true })).privateKey);
    ({ dpopKey } = await file.update((contents) => ({ dpopKey: contents.dpopKey ?? { ...fresh } })));
  }
  const { d, ...publicJwk } = dpopKey ?? {};
  const privateKey = (await importJWK({ ...publicJwk, d: String(d) }, alg)) as CryptoKey;
  const publicKey = (await importJWK(publicJwk, alg)) as CryptoKey;
  const thumbprint = await calculateJwkThumbprint(publicJwk);
  return DpopSession.create({ keyPair: { privateKey, publicKey, publicJwk, thumbprint, alg } });
}
