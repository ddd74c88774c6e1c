import { inspect } from 'node:util';
import { OAuthError } from 'mcpwire/server';
import { describe, expect, it, vi } from 'vitest';
import { gate, type Json } from '../support/wire.js';
import { advance, bearer, issuerForTest, now, RESOURCE, setUp } from './set-up.js';

const count = (requests: string[], path: string) => requests.filter((each) => each === path).length;

describe("finding the issuer's keys", () => {
  it.each([
    ['', '/.well-known/oauth-authorization-server'],
    ['', '/.well-known/openid-configuration'],
    ['/realms/a', '/.well-known/oauth-authorization-server/realms/a'],
    ['/realms/a', '/.well-known/openid-configuration/realms/a'],
    ['/realms/a', '/realms/a/.well-known/openid-configuration'],
  ])('works for the path %j with metadata at %s, and 403 elsewhere', async (path, metadataAt) => {
    const { token, status } = await setUp({}, { issuer: await issuerForTest({ path, metadataAt }) });
    expect(await status(token())).toBe(200);
  });

  it('asks once for many first calls, and not at all before them', async () => {
    const { issuer, token, status } = await setUp();
    expect(issuer.requests).toEqual([]);
    const statuses = await Promise.all(Array.from({ length: 20 }, () => status(token())));
    expect([new Set(statuses), issuer.requests.length]).toEqual([new Set([200]), 2]);
  });

  it('needs no metadata with jwksUri', async () => {
    const issuer = await issuerForTest();
    const { token, status } = await setUp({ jwksUri: String(issuer.metadata.jwks_uri) }, { issuer });
    expect([await status(token()), issuer.requests]).toEqual([200, ['/keys']]);
  });

  it.each<[Json, string]>([
    [{ issuer: 'https://other.test' }, 'names another issuer'],
    [{ issuer: 7 }, 'not valid: issuer'],
    [{ padding: 'x'.repeat(2 ** 20) }, 'larger than 1 MiB'],
    [{ jwks_uri: undefined }, 'jwks_uri'],
    [{ jwks_uri: 'ftp://127.0.0.1/keys' }, 'https'],
  ])('trusts no faulty metadata (%#), and tells the operator', async (change, cause) => {
    const { issuer, token, status, errors } = await setUp();
    Object.assign(issuer.metadata, change);
    expect([await status(token()), errors.map(String)]).toEqual([503, [expect.stringContaining(cause)]]);
  });

  it('follows a rotation at once, also where tokens name no key', async () => {
    const { issuer, token, status } = await setUp();
    expect(await status(token())).toBe(200);
    await issuer.rotate();
    expect(await Promise.all([status(token()), status(token())])).toEqual([200, 200]);
    expect(await status(token({}, { kid: undefined }))).toBe(200);
    expect(count(issuer.requests, '/keys')).toBe(2);
  });

  it('takes Ed25519 under both of its names', async () => {
    for (const alg of ['EdDSA', 'Ed25519']) {
      const { issuer, token, status } = await setUp();
      await issuer.rotate(alg);
      expect(await status(token())).toBe(200);
    }
  });

  it('does not ask again for every unknown key', async () => {
    const { issuer, token, status } = await setUp();
    for (let n = 0; n < 20; n++) expect(await status(token({}, { kid: `unknown-${n}` }))).toBe(401);
    expect(count(issuer.requests, '/keys')).toBe(2);
    await issuer.rotate('RS256');
    advance(10);
    expect(await status(token())).toBe(200);
  });

  it('stops taking a token whose key was withdrawn', async () => {
    const { issuer, token, status } = await setUp();
    const text = await token();
    expect(await status(text)).toBe(200);
    await issuer.rotate();
    issuer.keys.shift();
    advance(300);
    expect(await status(text)).toBe(401);
  });
});

describe('an outage of the issuer', () => {
  it('is a 503 with no challenge, is reported once, and ends by itself', async () => {
    const { issuer, token, send, status, errors } = await setUp();
    issuer.down = true;
    advance(0);
    for (let n = 0; n < 5; n++) {
      const { status, challenge, headers } = await send(bearer(await token()));
      expect([status, challenge, headers.get('retry-after')]).toEqual([503, null, '1']);
    }
    expect([issuer.requests.length, errors.map(String)]).toEqual([2, [expect.stringContaining('HTTP 502')]]);
    expect(await status(token({ exp: now() - 1 }))).toBe(401);
    issuer.down = false;
    advance(1);
    expect(await status(token())).toBe(200);
  });

  it('is named when nothing listens', async () => {
    const { issuer, token, status, errors } = await setUp();
    issuer.close();
    expect([await status(token()), String(errors)]).toEqual([503, expect.stringContaining('ECONNREFUSED')]);
  });

  it('is ridden out on the keys at hand, for a day', async () => {
    const { issuer, token, status } = await setUp();
    expect(await status(token())).toBe(200);
    issuer.down = true;
    advance(2 * 3600);
    expect([await status(token()), await status(token())]).toEqual([200, 200]);
    expect(await status(token({}, { kid: 'perhaps-new' }))).toBe(503);
    advance(22 * 3600);
    expect(await status(token())).toBe(503);
  });

  it('is assumed when it lists no keys', async () => {
    const { issuer, token, status } = await setUp();
    expect(await status(token())).toBe(200);
    issuer.keys.length = 0;
    advance(600);
    expect(await status(token())).toBe(200);
  });
});

