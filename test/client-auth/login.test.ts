import {
  AuthorizationServerMismatchError,
  auth,
  discoverOAuthServerInfo,
  exchangeAuthorization,
  IssuerMismatchError,
  RegistrationRejectedError,
  refreshAuthorization,
  registerClient,
  startAuthorization,
  UnauthorizedError,
} from 'mcpwire/client';
import { describe, expect, test } from 'vitest';
import { finish, loggedIn } from './logging-in.js';
import { approve, call, json, memoryProvider, startIssuer, startWorld } from './world.js';

describe('a login by redirect', () => {
  test('registers, redirects, and then trades the code for tokens that work', async () => {
    const { url, issuer } = await startWorld();
    const provider = memoryProvider();
    await expect(call(url, provider)).rejects.toThrow(UnauthorizedError);
    expect(await finish(url, provider)).toBe('AUTHORIZED');
    expect(await call(url, provider)).toBe(200);
    expect(JSON.parse(issuer.at('/register')[0].body)).toMatchObject({
      application_type: 'native',
      grant_types: ['authorization_code', 'refresh_token'],
    });
    expect(provider.store.tokens).toMatchObject({ issuer: issuer.origin, scope: 'read' });
  });

  test('two pending logins each keep their own verifier', async () => {
    const { url, issuer } = await startWorld();
    const provider = memoryProvider();
    await Promise.all([auth(provider, { serverUrl: url }), auth(provider, { serverUrl: url })]);
    for (const loginUrl of provider.redirects) expect(await finish(url, provider, loginUrl)).toBe('AUTHORIZED');
    expect(issuer.accessTokens.size).toBe(2);
    expect(issuer.at('/register')).toHaveLength(1);
  });

  test('another process finishes one of two logins, by its state', async () => {
    const { url } = await startWorld();
    const [store, verifiers] = [{}, new Map()];
    const byState = {
      saveCodeVerifier: (verifier, { state }) => void verifiers.set(state, verifier),
      codeVerifier: ({ state }) => verifiers.get(state),
    };
    const first = memoryProvider(byState, store);
    await auth(first, { serverUrl: url });
    await auth(first, { serverUrl: url });
    expect(await finish(url, memoryProvider(byState, store), first.redirects[0])).toBe('AUTHORIZED');
  });

  test.each([undefined, 'https://other.example', 'slash'])('a callback with iss %s is refused', async (given) => {
    const { url, issuer } = await startWorld();
    const provider = memoryProvider();
    await auth(provider, { serverUrl: url });
    const authorizationCode = (await approve(provider.redirects[0])).get('code');
    const iss = given === 'slash' ? `${issuer.origin}/` : given;
    await expect(auth(provider, { serverUrl: url, authorizationCode, iss })).rejects.toThrow(IssuerMismatchError);
    expect(issuer.at('/token')).toEqual([]);
  });

  test('a code never goes to an issuer that the server names after the redirect', async () => {
    const world = await startWorld();
    const provider = memoryProvider();
    await auth(provider, { serverUrl: world.url });
    world.issuer = await startIssuer({ authorization_response_iss_parameter_supported: false });
    const restarted = memoryProvider({}, provider.store);
    await expect(auth(restarted, { serverUrl: world.url, authorizationCode: 'code' })).rejects.toThrow(
      AuthorizationServerMismatchError,
    );
    expect(world.issuer.at('/token')).toEqual([]);
  });

  test('an issuer that does not announce PKCE is refused, unless the provider vouches for it', async () => {
    const { url, issuer } = await startWorld({ code_challenge_methods_supported: undefined });
    await expect(auth(memoryProvider(), { serverUrl: url })).rejects.toThrow(/S256.*assumePkce/);
    expect(issuer.at('/register')).toEqual([]);
    expect(await auth(memoryProvider({ nonConforming: { assumePkce: true } }), { serverUrl: url })).toBe('REDIRECT');
  });

  test('offline_access is asked for only where the issuer lists it', async () => {
    const { url, issuer } = await startWorld();
    const provider = memoryProvider();
    provider.clientMetadata.grant_types = ['authorization_code', 'refresh_token'];
    await auth(provider, { serverUrl: url, scope: 'read' });
    issuer.metadata.scopes_supported = ['offline_access'];
    await auth(provider, { serverUrl: url, scope: 'read' });
    expect(
      provider.redirects.map(({ searchParams }) => [searchParams.get('scope'), searchParams.get('prompt')]),
    ).toEqual([
      ['read', null],
      ['read offline_access', 'consent'],
    ]);
  });
});

