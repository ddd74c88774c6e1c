// Runs each snippet of the auth page against tokens with the claims that its provider documents.
import { readFileSync } from 'node:fs';
import type { AuthOptions } from 'mcpwire/server';
import { describe, expect, test } from 'vitest';
import { codeBlocks } from '../project/code-blocks.js';
import type { Json } from '../support/wire.js';
import { bearer, callOf, issuerForTest, setUp } from './set-up.js';

const SNIPPETS: AuthOptions[] = codeBlocks(readFileSync(new URL('../../docs/server-auth.md', import.meta.url), 'utf8'))
  .filter(({ code }) => code.startsWith('export const auth ='))
  .map(({ code }) => new Function(code.replace('export const auth =', 'return'))());

/** A server with the snippet whose issuer contains `word`. Its provider is a table of documents. */
async function provider(word: string, changes: Partial<AuthOptions> = {}) {
  const options = { ...SNIPPETS.find(({ issuer }) => issuer?.includes(word)), ...changes };
  const [signer, url] = [await issuerForTest(), String(options.issuer).replace(TENANT.toUpperCase(), TENANT)];
  const documents: Json = {
    [`${url.replace(/\/$/, '')}/.well-known/openid-configuration`]: {
      issuer: url.replace('organizations', '{tenantid}'),
      jwks_uri: 'https://keys.test/',
    },
    'https://keys.test/': { keys: signer.keys },
  };
  const fetch = async (asked) => Response.json(documents[asked] ?? {}, { status: documents[asked] ? 200 : 404 });
  const {
    status,
    caller,
    errors,
    server,
    send,
    url: endpoint,
  } = await setUp({ ...options, fetch }, { issuer: signer });
  const sign = (claims: Json, by = signer) => by.token({ iss: url, client_id: undefined, ...claims }, { typ: 'JWT' });
  return {
    ...{ url, resource: options.resource, documents, signer, errors, endpoint },
    /** Registers a tool for each scope, and gives the status of a call of each. */
    async toolStatuses(claims: Json, scopes: string[]) {
      for (const [at, scope] of scopes.entries()) server.registerTool(`t${at}`, { scopes: [scope] }, () => 'done');
      const headers = bearer(await sign(claims));
      return Promise.all(scopes.map(async (_, at) => (await send(headers, callOf(`t${at}`))).status));
    },
    status: (claims: Json, by = signer) => status(sign(claims, by)),
    caller: (claims: Json) => caller(sign(claims)),
  };
}

const [TENANT, SECOND] = ['aaaabbbb-0000-cccc-1111-dddd2222eeee', 'bbbbcccc-1111-dddd-2222-eeee3333ffff'];
const STRANGER = '9188040d-6c67-4c5b-b112-36a304b66dad';
const API = '00001111-aaaa-2222-bbbb-3333cccc4444';

