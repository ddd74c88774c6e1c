import { lookup } from 'node:dns/promises';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { advance } from '../server-auth/set-up.js';
import type { Json } from '../support/wire.js';
import { ORIGIN, REDIRECT, setUp } from './set-up.js';

vi.mock('node:dns/promises', () => ({ lookup: vi.fn() }));

describe('it refuses', () => {
  test('a replayed code, and ends the login that the code began', async () => {
    const { register, authorize, redeem, call } = await setUp();
    const { client_id } = await register();
    const { code } = await authorize(client_id);
    const { access_token } = await redeem(client_id, code);
    expect((await call(access_token)).status).toBe(200);
    expect([(await redeem(client_id, code)).error, (await call(access_token)).status]).toEqual(['invalid_grant', 401]);
  });

  test('a reused refresh token, and ends its login', async () => {
    const { logIn, refresh, call } = await setUp();
    const login = await logIn();
    const next = await refresh(login, login.refresh_token);
    expect((await refresh(login, login.refresh_token)).error).toBe('invalid_grant');
    expect([(await refresh(login, next.refresh_token)).error, (await call(next.access_token)).status]).toEqual([
      'invalid_grant',
      401,
    ]);
  });

  test('a second use of a code that comes at the same moment', async () => {
    const { register, authorize, redeem } = await setUp();
    const { client_id } = await register();
    const { code } = await authorize(client_id);
    const answers = await Promise.all([1, 2].map(() => redeem(client_id, code)));
    expect(answers.map(({ error }) => error)).toContain('invalid_grant');
  });

  test("a share in another client's refresh", async () => {
    const { register, logIn, refresh } = await setUp();
    const [login, other] = [await logIn(), await register()];
    const answers = await Promise.all([login, other].map((client) => refresh(client, login.refresh_token)));
    expect(answers.map(({ error }) => error)).toEqual([undefined, 'invalid_grant']);
  });

  test.each(['authorize', 'authorize/', 'authorize//'])(
    'to send a browser from /oauth/%s to a client unasked',
    async (path) => {
      const { register, authorizeUrl, newBrowser } = await setUp();
      const url = authorizeUrl((await register()).client_id, { response_mode: 'form_post', code_challenge: '' });
      const page = await newBrowser().go(url.replace('authorize', path));
      expect([page.status, page.text]).toEqual([400, expect.stringContaining('The sign-in failed')]);
      expect(page.text).not.toMatch(/<form|<script/);
    },
  );

  test('a consent with cookies that another site of the domain could have set', async () => {
    const { register, authorizeUrl, newBrowser } = await setUp();
    const [starter, user] = [newBrowser(), newBrowser()];
    const page = await starter.go(authorizeUrl((await register()).client_id));
    for (const [name, value] of starter.cookies) if (!name.startsWith('__Host-')) user.cookies.set(name, value);
    expect([(await user.go(page.url)).status, (await user.answer(page)).status]).toEqual([400, 400]);
  });

  test('a changed redirect URI, verifier or client, and a request without PKCE', async () => {
    const { register, authorize, authorizeUrl, newBrowser, redeem } = await setUp();
    const { client_id } = await register();
    const page = await newBrowser().go(authorizeUrl(client_id, { redirect_uri: `${REDIRECT}/other` }));
    expect([page.status, page.text]).toEqual([400, expect.stringContaining('has not registered')]);
    const plain = await newBrowser().go(authorizeUrl(client_id, { code_challenge: '', code_challenge_method: '' }));
    expect([plain.status, plain.text]).toEqual([
      400,
      expect.stringContaining(`href="${REDIRECT}?error=invalid_request`),
    ]);
    const { code } = await authorize(client_id);
    for (const change of [
      { redirect_uri: `${REDIRECT}/other` },
      { code_verifier: 'w'.repeat(43) },
      { client_id: (await register()).client_id },
    ]) {
      expect((await redeem(client_id, code, change)).error).toBe('invalid_grant');
    }
  });

  test("a second client that rides on the first one's consent", async () => {
    const { register, authorize, authorizeUrl, newBrowser, provider } = await setUp();
    const user = newBrowser();
    const first = await user.go(authorizeUrl((await register()).client_id));
    await user.go((await user.answer(first)).url, { name: 'alice' });
    const { client_id } = await register({ client_name: 'Second' });
    const page = await user.go(authorizeUrl(client_id, { prompt: 'none' }));
    expect(page.text).toContain('Second');
    expect((await user.answer({ ...page, text: first.text })).status).toBe(403);
    expect((await user.answer(page, 'allow', { origin: 'https://other.mcp.test' })).status).toBe(403);
    expect([(await user.answer(page, 'deny')).query.error, provider.state.visits]).toEqual(['access_denied', 1]);
    expect(await authorize(client_id, {}, 'bob', user)).toHaveProperty('code');
  });

  test('a consent or a callback from another browser, and a callback that is repeated or late', async () => {
    const { register, authorizeUrl, newBrowser } = await setUp();
    const [user, other, url] = [newBrowser(), newBrowser(), authorizeUrl((await register()).client_id)];
    const page = await user.go(url);
    expect((await other.answer(page)).status).toBe(400);
    expect([...user.cookies.keys()].join()).not.toContain('state');
    const atProvider = await user.answer(page);
    await other.answer(await other.go(url));
    const stolen = await other.go(atProvider.url, { name: 'alice' });
    expect([stolen.status, stolen.text]).toEqual([400, expect.stringContaining('another browser')]);
    const cookies = [...user.cookies];
    expect((await user.go(stolen.url)).query).toHaveProperty('code');
    for (const [name, value] of cookies) user.cookies.set(name, value);
    expect((await user.go(stolen.url)).status).toBe(400);
    const late = await user.answer(await user.go(url));
    advance(601);
    expect((await user.go(late.url, { name: 'alice' })).status).toBe(400);
  });

  test("a consent form that is another sign-in's, has been used, or is late, once the store has lost its own", async () => {
    const { register, authorizeUrl, newBrowser, backend } = await setUp();
    const [user, url] = [newBrowser(), authorizeUrl((await register()).client_id)];
    const write = vi.spyOn(backend.store, 'write');
    const [late, page] = [await user.go(url), await user.go(url)];
    for (const [key] of write.mock.calls) await backend.store.remove(key);
    expect((await user.answer({ ...page, text: late.text })).status).toBe(400);
    expect((await newBrowser().answer(page)).status).toBe(400);

    const cookies = [...user.cookies];
    const signIn = async () => user.go((await user.answer(page)).url, { name: 'alice' });
    expect((await signIn()).query).toHaveProperty('code');
    for (const [name, value] of cookies) user.cookies.set(name, value);
    expect((await signIn()).status).toBe(400);
    advance(601);
    expect((await user.answer(late)).status).toBe(400);
  });

  test('a user whom allow turns down, or who cancels at the provider', async () => {
    const { register, authorize } = await setUp({ allow: ({ subject }) => subject === '101' });
    for (const name of ['mallory', '']) {
      const query = await authorize((await register()).client_id, {}, name);
      expect([query.error, query.code, query.state]).toEqual(['access_denied', undefined, 's']);
    }
  });

  test("the provider's own token, and our other tokens", async () => {
    const { logIn, call } = await setUp();
    const login = await logIn({ scope: 'openid' });
    const others = [(await call(login.access_token, 'token')).text, login.refresh_token, login.id_token];
    for (const token of others) expect([typeof token, (await call(token)).status]).toEqual(['string', 401]);
    advance(3601);
    expect((await call(login.access_token)).status).toBe(401);
  });

  test.each(['iss', 'aud', 'nonce'])('an ID token with another %s', async (claim) => {
    const { register, authorize, provider, errors } = await setUp({}, 'entra');
    provider.state.claims = { [claim]: 'other' };
    expect((await authorize((await register()).client_id)).error).toBe('server_error');
    expect(errors[0].message).toContain(claim);
  });
});

