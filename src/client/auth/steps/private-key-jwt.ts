import { toError } from '../../../protocol/errors.js';
import { fromBase64, fromUtf8, randomId, toBase64Url, utf8 } from '../../../util/bytes.js';
import type { AddClientAuthentication } from '../provider.js';

/** A PKCS #8 PEM as text or bytes, or a JWK. For the HS algorithms, the shared secret. */
export type SigningKey = string | Uint8Array | Record<string, unknown>;

export interface AssertionOptions {
  /** The `aud` claim. By default the issuer's identifier, or for Okta and Microsoft Entra ID its token endpoint. */
  audience?: string | URL;
  /** The `kid` header, which tells the issuer which of the client's keys to use. By default that of a JWK. */
  keyId?: string;
  /** The key's X.509 certificate as PEM. Its thumbprints go in the `x5t` and `x5t#S256` headers, as Entra requires. */
  certificate?: string | Uint8Array;
  claims?: Record<string, unknown>;
}

/** The token endpoints of Okta and Entra, on any domain. Both document the endpoint as the assertion's audience. */
const ENDPOINT_AS_AUDIENCE = /^\/oauth2(?:\/[^/]+)?\/v1\/token$|\/oauth2\/v2\.0\/token$/;

export function addClientAssertion(params: URLSearchParams, assertion: string): void {
  params.set('client_assertion_type', 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer');
  params.set('client_assertion', assertion);
}

/** Client authentication by a JWT that is signed afresh for each token request. */
export function createPrivateKeyJwtAuth(
  options: {
    issuer: string;
    subject: string;
    privateKey: SigningKey;
    alg: string;
    /** 300 by default. */
    lifetimeSeconds?: number;
  } & AssertionOptions,
): AddClientAuthentication {
  const { issuer, subject, privateKey, alg, audience, lifetimeSeconds = 300, claims } = options;
  const kid = options.keyId ?? (privateKey as { kid?: string } | undefined)?.kid;
  const certificate = options.certificate === undefined ? undefined : readCertificate(options.certificate);
  return async (_headers, params, url, metadata) => {
    const { SignJWT } = await import('jose');
    const iat = Math.floor(Date.now() / 1000);
    const aud = String(audience ?? defaultAudience(new URL(url), metadata?.issuer));
    const standard = { iss: issuer, sub: subject, aud, iat, exp: iat + lifetimeSeconds, jti: randomId() };
    const jwt = new SignJWT({ ...standard, ...(certificate && { nbf: iat }), ...claims });
    const key = await importKey(privateKey, alg).catch((cause) => {
      const hint = 'It must be a JWK or a PKCS #8 PEM (convert with `openssl pkcs8 -topk8 -nocrypt`)';
      throw new TypeError(`privateKey cannot be used for ${alg}: ${toError(cause).message}. ${hint}`, { cause });
    });
    const header = { alg, typ: 'JWT', kid, ...(certificate && (await thumbprintsOf(certificate))) };
    addClientAssertion(params, await jwt.setProtectedHeader(header).sign(key));
  };
}

/** Picks the default `aud`. Never an endpoint at another origin, or one issuer could get an assertion for another. */
function defaultAudience(endpoint: URL, issuer: string | undefined): string | URL {
  if (!issuer) return endpoint;
  return ENDPOINT_AS_AUDIENCE.test(endpoint.pathname) && endpoint.origin === new URL(issuer).origin ? endpoint : issuer;
}

/** The DER bytes of the first certificate in a PEM file. */
function readCertificate(pem: string | Uint8Array): Uint8Array<ArrayBuffer> {
  const text = typeof pem === 'string' ? pem : fromUtf8(pem);
  const base64 = /-----BEGIN CERTIFICATE-----([\s\dA-Za-z+/=]+)-----END/.exec(text)?.[1];
  if (!base64) throw new TypeError('certificate must be the text of a PEM file, with -----BEGIN CERTIFICATE-----');
  return fromBase64(base64);
}

async function thumbprintsOf(der: Uint8Array<ArrayBuffer>): Promise<Record<string, string>> {
  const hash = async (name: string): Promise<string> =>
    toBase64Url(new Uint8Array(await crypto.subtle.digest(name, der)));
  return { x5t: await hash('SHA-1'), 'x5t#S256': await hash('SHA-256') };
}

async function importKey(key: SigningKey, alg: string): Promise<CryptoKey | Uint8Array> {
  const { importJWK, importPKCS8 } = await import('jose');
  if (typeof key !== 'string' && !(key instanceof Uint8Array)) return importJWK(key, alg);
  if (alg.startsWith('HS')) return typeof key === 'string' ? utf8(key) : key;
  return importPKCS8((typeof key === 'string' ? key : fromUtf8(key)).trim(), alg);
}
