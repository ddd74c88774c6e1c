import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import * as officialExpress from '@modelcontextprotocol/express';
import * as official from '@modelcontextprotocol/server';
import express from 'express';
import * as ourExpress from 'mcpwire/express';
import * as ours from 'mcpwire/server';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import type { Json } from '../support/wire.js';
import { bearer, METADATA_URL, now, RESOURCE } from './set-up.js';

const good = { token: 'good', clientId: 'app', scopes: ['read'], expiresAt: now() + 3600, resource: new URL(RESOURCE) };
const TOKENS: Json = {
  good,
  expired: { ...good, expiresAt: 1 },
  endless: { ...good, expiresAt: undefined },
  narrow: { ...good, scopes: [] },
  elsewhere: { ...good, resource: new URL('https://other.test') },
  nowhere: { ...good, resource: undefined },
};
const HEADERS: Json[] = [
  {},
  { authorization: 'Basic YTpi' },
  ...[...Object.keys(TOKENS), 'unknown', 'crash'].map(bearer),
];

const metadataOptions = {
  oauthMetadata: {
    issuer: 'https://issuer.test',
    authorization_endpoint: 'https://issuer.test/authorize',
    token_endpoint: 'https://issuer.test/token',
    response_types_supported: ['code'],
  },
  resourceServerUrl: new URL(RESOURCE),
  serviceDocumentationUrl: new URL('https://mcp.test/docs'),
  scopesSupported: ['read'],
  resourceName: 'Notes',
};
const LOOKUPS = ['oauth-protected-resource/mcp', 'oauth-authorization-server'].flatMap((name) =>
  ['GET', 'OPTIONS', 'POST'].map((method) => ({ path: `/.well-known/${name}`, method })),
);

function bearerOptions(sdk: Json): Json {
  const log = vi.spyOn(console, 'error').mockImplementation(() => undefined);
  onTestFinished(() => log.mockRestore());
  const verifyAccessToken = async (token: string) => {
    if (token in TOKENS) return TOKENS[token];
    throw token === 'crash' ? new Error('private') : new sdk.OAuthError('invalid_token', 'Unknown');
  };
  return {
    verifier: { verifyAccessToken },
    requiredScopes: ['read'],
    resourceMetadataUrl: METADATA_URL,
    expectedResource: new URL(RESOURCE),
  };
}

/** All that a client acts on. The wording is each SDK's own. */
async function gist(outcome: Json): Promise<Json> {
  if (!(outcome instanceof Response)) return outcome;
  const { status, headers } = outcome;
  const text = await outcome.text();
  const challenge = headers
    .get('www-authenticate')
    ?.match(/^\w+|\b(?:error|scope|resource_metadata)="[^"]*"/g)
    ?.sort();
  const body = status === 405 || !text ? undefined : JSON.parse(text);
  return { status, challenge, body: body?.error ?? body, origin: headers.get('access-control-allow-origin') };
}

describe('the helpers answer as the official ones do', () => {
  it('requireBearerAuth', async () => {
    const run = (sdk: Json) => {
      const check = sdk.requireBearerAuth(bearerOptions(sdk));
      return Promise.all(HEADERS.map((headers) => check(new Request(RESOURCE, { headers })).then(gist)));
    };
    const outcomes = await run(ours);
    expect(outcomes.map(({ status }) => status)).toEqual([401, 401, undefined, 401, 401, 403, 401, 401, 401, 500]);
    expect(outcomes).toEqual(await run(official));
  });

  it('oauthMetadataResponse', async () => {
    const lookups = [...LOOKUPS, { path: '/mcp', method: 'GET' }];
    const run = (sdk: Json) =>
      Promise.all(
        lookups.map(({ path, method }) =>
          gist(sdk.oauthMetadataResponse(new Request(new URL(path, RESOURCE), { method }), metadataOptions)),
        ),
      );
    expect(await run(ours)).toEqual(await run(official));
  });

  it('getOAuthProtectedResourceMetadataUrl', () => {
    for (const url of ['https://mcp.test', RESOURCE, 'https://mcp.test:8443/a/b/']) {
      const [one, other] = [ours, official].map((sdk) => sdk.getOAuthProtectedResourceMetadataUrl(new URL(url)));
      expect(one).toBe(other);
    }
  });

  it('the Express middleware', async () => {
    async function run(sdk: Json, adapter: Json) {
      const app = express().use(adapter.mcpAuthMetadataRouter(metadataOptions));
      app.get('/mcp', adapter.requireBearerAuth(bearerOptions(sdk)), (req, res) => void res.json(req.auth));
      const http = app.listen(0, '127.0.0.1');
      onTestFinished(() => void http.close());
      await once(http, 'listening');
      const origin = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
      return Promise.all([
        ...HEADERS.map((headers) => fetch(`${origin}/mcp`, { headers }).then(gist)),
        ...LOOKUPS.map(({ path, method }) => fetch(origin + path, { method }).then(gist)),
      ]);
    }
    expect(await run(ours, ourExpress)).toEqual(await run(official, officialExpress));
  });
});

it('the metadata helpers refuse an issuer on plain http', () => {
  const options = {
    ...metadataOptions,
    oauthMetadata: { ...metadataOptions.oauthMetadata, issuer: 'http://issuer.test' },
  };
  expect(() => ourExpress.mcpAuthMetadataRouter(options)).toThrow('https');
  expect(
    ours.buildOAuthProtectedResourceMetadata({ ...options, dangerouslyAllowInsecureIssuerUrl: true }),
  ).toMatchObject({
    authorization_servers: ['http://issuer.test'],
  });
});