test('the consent page names the client and its address as text, and cannot be framed', async () => {
  const { register, authorizeUrl, newBrowser } = await setUp();
  const { client_id } = await register({ client_name: `<img src=x>\u202e${'\u0301'.repeat(9)}` });
  const { text, headers } = await newBrowser().go(authorizeUrl(client_id, { scope: '<b>' }));
  expect(text).not.toMatch(/<img|<b>|<script|\u202e|\u0301{4}/);
  for (const shown of ['&#60;img src=x&#62;', REDIRECT, 'read:org']) expect(text).toContain(shown);
  expect(headers.get('content-security-policy')).toContain("frame-ancestors 'none'");
});

describe('a registration', () => {
  test.each([
    ['cursor://anysphere.cursor-mcp/oauth/callback', 201],
    ['http://localhost:6274/callback', 201],
    ['http://host.test/callback', 400],
    ['javascript:alert(1)', 400],
    [`https://host.test/${'x'.repeat(2000)}`, 400],
  ])('takes only a safe redirect URI, and stores nothing (%#)', async (uri, status) => {
    const { register, backend } = await setUp();
    const write = vi.spyOn(backend.store, 'write');
    const extra = { scope: 'write', client_uri: '', grant_types: ['authorization_code', 'other'] };
    expect([(await register({ redirect_uris: [uri], ...extra })).status, write.mock.calls]).toEqual([status, []]);
  });

  test('with a secret needs that secret', async () => {
    const { register, authorize, redeem } = await setUp();
    const { client_id, client_secret } = await register({ token_endpoint_auth_method: 'client_secret_post' });
    const { code } = await authorize(client_id);
    expect((await redeem(client_id, code, { client_secret: 'guess' })).error).toBe('invalid_client');
    expect((await redeem(client_id, code, { client_secret })).status).toBe(200);
  });
});