describe('Microsoft Entra ID', () => {
  const issuerOf = (tenant: string) => `https://login.microsoftonline.com/${tenant}/v2.0`;
  const v2 = (tid = TENANT) => ({
    iss: issuerOf(tid),
    tid,
    ver: '2.0',
    aud: API,
    azp: 'app',
    azpacr: '0',
    scp: 'read',
  });
  const v1 = (tid = TENANT) => ({
    ...{ iss: `https://sts.windows.net/${tid}/`, tid, ver: '1.0' },
    ...{ aud: 'api://notes', appid: 'app', appidacr: '0', scp: 'read' },
  });
  const entra = (changes?: Partial<AuthOptions>) => provider(`${TENANT}/v2.0`, changes);

  test('gives one principal, and full scopes, for both versions', async () => {
    const { caller } = await entra();
    const expected = {
      issuer: issuerOf(TENANT),
      subject: 'alice',
      clientId: 'app',
      scopes: ['read', 'api://notes/read'],
    };
    for (const claims of [v1(), v2()]) expect(await caller(claims)).toMatchObject(expected);
  });

  test.each<[string, Json, number]>([
    ['v2.0 of another tenant', v2(STRANGER), 401],
    ['v1.0 of another tenant', v1(STRANGER), 401],
    ['a tid that is not that of iss', { ...v1(), tid: STRANGER }, 401],
    ['another audience', { ...v1(), aud: 'https://graph.microsoft.com' }, 401],
    ['an ID token with roles', { ver: '2.0', tid: TENANT, aud: API, roles: ['read'] }, 401],
    ['a v1.0 ID token', { iss: v1().iss, ver: '1.0', tid: TENANT, aud: API, nonce: 'n' }, 401],
    ['another scope', { ...v2(), scp: 'write' }, 403],
    ['the role of a user', { ...v2(), scp: 'other', roles: ['read'] }, 403],
    ['the role of an application', { ...v2(), scp: undefined, roles: ['read'] }, 200],
    ["the role of the API's own application", { ...v2(), azp: API, scp: undefined, roles: ['read'] }, 200],
    ['an application with no role', { ...v1(), scp: undefined }, 403],
  ])('answers %s', async (_, claims, expected) => {
    expect(await (await entra()).status(claims)).toBe(expected);
  });

  test('finds the Application ID URI in the scopes, or takes the default, but never that of another API', async () => {
    expect(await (await entra({ audience: API })).status(v2())).toBe(200);
    expect((await (await entra({ audience: API, requiredScopes: [] })).caller(v2())).scopes).toContain(
      `api://${API}/read`,
    );
    expect(await (await entra({ requiredScopes: ['api://other/read'] })).status(v2())).toBe(403);
  });

  const OWN = 'https://mcp.example.com/mcp';
  test.each<[Partial<AuthOptions>, Record<string, number>]>([
    [{}, { 'api://notes/read': 200, 'api://notes/write': 403 }],
    [{}, { 'https://contoso.onmicrosoft.com/notes/read': 200 }],
    [{}, { [`${OWN}/read`]: 200, [`api://${API}/read`]: 200, 'api://other/read': 403 }],
    [{}, { 'api://notes/read': 200, 'https://graph.microsoft.com/read': 403, [`api://${SECOND}/read`]: 403 }],
    [{ audience: ['api://notes', API] }, { [`${OWN}/read`]: 200, 'api://other/read': 403 }],
    [{ scopesSupported: ['api://notes/read'] }, { 'api://other/read': 403 }],
    [{ requiredScopes: ['api://notes/read'], scopesSupported: ['api://other/read'] }, { 'api://other/read': 403 }],
  ])('with %j, answers tools that need %j', async (changes, expected) => {
    const { toolStatuses, errors } = await entra({ audience: API, requiredScopes: [], ...changes });
    expect(await toolStatuses(v2(), Object.keys(expected))).toEqual(Object.values(expected));
    expect(errors).toEqual([]);
  });

  test('does not guess among several APIs, and says so once', async () => {
    const { toolStatuses, status, errors } = await entra({ audience: API, requiredScopes: [] });
    expect(await toolStatuses(v2(), ['api://notes/read', 'api://other/read'])).toEqual([403, 403]);
    await status({ ...v2(), sub: 'bob' });
    expect(errors.map(({ message }) => message)).toEqual([expect.stringMatching(/api:..other.*auth\.audience/)]);
  });

  test('does not guess when the token names its API', async () => {
    const { toolStatuses } = await entra({ audience: API, requiredScopes: [] });
    expect(await toolStatuses({ ...v1(), aud: OWN }, ['api://other/read'])).toEqual([403]);
  });

  test.each([
    ['api://notes', 'api://notes/', 200],
    ['api://notes/', 'api://notes', 200],
    [API.toUpperCase(), API, 200],
    ['api://notes', 'api://notes/other', 401],
    ['api://notes', 'api://Notes', 401],
  ])('with the audience %s, answers a token for %s with %i', async (audience, aud, expected) => {
    expect(await (await entra({ audience })).status({ ...v1(), aud })).toBe(expected);
  });

  test('takes a tenant id in upper case, and publishes the issuer as Entra writes it', async () => {
    const { caller, endpoint } = await entra({ issuer: issuerOf(TENANT.toUpperCase()) });
    for (const claims of [v1(), v2()]) expect((await caller(claims)).issuer).toBe(issuerOf(TENANT));
    const metadata = await fetch(new URL('/.well-known/oauth-protected-resource/mcp', endpoint));
    expect(await metadata.json()).toMatchObject({ authorization_servers: [issuerOf(TENANT)] });
  });

  test.each([
    issuerOf('contoso.onmicrosoft.com'),
    issuerOf('consumers'),
    'https://contoso.b2clogin.com/contoso.onmicrosoft.com/b2c_1_signin/v2.0/',
  ])('asks for the tenant id in place of %s', async (issuer) => {
    const { status, errors } = await entra({ issuer });
    expect([await status(v2()), errors[0]?.message]).toEqual([500, expect.stringContaining('by its id')]);
  });

  test('takes a key of the v1.0 endpoint for v1.0 tokens only', async () => {
    const [{ documents, status }, older] = [await entra(), await issuerForTest()];
    const metadata = { issuer: v1().iss, jwks_uri: 'https://keys.test/v1' };
    documents[`https://login.microsoftonline.com/${TENANT}/.well-known/openid-configuration`] = metadata;
    documents[metadata.jwks_uri] = { keys: older.keys };
    const forger = await issuerForTest();
    expect([await status(v1(), older), await status(v2(), older), await status(v1(), forger)]).toEqual([200, 401, 401]);
  });

  test('takes the listed tenants, and keeps their users apart', async () => {
    const { url, caller, status } = await provider('organizations');
    expect([(await caller(v2())).issuer, (await caller(v1(SECOND))).issuer]).toEqual([TENANT, SECOND].map(issuerOf));
    const refused = [v2(STRANGER), v1(STRANGER), { ...v2(), tid: SECOND }, { ...v2(), iss: url }];
    for (const claims of refused) expect(await status(claims)).toBe(401);
  });

  test("refuses a key that is restricted to another tenant's tokens", async () => {
    const { signer, status } = await provider('organizations');
    Object.assign(signer.keys[0] as object, { issuer: issuerOf(SECOND) });
    expect([await status(v2()), await status(v2(SECOND))]).toEqual([401, 200]);
  });

  test.each([{ tenants: undefined }, { tenants: [] }, { tenants: ['contoso.com'] }, { issuer: issuerOf(TENANT) }])(
    'does not start for several tenants with %j',
    async (changes) => {
      const { status, errors } = await provider('organizations', changes);
      expect([await status(v2()), errors[0]?.message]).toEqual([500, expect.stringContaining('auth.tenants')]);
    },
  );
});

