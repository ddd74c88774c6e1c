import {
  auth,
  checkResourceAllowed,
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
  IssuerMismatchError,
} from 'mcpwire/client';
import { describe, expect, test } from 'vitest';
import { loggedIn } from './logging-in.js';
import { call, json, memoryProvider, redirect, site, startIssuer, startWorld } from './world.js';

const OAUTH = '/.well-known/oauth-authorization-server';

describe('finding the issuer', () => {
  test('every standard place of a realm is tried, past a 403 and a catch-all page', async () => {
    const { url, issuer } = await startWorld();
    issuer.metadata.issuer = `${issuer.origin}/realms/a`;
    const places = [
      [`${OAUTH}/realms/a`, () => new Response('Denied', { status: 403 })],
      ['/.well-known/openid-configuration/realms/a', () => new Response('<html>')],
      ['/realms/a/.well-known/openid-configuration', () => json(issuer.metadata)],
    ];
    Object.assign(issuer.routes, Object.fromEntries(places));
    expect(await call(url, await loggedIn(url))).toBe(200);
    expect(issuer.requests.slice(0, 3).map(({ path }) => path)).toEqual(places.map(([path]) => path));
  });

  test('a server with no metadata at all is its own issuer, at the default paths', async () => {
    const { origin, routes, accessTokens } = await startIssuer();
    delete routes[OAUTH];
    const { store } = await loggedIn(`${origin}/v1/mcp`);
    expect(accessTokens.has(store.tokens.access_token)).toBe(true);
    await expect(discoverOAuthProtectedResourceMetadata(origin)).rejects.toThrow(/no protected-resource metadata/);
  });

  test('an outage is not taken for a lack of metadata', async () => {
    const { url, server } = await startWorld();
    server.routes['/.well-known/oauth-protected-resource/mcp'] = () => json({}, 502);
    await expect(auth(memoryProvider(), { serverUrl: url })).rejects.toThrow(/HTTP 502/);
    expect(server.at('/register')).toEqual([]);
  });

  test('metadata of another issuer is refused, unless the check is skipped', async () => {
    const { url: serverUrl, issuer } = await startWorld();
    issuer.routes[OAUTH] = () => json({ ...issuer.metadata, issuer: 'https://honest.example' });
    await expect(auth(memoryProvider(), { serverUrl })).rejects.toThrow(IssuerMismatchError);
    expect(await auth(memoryProvider(), { serverUrl, skipIssuerMetadataValidation: true })).toBe('REDIRECT');
  });

  test('metadata for another resource is refused', async () => {
    const { url, resourceMetadata } = await startWorld();
    resourceMetadata.resource = 'https://other.example/mcp';
    await expect(auth(memoryProvider(), { serverUrl: url })).rejects.toThrow(/does not cover/);
  });

  test('an oversized document is refused', async () => {
    const { url, issuer } = await startWorld();
    issuer.metadata.padding = 'x'.repeat(2 ** 20);
    await expect(auth(memoryProvider(), { serverUrl: url })).rejects.toThrow(/larger than 1 MiB/);
  });

  test('a token request follows a redirect within its origin, and none to another', async () => {
    const { url, issuer } = await startWorld();
    issuer.routes['/moved'] = issuer.routes['/token'];
    issuer.routes['/token'] = () => redirect('/moved', 307);
    const provider = await loggedIn(url);
    const elsewhere = await site();
    issuer.routes['/token'] = () => redirect(`${elsewhere.origin}/token`, 307);
    await expect(auth(provider, { serverUrl: url })).rejects.toThrow(/another origin/);
    expect(elsewhere.requests).toEqual([]);
  });
});

