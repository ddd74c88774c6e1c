import {
  AuthorizationServerMismatchError,
  auth,
  ClientCredentialsProvider,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from 'mcpwire/client';
import { interactiveLogin } from 'mcpwire/node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { finish, loggedIn } from './logging-in.js';
import { approve, call, json, memoryProvider, redirect, startIssuer, startWorld, tokenFilePath } from './world.js';

function advance(seconds) {
  vi.setSystemTime(Date.now() + seconds * 1000);
  onTestFinished(() => void vi.useRealTimers());
}

describe('a token that is about to expire', () => {
  test.each([
    ['refresh_token', (url) => loggedIn(url)],
    ['client_credentials', () => new ClientCredentialsProvider({ clientId: 'robot', clientSecret: 'secret' })],
  ])('is replaced by %s before the server sees it, once for ten calls', async (grant, providerFor) => {
    const { url, issuer, server } = await startWorld();
    const provider = await providerFor(url);
    await call(url, provider);
    const [asked, called] = [issuer.grants(grant).length, server.requests.length];
    advance(3500);
    await call(url, provider);
    expect(issuer.grants(grant)).toHaveLength(asked);
    advance(90);
    issuer.accessTokens.clear();
    expect(await Promise.all(Array.from({ length: 10 }, () => call(url, provider)))).toEqual(Array(10).fill(200));
    expect([issuer.grants(grant).length, server.requests.length]).toEqual([asked + 1, called + 11]);
  });

  test.each([
    [{}, 503],
    [{ error: 'invalid_grant' }, 400],
  ])('is still used if the issuer answers %j', async (body, status) => {
    const { url, issuer } = await startWorld();
    const provider = await loggedIn(url);
    issuer.routes['/token'] = () => json(body, status);
    advance(3590);
    expect([await call(url, provider), await call(url, provider)]).toEqual([200, 200]);
    expect([issuer.grants('refresh_token').length, provider.redirects.length]).toEqual([1, 1]);
  });
});

describe('a refresh token is not lost', () => {
  test('to an error that is not about it', async () => {
    const { url, issuer } = await startWorld();
    const provider = await loggedIn(url);
    const token = issuer.routes['/token'];
    issuer.accessTokens.clear();
    issuer.routes['/token'] = () => json({ error: 'invalid_dpop_proof' }, 400);
    await expect(call(url, provider)).rejects.toThrow(UnauthorizedError);
    issuer.routes['/token'] = token;
    expect(await call(url, provider)).toBe(200);
  });

  test('to a step-up by redirect that needed a new registration, and that the user left', async () => {
    const { url, issuer } = await startWorld();
    const provider = await loggedIn(url);
    await expect(call(url, provider, 'write')).rejects.toThrow(UnauthorizedError);
    expect(issuer.at('/register')).toHaveLength(2);
    for (const _ of [1, 2]) {
      issuer.accessTokens.clear();
      expect(await call(url, provider)).toBe(200);
    }
  });
});

describe('a credential does not leak', () => {
  test("to a second server's issuer, from one interactiveLogin", async () => {
    const [first, second] = [await startWorld(), await startWorld()];
    const options = { tokenFile: await tokenFilePath(), openBrowser: (page) => fetch(page) };
    const login = interactiveLogin({ ...options, clientId: 'mine', clientSecret: 'secret' });
    expect(await call(first.url, login)).toBe(200);
    await expect(call(second.url, login)).rejects.toThrow(AuthorizationServerMismatchError);
    expect(second.issuer.at('/token')).toEqual([]);
  });

  test('to an issuer that is named after the redirect, where the client is a metadata document', async () => {
    const metadata = {
      client_id_metadata_document_supported: true,
      authorization_response_iss_parameter_supported: false,
    };
    const world = await startWorld(metadata);
    const [document, store] = [{ clientMetadataUrl: 'https://app.example/client.json' }, {}];
    await auth(memoryProvider(document, store), { serverUrl: world.url });
    world.issuer = await startIssuer(metadata);
    const finished = auth(memoryProvider(document, store), { serverUrl: world.url, authorizationCode: 'code' });
    await expect(finished).rejects.toThrow(AuthorizationServerMismatchError);
    expect(world.issuer.at('/token')).toEqual([]);
  });

  test('into the error for a token response that is not JSON', async () => {
    const { url, issuer } = await startWorld();
    issuer.routes['/token'] = () => new Response('access_token=s3cret&token_type=bearer');
    const { message } = await loggedIn(url).catch((error) => error);
    expect(message).toMatch(/not an OAuth response/);
    expect(message).not.toContain('s3cret');
  });
});

test('a metadata document gives way to a registration at a new issuer that takes no documents', async () => {
  const world = await startWorld({ client_id_metadata_document_supported: true });
  const provider = await loggedIn(world.url, memoryProvider({ clientMetadataUrl: 'https://app.example/client.json' }));
  world.issuer = await startIssuer();
  await expect(call(world.url, provider)).rejects.toThrow(UnauthorizedError);
  expect(world.issuer.at('/register')).toHaveLength(1);
});

describe('a scope that the issuer has withdrawn is not asked for again', () => {
  function withdraw({ routes, accessTokens, refreshTokens, origin }, scope) {
    const authorize = routes['/authorize'];
    routes['/authorize'] = (request) => {
      const { redirect_uri, state, scope: asked } = request.form;
      const refusal = redirect(`${redirect_uri}?error=invalid_scope&state=${state}&iss=${origin}`);
      return asked.includes(scope) ? refusal : authorize(request);
    };
    accessTokens.clear();
    refreshTokens.clear();
    const token = routes['/token'];
    routes['/token'] = (request) => (request.form.refresh_token ? json({}, 500) : token(request));
  }

  test('by the browser login', async () => {
    const { url, issuer } = await startWorld();
    const options = { tokenFile: await tokenFilePath(), openBrowser: (page) => fetch(page) };
    await call(url, interactiveLogin(options), 'write');
    withdraw(issuer, 'write');
    expect(await call(url, interactiveLogin(options))).toBe(200);
  });

  test('by a login by redirect', async () => {
    const { url, issuer } = await startWorld();
    const authProvider = memoryProvider();
    await auth(authProvider, { serverUrl: url, scope: 'read write' });
    await finish(url, authProvider);
    withdraw(issuer, 'write');
    await expect(call(url, authProvider)).rejects.toThrow(UnauthorizedError);
    const transport = new StreamableHTTPClientTransport(new URL(url), { authProvider });
    const refusal = await approve(authProvider.redirects.at(-1));
    await expect(transport.finishAuth(refusal)).rejects.toMatchObject({ code: 'invalid_scope' });
    await expect(call(url, authProvider)).rejects.toThrow(UnauthorizedError);
    expect(authProvider.redirects.at(-1).searchParams.get('scope')).toBe('read');
  });
});

describe('a simple provider without onUnauthorized', () => {
  test('is tried again if its token has changed since the request', async () => {
    const { url, issuer } = await startWorld();
    issuer.accessTokens.set('new', ['read']);
    const tokens = ['old'];
    expect(await call(url, { token: () => tokens.shift() ?? 'new' })).toBe(200);
  });

  test('is told why', async () => {
    const { url, server } = await startWorld();
    await expect(call(url, { token: () => undefined })).rejects.toThrow(/gave none/);
    server.routes['/mcp'] = () => json({}, 401, { 'www-authenticate': 'Bearer error_description="Wrong audience"' });
    await expect(call(url, { token: () => crypto.randomUUID() })).rejects.toThrow(/Wrong audience/);
    expect(server.at('/mcp')).toHaveLength(3);
  });
});