test('Azure AD B2C', async () => {
  const { status } = await provider('b2clogin');
  const id = { aud: API, ver: '1.0', tfp: 'B2C_1_signin', nonce: 'n' };
  const access = { ...id, scp: 'read', azp: 'app' };
  expect([await status(access), await status(id), await status({ ...access, aud: 'app' })]).toEqual([200, 401, 401]);
});

test('Amazon Cognito', async () => {
  const { status, resource } = await provider('cognito');
  const access = { client_id: '1example23456789', token_use: 'access', scope: 'notes/read' };
  expect([await status(access), await status({ ...access, client_id: 'other', aud: resource })]).toEqual([200, 200]);
  const others = [{ client_id: 'other' }, { aud: 'https://other.test' }, { token_use: 'id', aud: access.client_id }];
  for (const claims of [...others, { token_use: undefined }]) expect(await status({ ...access, ...claims })).toBe(401);
});

test.each([[5], [0x82, 1]])('Dex, with a user id whose length is encoded as %j', async (...length) => {
  const { status, caller } = await provider('dex');
  const user = Buffer.alloc(length.length === 1 ? 5 : 130, 'a');
  const sub = Buffer.from([0x0a, ...length, ...user, 0x12, 4, ...Buffer.from('ldap')]).toString('base64url');
  const access = { sub, aud: ['notes', 'app'], azp: 'app', at_hash: 'h', nonce: 'n' };
  expect(await caller(access)).toMatchObject({ subject: sub, clientId: 'app' });
  // The ID tokens of a refresh have no c_hash.
  const signIns = [{ c_hash: 'h' }, { aud: 'notes', azp: undefined }, { azp: 'notes' }, { at_hash: undefined }];
  for (const claims of [...signIns, { aud: 'app' }, { sub: 'Carol' }, { sub: 'Chloe1' }]) {
    expect(await status({ ...access, ...claims })).toBe(401);
  }
});

test('WorkOS', async () => {
  const { status, resource } = await provider('authkit');
  const user = { aud: 'client_01EXAMPLE', sid: 'app_consent_01', org_id: 'org_01' };
  const machine = { aud: user.aud, sub: 'client_02', client_id: 'client_02', scope: 'a' };
  for (const claims of [user, { ...user, aud: resource }, machine]) expect(await status(claims)).toBe(200);
  const others = [
    { aud: user.aud, email: 'a@example.com' },
    { ...user, nonce: 'n' },
    { ...user, aud: 'client_03' },
  ];
  for (const claims of others) expect(await status(claims)).toBe(401);
});

test.each([
  ['okta', { ver: 1, cid: 'app' }],
  ['hydra', { client_id: 'app', ext: {} }],
])('%s', async (word, claims) => {
  const { caller, status, resource } = await provider(word);
  const access = { ...claims, aud: [resource], scp: ['notes:read'], roles: ['admin'] };
  expect(await caller(access)).toMatchObject({ clientId: 'app', scopes: ['notes:read'] });
  expect(await status({ ...access, aud: [] })).toBe(401);
});