describe('a metadata document', () => {
  const id = 'https://host.test/client.json';
  function publish(address: string, reply: (url: URL) => Response) {
    const [real, fetched] = [fetch, vi.fn(reply)];
    vi.mocked<Json>(lookup).mockResolvedValue([{ address, family: address.includes(':') ? 6 : 4 }]);
    vi.stubGlobal('fetch', (url: Json, init: Json) =>
      String(url).startsWith('http://127.0.0.1:') ? real(url, init) : fetched(url),
    );
    onTestFinished(() => void vi.unstubAllGlobals());
    return fetched;
  }
  const document = () =>
    Response.json({ client_id: id, client_name: 'Host', redirect_uris: ['http://localhost/back'], scope: 'own' });

  test('stands for a registration', async () => {
    const { authorize, redeem, call, newBrowser, authorizeUrl } = await setUp();
    publish('93.184.216.34', document);
    const params = { redirect_uri: 'http://localhost:4567/back' };
    expect((await newBrowser().go(authorizeUrl(id, params))).text).toMatch(
      /As described by host.test.*A program on this device/s,
    );
    const { access_token } = await redeem(id, (await authorize(id, params)).code, params);
    expect((await call(access_token)).status).toBe(200);
  });

  test('with keys makes its client prove that it holds them', async () => {
    const { authorize, redeem } = await setUp();
    const { publicKey, privateKey } = await generateKeyPair('RS256');
    const replies = [
      {
        client_id: id,
        redirect_uris: [REDIRECT],
        token_endpoint_auth_method: 'private_key_jwt',
        jwks_uri: 'https://host.test/keys',
      },
      { keys: [await exportJWK(publicKey)] },
    ];
    publish('93.184.216.34', ({ href }) => Response.json(replies[href === id ? 0 : 1]));
    const { code } = await authorize(id);
    const proofFor = async (lifetime: string) => ({
      client_assertion_type: 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer',
      client_assertion: await new SignJWT({ iss: id, sub: id, aud: ORIGIN, jti: lifetime })
        .setExpirationTime(lifetime)
        .setProtectedHeader({ alg: 'RS256' })
        .sign(privateKey),
    });
    const proof = await proofFor('1m');
    expect((await redeem(id, code, await proofFor('1y'))).error).toBe('invalid_client');
    expect([(await redeem(id, code)).error, (await redeem(id, code, proof)).status]).toEqual(['invalid_client', 200]);
    expect((await redeem(id, code, proof)).error).toBe('invalid_client');
  });

  test.each([
    [id, '10.0.0.5'],
    [id, '::ffff:127.0.0.1'],
    [id, 'fd00::1'],
    ['https://192.168.0.1/client.json', '93.184.216.34'],
    ['https://localhost/client.json', '93.184.216.34'],
  ])('at %s (%s) is not fetched', async (url, address) => {
    const { newBrowser, authorizeUrl } = await setUp();
    const fetched = publish(address, document);
    const page = await newBrowser().go(authorizeUrl(url));
    expect([page.status, page.url.startsWith(ORIGIN), fetched.mock.calls]).toEqual([400, true, []]);
  });
});

test('consent alone gives no code, and the last step of a sign-in works once', async () => {
  const { register, authorizeUrl, newBrowser, send } = await setUp();
  const url = authorizeUrl((await register()).client_id);
  async function consent() {
    const user = newBrowser();
    const page = await user.go(url);
    const atProvider = await user.answer(page);
    const cookie = [...user.cookies].map((pair) => pair.join('=')).join('; ');
    const resume = () => send(page.url.replace('/consent/', '/authorize/'), { headers: { cookie } });
    return { user, atProvider, resume };
  }
  expect((await (await consent()).resume()).headers.get('location')).toMatch(/^\/oauth\/consent\//);

  const { user, atProvider, resume } = await consent();
  expect((await user.go(atProvider.url, { name: 'alice' })).query.code).toBeDefined();
  expect((await resume()).status).toBe(400);
});
