import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { expect, onTestFinished, test, vi } from 'vitest';
import { advance } from '../server-auth/set-up.js';
import { INFO, type Json } from '../support/wire.js';
import { ORIGIN, REDIRECT, setUp } from './set-up.js';

test('refreshes that overlap get one answer, on any instance, and a later use is refused', async () => {
  const allow = vi.fn(() => true);
  const { logIn, refresh, call } = await setUp({ allow });
  const login = await logIn();
  const [first, ...others] = await Promise.all([1, 2, 3].map(() => refresh(login, login.refresh_token)));
  expect([first.status, others, allow.mock.calls.length]).toEqual([200, [first, first], 2]);
  const next = await refresh(login, first.refresh_token);
  expect((await call(next.access_token)).status).toBe(200);
  expect((await refresh(login, login.refresh_token)).error).toBe('invalid_grant');
  expect((await call(next.access_token)).status).toBe(401);
});

test('if one of two overlapping refreshes fails, the other goes ahead', async () => {
  const allow = vi.fn(() => true);
  const { logIn, refresh } = await setUp({ allow });
  const login = await logIn();
  allow.mockRejectedValueOnce(new Error('down'));
  const answers = await Promise.all([1, 2].map(() => refresh(login, login.refresh_token)));
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 500]);
});

test('the official client stays signed in when its token expires under parallel calls', async () => {
  const { logIn, send } = await setUp();
  let tokens = await logIn();
  const { client_id } = tokens;
  const authProvider: Json = {
    redirectUrl: REDIRECT,
    clientMetadata: { redirect_uris: [REDIRECT] },
    clientInformation: () => ({ client_id }),
    tokens: () => tokens,
    saveTokens: (given: Json) => (tokens = given),
  };
  const fetch = (url: Json, init: Json) => send(String(url), init);
  const client = new Client(INFO);
  onTestFinished(() => client.close());
  await client.connect(new StreamableHTTPClientTransport(new URL(`${ORIGIN}/mcp`), { authProvider, fetch }));
  advance(3601);
  const results = await Promise.all([1, 2, 3].map(() => client.callTool({ name: 'whoami' })));
  for (const { content } of results as Json) expect(JSON.parse(content[0].text).subject).toBe('101');
});

test.each([
  ['entra', 'interaction_required'],
  ['entra', 'consent_required'],
  ['google', 'admin_policy_enforced'],
  ['google', 'policy_enforced'],
] as const)('with %s, %s has the user sign in again', async (kind, error) => {
  const { logIn, refresh, provider } = await setUp({}, kind);
  const login = await logIn();
  provider.state.reply = { error, access_token: undefined };
  advance(3600);
  expect((await refresh(login, login.refresh_token)).error).toBe('invalid_grant');
});

test("a login ends a day after the provider's last token has expired", async () => {
  const { logIn, refresh, provider } = await setUp({}, 'oidc');
  provider.state.reply = { refresh_token: undefined };
  const login = await logIn();
  advance(24 * 3600);
  const next = await refresh(login, login.refresh_token);
  advance(3601);
  expect([next.status, (await refresh(login, next.refresh_token)).error]).toEqual([200, 'invalid_grant']);
});

test('a rate limit at the UserInfo endpoint signs nobody out', async () => {
  const { logIn, refresh, provider } = await setUp({ allow: ({ email }) => email === 'alice@example.com' }, 'oidc');
  const login = await logIn();
  provider.state.userStatus = 429;
  expect((await refresh(login, login.refresh_token)).status).toBe(500);
  provider.state.userStatus = 200;
  expect((await refresh(login, login.refresh_token)).status).toBe(200);
});

test("a returning Google user's login is renewed, keeps the profile, and ends when the account leaves its Workspace", async () => {
  const { logIn, refresh, call, provider } = await setUp(
    { allow: (user) => user.organization === 'example.com' },
    'google',
  );
  await logIn();
  const login = await logIn();
  provider.state.claims = { email_verified: false };
  advance(3600);
  const next = await refresh(login, login.refresh_token);
  const { name, email, claims } = JSON.parse((await call(next.access_token)).text);
  expect([provider.state.refreshes, name, claims.picture, email]).toEqual([
    1,
    'alice',
    'https://pictures.test/alice',
    undefined,
  ]);
  provider.state.claims = { hd: undefined };
  advance(3600);
  expect((await refresh(login, next.refresh_token)).error).toBe('invalid_grant');
});

test("a GitHub OAuth app's token never expires, and its login ends when the user withdraws it", async () => {
  const { logIn, refresh, provider } = await setUp();
  provider.state.reply = { refresh_token: undefined, expires_in: undefined };
  const login = await logIn();
  advance(7 * 24 * 3600);
  const next = await refresh(login, login.refresh_token);
  provider.withdraw();
  expect([next.status, (await refresh(login, next.refresh_token)).error]).toEqual([200, 'invalid_grant']);
});
