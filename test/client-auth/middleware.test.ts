import {
  applyMiddlewares,
  createMiddleware,
  InsufficientScopeError,
  parseErrorResponse,
  UnauthorizedError,
  withLogging,
  withOAuth,
} from 'mcpwire/client';
import { expect, onTestFinished, test, vi } from 'vitest';
import { call, json, site, startWorld } from './world.js';

test('a simple provider is told of a 401 and tried once more', async () => {
  const { url, issuer } = await startWorld();
  issuer.accessTokens.set('new', ['read']);
  let token = 'old';
  const onUnauthorized = vi.fn(() => {
    token = 'new\n';
  });
  await expect(call(url, { token: () => token })).rejects.toThrow(UnauthorizedError);
  expect(await call(url, { token: () => token, onUnauthorized })).toBe(200);
  expect(onUnauthorized.mock.calls[0][0].response.headers.get('www-authenticate')).toContain('invalid_token');

  const error = await call(url, { token: () => token }, 'write').catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InsufficientScopeError);
  expect(error.requiredScope).toBe('write');
});

test('withOAuth keeps the token to the origin of its base URL', async () => {
  const [home, away] = [await site(), await site()];
  const authorized = withOAuth({ token: () => 'secret' }, home.origin)(fetch);
  await Promise.all([authorized(`${home.origin}/a`), authorized(away.origin)]);
  expect([home, away].map(({ requests }) => requests[0].headers.authorization)).toEqual(['Bearer secret', undefined]);
});

test('the last middleware sees a request first', async () => {
  const order = [];
  const named = (name) => createMiddleware((next, input, init) => order.push(name) && next(input, init));
  await applyMiddlewares(named('inner'), named('outer'))(async () => json({}))('https://a.example');
  expect(order).toEqual(['outer', 'inner']);
});

test('logging goes to stderr, from the given status up, without credentials', async () => {
  const stderr = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => stderr.mockRestore());
  const logged = withLogging({ statusLevel: 400, includeRequestHeaders: true });
  const init = { headers: { authorization: 'Bearer secret' } };
  await logged(async () => json({}))('https://a.example/fine', init);
  await logged(async () => json({}, 404))('https://a.example/lost?key=secret', init);
  await expect(logged(() => Promise.reject(new Error('down')))('https://a.example/')).rejects.toThrow('down');
  expect(stderr.mock.calls.flat()).toEqual([
    expect.stringMatching(/^HTTP GET https:\/\/a.example\/lost 404 .*\n {2}authorization: \[redacted]$/),
    expect.stringContaining('failed: down'),
  ]);
});

test('parseErrorResponse reads OAuth errors, and quotes anything else', async () => {
  expect(await parseErrorResponse('{"error":"invalid_grant","error_uri":null}')).toMatchObject({
    code: 'invalid_grant',
  });
  expect(await parseErrorResponse(new Response('Oops', { status: 502 }))).toMatchObject({
    code: 'server_error',
    message: expect.stringMatching(/502.*Oops/),
  });
});