describe('registration', () => {
  test('null for an optional list is absent', async () => {
    const { url, issuer } = await startWorld({ scopes_supported: null });
    issuer.routes['/register'] = () => json({ client_id: 'c', client_secret: null, contacts: null, grant_types: null });
    const { store } = await loggedIn(url);
    expect(store.client).toEqual({
      client_id: 'c',
      issuer: issuer.origin,
      redirect_uris: ['http://127.0.0.1/callback'],
    });
  });

  test('a metadata document takes its place where the issuer supports that', async () => {
    const { url, issuer } = await startWorld({ client_id_metadata_document_supported: true });
    await loggedIn(url, memoryProvider({ clientMetadataUrl: 'https://app.example/client.json' }));
    expect(issuer.at('/register')).toEqual([]);
    expect(issuer.at('/token')[0].form.client_id).toBe('https://app.example/client.json');
  });

  test.each(['http://app.example/client.json', 'https://app.example/'])('%s is no metadata document', async (at) => {
    const { url } = await startWorld();
    await expect(loggedIn(url, memoryProvider({ clientMetadataUrl: at }))).rejects.toThrow(/https URL with a path/);
  });

  test('is tried again without a scope that the issuer refuses', async () => {
    const { url, issuer } = await startWorld();
    const register = issuer.routes['/register'];
    const refusal = { error: 'invalid_client_metadata', error_description: 'unknown scope' };
    issuer.routes['/register'] = (request) => (JSON.parse(request.body).scope ? json(refusal, 400) : register(request));
    expect(await call(url, await loggedIn(url))).toBe(200);
  });

  test("a refusal carries the issuer's words", async () => {
    const { url, issuer } = await startWorld();
    issuer.routes['/register'] = () => json({ error: 'invalid_redirect_uri' }, 400);
    const error = await auth(memoryProvider(), { serverUrl: url }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(RegistrationRejectedError);
    expect(error).toMatchObject({ status: 400, message: expect.stringContaining('invalid_redirect_uri') });
  });
});

describe('the token request', () => {
  test('an error with status 200 is seen', async () => {
    const { url, issuer } = await startWorld();
    issuer.routes['/token'] = () => json({ error: 'bad_verification_code', error_description: 'Expired' });
    await expect(loggedIn(url)).rejects.toMatchObject({ code: 'bad_verification_code', message: 'Expired' });
  });

  test('the resource goes as the server spells it', async () => {
    const world = await startWorld();
    world.resourceMetadata.resource = world.server.origin;
    await loggedIn(world.url);
    const sent = [...world.issuer.at('/authorize'), ...world.issuer.at('/token')];
    expect(sent.map(({ form }) => form.resource)).toEqual([world.server.origin, world.server.origin]);
  });

  test('parameters can be added, though not replaced, and the resource left out', async () => {
    const { url, issuer } = await startWorld();
    const provider = memoryProvider({
      authorizationParams: { audience: 'api', code_challenge_method: 'plain' },
      tokenParams: { audience: 'api' },
      nonConforming: { omitResource: true },
    });
    await loggedIn(url, provider);
    await auth(provider, { serverUrl: url });
    const sent = [...issuer.at('/authorize'), ...issuer.at('/token')];
    expect(sent.map(({ form }) => [form.audience, form.resource])).toEqual(Array(3).fill(['api', undefined]));
    expect(sent[0].form.code_challenge_method).toBe('S256');
  });
});

test('the single steps make a whole login and a refresh', async () => {
  const { url, issuer } = await startWorld();
  const { authorizationServerUrl: at, authorizationServerMetadata: metadata } = await discoverOAuthServerInfo(url);
  const { clientMetadata, redirectUrl } = memoryProvider();
  const clientInformation = await registerClient(at, { metadata, clientMetadata });
  const common = { metadata, clientInformation, resource: url };
  const { authorizationUrl, codeVerifier } = await startAuthorization(at, { ...common, redirectUrl });
  const { code: authorizationCode, iss } = Object.fromEntries(await approve(authorizationUrl));
  const exchange = { ...common, authorizationCode, iss, codeVerifier, redirectUri: redirectUrl };
  const { refresh_token: refreshToken } = await exchangeAuthorization(at, exchange);
  expect(issuer.accessTokens.has((await refreshAuthorization(at, { ...common, refreshToken })).access_token)).toBe(
    true,
  );

  issuer.routes['/token'] = () => json({ access_token: 'a', token_type: 'Bearer', refresh_token: null });
  expect(await refreshAuthorization(at, { ...common, refreshToken: 'kept' })).toMatchObject({ refresh_token: 'kept' });
});