describe('addresses that a public server names', () => {
  /** Nothing here touches a network: the injected fetch answers every request itself. */
  function attempt({ issuer = 'https://id.example', metadata = {}, provider = {}, ...options }) {
    const asked = [];
    const fetchFn = async (url) => {
      asked.push(url.href);
      if (url.pathname === '/register') return json({ client_id: 'c' });
      if (url.pathname !== OAUTH) return json({ resource: 'https://mcp.example', authorization_servers: [issuer] });
      return json({
        issuer,
        authorization_endpoint: `${issuer}/authorize`,
        token_endpoint: `${issuer}/token`,
        registration_endpoint: `${issuer}/register`,
        response_types_supported: ['code'],
        code_challenge_methods_supported: ['S256'],
        ...metadata,
      });
    };
    const user = memoryProvider(provider);
    return { asked, user, result: auth(user, { serverUrl: 'https://mcp.example/mcp', fetchFn, ...options }) };
  }

  test.each([
    '10.1.2.3',
    '172.31.0.1',
    '192.168.1.1',
    '169.254.1.1',
    '100.64.0.1',
    '0.0.0.0',
    '2130706433',
    '0x7f.1',
    '[::1]',
    '[::ffff:10.0.0.1]',
    '[fd00::1]',
    'localhost.',
    'a.localhost',
    'vault.internal',
    'intranet',
  ])('an issuer at %s is refused before any request to it', async (host) => {
    const { asked, result } = attempt({ issuer: `https://${host}` });
    await expect(result).rejects.toThrow(/private address|link-local/);
    expect(asked).toEqual(['https://mcp.example/.well-known/oauth-protected-resource/mcp']);
  });

  test.each(['id.example', '172.32.0.1', '10.example', '[2001:db8::1]'])('an issuer at %s is used', async (host) => {
    expect(await attempt({ issuer: `https://${host}` }).result).toBe('REDIRECT');
  });

  test('so is a private one, where the provider allows it', async () => {
    const provider = { nonConforming: { allowPrivateAddresses: true } };
    expect(await attempt({ issuer: 'https://10.1.2.3', provider }).result).toBe('REDIRECT');
  });

  test("a challenge's private metadata URL is never fetched", async () => {
    const { asked, result } = attempt({ resourceMetadataUrl: new URL('http://192.168.1.1/reboot') });
    await expect(result).rejects.toThrow(/private address/);
    expect(asked).toEqual([]);
  });

  test.each([
    ['token_endpoint', 'http://127.0.0.1/token', /private address/],
    ['token_endpoint', 'http://id.example/token', /token endpoint .* neither https/],
    ['registration_endpoint', 'https://10.1.2.3/register', /private address/],
    ['authorization_endpoint', 'file:///program', /not an http\(s\) URL/],
    ['authorization_endpoint', 'javascript:alert(1)', /authorization_endpoint/],
  ])('%s %s stops the flow at discovery', async (name, value, error) => {
    const { asked, user, result } = attempt({ metadata: { [name]: value } });
    await expect(result).rejects.toThrow(error);
    expect(asked.every((url) => url.includes('.example/.well-known/'))).toBe(true);
    expect(user.redirects).toEqual([]);
  });
});

test.each([
  ['Bearer scope="a b", error=invalid_token', { scope: 'a b', error: 'invalid_token' }],
  ['Basic realm="x", scope="no", bearer SCOPE = "yes"', { scope: 'yes' }],
  ['Bearer error_description="no \\"scope=x\\", sorry"', { errorDescription: 'no "scope=x", sorry' }],
  [
    'Negotiate abc==, DPoP resource_metadata=https://a.example/m',
    { resourceMetadataUrl: new URL('https://a.example/m') },
  ],
  ['Bearer error="invalid_token", DPoP error="use_dpop_nonce"', { error: 'use_dpop_nonce' }],
  ['Bearer resource_metadata="nonsense", x_scope="no"', {}],
])('the challenge %s', (header, expected) => {
  expect(extractWWWAuthenticateParams(json({}, 401, { 'www-authenticate': header }))).toEqual(expected);
});

test.each([
  ['https://a.example/api/mcp', 'https://a.example/api', true],
  ['https://a.example/api', 'https://A.example:443/api/', true],
  ['https://a.example/api2', 'https://a.example/api', false],
  ['https://a.example/', 'https://a.example/api', false],
  ['https://a.example.net/', 'https://a.example', false],
])('%s under the resource %s: %s', (requestedResource, configuredResource, allowed) => {
  expect(checkResourceAllowed({ requestedResource, configuredResource })).toBe(allowed);
});
