// DPoP (RFC 9449) binds an access token to a key. This file creates the key and signs a proof for each request.
import { DPOP_SUPPORTED_ALGS } from '../../protocol/oauth/oauth.js';
import { digest, randomId } from '../../util/bytes.js';
import { LruMap } from '../../util/lru.js';

const MAX_NONCES = 100;

export type DpopAlg = (typeof DPOP_SUPPORTED_ALGS)[number];

// Node's types have no global names for these two, which come with TypeScript's DOM library.
type CryptoKey = Parameters<typeof crypto.subtle.exportKey>[1];
type JsonWebKey = Partial<Record<'kty' | 'alg' | 'use' | 'crv' | 'x' | 'y' | 'n' | 'e', string>>;

export interface DpopKeyPair {
  privateKey: CryptoKey;
  publicKey: CryptoKey;
  publicJwk: JsonWebKey;
  /** The hash of the public key. The issuer binds tokens to it. */
  thumbprint: string;
  alg: DpopAlg;
}

export interface GenerateDpopKeyPairOptions {
  /** ES256 by default. */
  alg?: DpopAlg;
  /** Makes the private key exportable, so that it can be stored. Off by default. */
  extractable?: boolean;
}

export interface DpopProofRequest {
  /** The method of the request. */
  htm: string;
  /** Its URL. */
  htu: string | URL;
  accessToken?: string;
  /** By default, the last nonce from the URL's origin. */
  nonce?: string;
}

/** Makes a key that signs DPoP proofs. */
export async function generateDpopKeyPair(options: GenerateDpopKeyPairOptions = {}): Promise<DpopKeyPair> {
  const { alg = 'ES256', extractable = false } = options;
  if (!DPOP_SUPPORTED_ALGS.includes(alg)) throw new TypeError(`${alg} cannot sign DPoP proofs`);
  const { generateKeyPair, exportJWK, calculateJwkThumbprint } = await import('jose');
  const { privateKey, publicKey } = await generateKeyPair(alg, { extractable });
  const publicJwk = await exportJWK(publicKey);
  return { privateKey, publicKey, publicJwk, thumbprint: await calculateJwkThumbprint(publicJwk), alg };
}

/** A DPoP key, and the nonce that each origin gave last. */
export class DpopSession {
  readonly thumbprint: string;
  readonly alg: DpopAlg;
  readonly publicJwk: JsonWebKey;
  readonly #privateKey: CryptoKey;
  readonly #nonces = new LruMap<string, string>(MAX_NONCES);

  private constructor(keyPair: DpopKeyPair) {
    this.thumbprint = keyPair.thumbprint;
    this.alg = keyPair.alg;
    this.publicJwk = keyPair.publicJwk;
    this.#privateKey = keyPair.privateKey;
  }

  static async create(options: { alg?: DpopAlg; keyPair?: DpopKeyPair } = {}): Promise<DpopSession> {
    return new DpopSession(options.keyPair ?? (await generateDpopKeyPair({ alg: options.alg })));
  }

  nonceFor(url: string | URL): string | undefined {
    return this.#nonces.get(new URL(url).origin);
  }

  rememberNonce(url: string | URL, nonce: string): void {
    this.#nonces.set(new URL(url).origin, nonce);
  }

  /** Remembers the nonce of a response, if it has one. */
  observeNonce(response: Pick<Response, 'headers'>, url: string | URL): void {
    const nonce = response.headers.get('dpop-nonce');
    if (nonce) this.rememberNonce(url, nonce);
  }

  /** Signs a proof, good for one request. */
  async buildProof({ htm, htu, accessToken, nonce = this.nonceFor(htu) }: DpopProofRequest): Promise<string> {
    const { SignJWT } = await import('jose');
    const { origin, pathname } = new URL(htu);
    const ath = accessToken === undefined ? undefined : await digest(accessToken);
    return new SignJWT({ htm: htm.toUpperCase(), htu: origin + pathname, jti: randomId(), ath, nonce })
      .setProtectedHeader({ typ: 'dpop+jwt', alg: this.alg, jwk: this.publicJwk })
      .setIssuedAt()
      .sign(this.#privateKey);
  }
}