describe('introspection', () => {
  async function introspecting(options: Json = {}) {
    const issuer = await issuerForTest();
    const server = await setUp({ introspection: { ...issuer.credentials, ...options } }, { issuer });
    return { ...server, opaque: (claims: Json = {}) => issuer.opaqueToken({ aud: RESOURCE, ...claims }) };
  }

  it('asks once for many calls, and sees a revocation within 30 seconds', async () => {
    const { issuer, opaque, status, caller } = await introspecting();
    const text = opaque({ scope: 'read', exp: undefined, nbf: null });
    const callers = await Promise.all(Array.from({ length: 10 }, () => caller(text)));
    expect(callers[9]).toMatchObject({ subject: 'alice', clientId: 'app', scopes: ['read'] });
    issuer.revoke(text);
    expect([await status(text), count(issuer.requests, '/introspect')]).toEqual([200, 1]);
    advance(30);
    expect(await status(text)).toBe(401);
  });

  it('asks every time with cacheSeconds 0', async () => {
    const { issuer, opaque, status } = await introspecting({ cacheSeconds: 0 });
    const text = opaque();
    expect([await status(text), issuer.revoke(text), await status(text)]).toEqual([200, true, 401]);
  });

  it('checks what the issuer says of an active token', async () => {
    const { opaque, status } = await introspecting();
    const faults = [
      { aud: 'other' },
      { aud: undefined },
      { exp: 1 },
      { iss: 'other' },
      { token_type: 'refresh_token' },
    ];
    for (const claims of faults) expect(await status(opaque(claims))).toBe(401);
    expect(await status(opaque({ active: 'false' }))).toBe(503);
  });

  it("does not blame the caller for this server's wrong credentials", async () => {
    const { opaque, status, errors } = await introspecting({ clientSecret: 'wrong-secret' });
    const text = opaque();
    expect([await status(text), String(errors)]).toEqual([
      503,
      expect.stringContaining('/introspect answered HTTP 401'),
    ]);
    expect(inspect(errors)).not.toMatch(new RegExp(`${text}|wrong-secret`));
  });

  it('has a bound on the questions that are open at once', async () => {
    const answers = gate();
    const ask = vi.fn(() => answers.opened.then(() => Response.json({ active: false })));
    const introspection = { clientId: 'a', clientSecret: 'b', endpoint: 'https://issuer.test/introspect' };
    const { handler } = await setUp({ introspection, fetch: ask });
    const post = (token: string) => handler.fetch(new Request(RESOURCE, { method: 'POST', headers: bearer(token) }));
    await post('');
    const open = Array.from({ length: 256 }, (_, n) => post(`token-${n}`));
    expect((await post('one-more')).status).toBe(503);
    answers.open();
    await Promise.all(open);
    expect([ask.mock.calls.length, (await post('one-more')).status]).toEqual([256, 401]);
  });
});

describe('a verifier of your own', () => {
  const usual = { token: 't', clientId: 'app', scopes: ['read'] };
  const verifying = (verifyAccessToken: (token: string) => Json) =>
    setUp({ issuer: undefined, verifier: { verifyAccessToken } });

  it('is asked on every request', async () => {
    const verify = vi.fn(async () => usual);
    const { caller, status } = await verifying(verify);
    expect([await caller('key'), await status('key')]).toEqual([
      expect.objectContaining({ ...usual, token: 'key' }),
      200,
    ]);
    expect(verify.mock.calls).toEqual([['key'], ['key']]);
  });

  it.each<[Json, number]>([
    [{ ...usual, resource: new URL(RESOURCE), expiresAt: now() + 3600 }, 200],
    [{ ...usual, resource: new URL('https://other.test/mcp') }, 401],
    [{ ...usual, expiresAt: 0 }, 401],
    [{ ...usual, expiresAt: Number.NaN }, 401],
    [{ ...usual, scopes: 'read-write' }, 500],
    [{ active: false }, 500],
    [undefined, 401],
    [false, 401],
  ])('that gives %j leads to %i', async (answer, expected) => {
    const { status } = await verifying(() => answer);
    expect(await status('key')).toBe(expected);
  });

  it.each<[Error, number]>([
    [new OAuthError('invalid_token', 'secret-key is "unknown"\r\nx-injected: 1'), 401],
    [new OAuthError('temporarily_unavailable', 'busy'), 503],
    [Object.assign(new Error('No row for secret-key'), { request: { token: 'secret-key' } }), 500],
  ])('that throws %s leads to %i, with the token kept out of the reply and the log', async (error, expected) => {
    const { send, errors } = await verifying(() => Promise.reject(error));
    const { status, headers, body } = await send(bearer('secret-key'));
    expect([status, headers.has('x-injected')]).toEqual([expected, false]);
    expect(errors.map(String)).toEqual(expected === 500 ? ['Error: No row for [token]'] : []);
    expect(inspect([[...headers], body, errors], { depth: 9 })).not.toContain('secret-key');
  });
});
