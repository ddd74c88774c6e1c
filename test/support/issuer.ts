import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { exportJWK, generateKeyPair, type JWK, SignJWT } from 'jose';

type Claims = Record<string, unknown>;

export type MockIssuer = Awaited<ReturnType<typeof startIssuer>>;

/** An authorization server on loopback with metadata, keys and introspection. Tokens are minted by calling it. */
export async function startIssuer({ path = '', metadataAt = `/.well-known/oauth-authorization-server${path}` } = {}) {
  let signer = await newKey('ES256');
  const opaque = new Map<string, Claims>();
  const credentials = { clientId: 'resource-server', clientSecret: 's3:cr et' };

  const http = createServer(async (req, res) => {
    const body = await text(req);
    const reply = (status: number, json: unknown) => res.writeHead(status).end(JSON.stringify(json));
    issuer.requests.push(String(req.url));
    if (issuer.down) return reply(502, 'down');
    if (req.url === metadataAt) return reply(200, issuer.metadata);
    if (req.url === '/keys') return reply(200, { keys: issuer.keys });
    if (req.url !== '/introspect') return reply(403, 'a CDN is in the way');
    const given = atob(req.headers.authorization?.slice('Basic '.length) ?? '').split(':');
    if (`${given.map(decodeURIComponent)}` !== `${Object.values(credentials)}`) return reply(401, {});
    const claims = opaque.get(String(new URLSearchParams(body).get('token')));
    return reply(200, { active: claims !== undefined, ...claims });
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
  const url = origin + path;
  const usual = (): Claims => ({ iss: url, sub: 'alice', client_id: 'app', exp: Math.floor(Date.now() / 1000) + 3600 });

  const issuer = {
    url,
    /** For the `introspection` option. */
    credentials,
    metadata: { issuer: url, jwks_uri: `${origin}/keys`, introspection_endpoint: `${origin}/introspect` } as Claims,
    keys: [signer.jwk],
    /** The path of every request so far. */
    requests: [] as string[],
    down: false,

    /** A signed access token. Give `aud`; a claim given as undefined is left out. */
    token: (claims: Claims, header: Claims = {}): Promise<string> =>
      new SignJWT({ ...usual(), jti: randomUUID(), ...claims })
        .setProtectedHeader({ alg: String(signer.jwk.alg), kid: signer.jwk.kid, typ: 'at+jwt', ...header })
        .sign(signer.privateKey),

    opaqueToken(claims: Claims): string {
      const token = randomUUID();
      opaque.set(token, { ...usual(), ...claims });
      return token;
    },

    revoke: (token: string): boolean => opaque.delete(token),

    /** Signs with a new key from now on, and publishes it beside the old ones. */
    async rotate(alg = 'ES256'): Promise<void> {
      signer = await newKey(alg);
      issuer.keys.push(signer.jwk);
    },

    close(): void {
      http.close();
      http.closeAllConnections();
    },
  };
  return issuer;
}

async function newKey(alg: string): Promise<{ privateKey: CryptoKey; jwk: JWK }> {
  const { privateKey, publicKey } = await generateKeyPair(alg);
  return { privateKey, jwk: { ...(await exportJWK(publicKey)), alg, kid: randomUUID() } };
}
