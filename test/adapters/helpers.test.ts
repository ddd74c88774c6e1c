import * as official from '@modelcontextprotocol/server';
import * as ours from 'mcpwire/server';
import { expect, test } from 'vitest';
import { call, initialize, testServer } from './support.js';

const post = (body: unknown, headers = {}) =>
  new Request('http://localhost/mcp', {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
const verdict = ({ ok, errorCode }) => ({ ok, errorCode });

test.each(['localhost:3000', '[::1]:1', 'LOCALHOST', 'localhost.example', '127.0.0.2', 'a b', '', null])(
  'judges the host %j as the official SDK does',
  (host) => {
    const [mine, theirs] = [ours, official].map((sdk) => sdk.validateHostHeader(host, sdk.localhostAllowedHostnames()));
    expect(verdict(mine)).toEqual(verdict(theirs));
  },
);

test.each([
  'http://localhost:1',
  'https://a.example',
  'moz-extension://a',
  'chrome-extension://id',
  'null',
  '',
  undefined,
])('judges the origin %j as the official SDK does', (origin) => {
  const list = [...ours.localhostAllowedOrigins(), 'moz-extension://*', 'https://*', 'id'];
  const [mine, theirs] = [ours, official].map((sdk) => sdk.validateOriginHeader(origin, list));
  expect(verdict(mine)).toEqual(verdict(theirs));
});

test('a request that passes a list also passes the handler behind it, unless that has its own', async () => {
  const request = () => post(call('whoami'), { origin: 'https://app.example' });
  const checked = () => {
    const each = request();
    expect(ours.originValidationResponse(each, ['app.example'])).toBeUndefined();
    return each;
  };
  expect(ours.originValidationResponse(request(), ['other.example'])?.status).toBe(403);
  expect(ours.hostHeaderValidationResponse(request(), ['other.example'])?.status).toBe(403);
  expect((await ours.createMcpHandler(testServer()).fetch(request())).status).toBe(403);
  expect((await ours.createMcpHandler(testServer()).fetch(checked())).status).toBe(200);
  expect((await ours.createMcpHandler(testServer(), { allowedOrigins: [] }).fetch(checked())).status).toBe(403);
});

const claim = { ...call('whoami'), params: { name: 'a', _meta: { [ours.PROTOCOL_VERSION_META_KEY]: '2099-01-01' } } };

test.each([
  ['a handshake', true, () => post(initialize())],
  ['a batch', true, () => post([call('whoami')])],
  ['a GET', true, () => new Request('http://localhost/mcp')],
  ['text that is not JSON', true, () => post('{')],
  ['a modern claim', false, () => post(claim)],
  ['a modern header', false, () => post(call('whoami'), { 'mcp-protocol-version': '2026-07-28' })],
  ['a body over the limit', false, () => post('x'.repeat(2000))],
])('isLegacyRequest: %s gives %s, and stays readable', async (_, expected, make) => {
  for (const sdk of [ours, official]) {
    const request = make();
    expect(await sdk.isLegacyRequest(request, undefined, { maxRequestBodySize: 1000 })).toBe(expected);
    expect(request.bodyUsed).toBe(false);
  }
});

test('readRequestBody counts bytes', async () => {
  expect(await ours.readRequestBody(post('éé'), 4)).toEqual({ tooLarge: false, text: 'éé' });
  expect(await ours.readRequestBody(post('éé'), 3)).toEqual({ tooLarge: true });
});

test('legacyStatelessFallback issues no session', async () => {
  const response = await ours.legacyStatelessFallback(() => testServer())(post(initialize()));
  expect(response.headers.has('mcp-session-id')).toBe(false);
  expect((await response.json()).result.protocolVersion).toBe('2025-11-25');
});
