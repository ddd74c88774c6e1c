// Local stand-ins for the providers. Each has the paths, replies and oddities that its provider documents.
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { generateKeyPair, SignJWT } from 'jose';
import { entra, github, google, oauth2, oidc } from 'mcpwire/auth';
import type { Json } from '../support/wire.js';

export const KINDS = ['github', 'google', 'entra', 'oidc', 'oauth2'] as const;
export type Kind = (typeof KINDS)[number];
export const APP = { clientId: 'app-id', clientSecret: 'app-secret' };
export const TENANT = '11111111-2222-3333-4444-555555555555';
const IDS: Json = { alice: 101, bob: 102, mallory: 666 };

export const subjectOf = (kind: Kind, name: string) =>
  kind === 'entra' ? `${TENANT}:object-${IDS[name]}` : `${IDS[name]}`;

export function providerAt(kind: Kind, origin: string) {
  if (kind === 'github') return github({ ...APP, baseUrl: origin, scopes: ['read:org'] });
  if (kind === 'entra') return entra({ ...APP, tenant: 'organizations', authority: origin });
  if (kind === 'oidc') return oidc({ ...APP, issuer: origin });
  if (kind === 'google') return google({ ...APP, fetch: (url, init) => fetch(origin + new URL(url).pathname, init) });
  return oauth2({
    ...APP,
    authorizationEndpoint: `${origin}/authorize`,
    tokenEndpoint: `${origin}/token`,
    async user({ accessToken }) {
      const { sub, name } = await (
        await fetch(`${origin}/me`, { headers: { authorization: `Bearer ${accessToken}` } })
      ).json();
      return { subject: sub, name };
    },
  });
}

const PATHS = {
  github: ['/login/oauth/authorize', '/login/oauth/access_token', '/api/v3/user'],
  google: ['/o/oauth2/v2/auth', '/token', '/v1/userinfo'],
  entra: ['/organizations/oauth2/v2.0/authorize', '/organizations/oauth2/v2.0/token', '/oidc/userinfo'],
  oidc: ['/auth', '/token', '/me'],
  oauth2: ['/authorize', '/token', '/me'],
};

export async function startStandIn(kind: Kind) {
  const [authorizePath, tokenPath, userPath] = PATHS[kind];
  const { privateKey } = await generateKeyPair('ES256');
  const [grants, accessTokens] = [new Map<string, Json>(), new Map<string, string>()];
  const returning = new Set<string>();
  const state = {
    visits: 0,
    refreshes: 0,
    lifetime: 3600,
    isDown: false,
    claims: {} as Json,
    reply: undefined as Json,
    userStatus: 200,
  };

  function idToken({ name, nonce }: Json): Promise<string> {
    const own = {
      google: {
        // Google documents two forms of `iss`. The ID token of a refresh may lack the profile.
        iss: nonce ? 'https://accounts.google.com' : 'accounts.google.com',
        ...(nonce && { name, picture: `https://pictures.test/${name}` }),
        azp: APP.clientId,
        at_hash: 'hash',
        email: `${name}@example.com`,
        email_verified: true,
        hd: 'example.com',
      },
      entra: {
        iss: `${origin}/${TENANT}/v2.0`,
        sub: 'pairwise',
        name,
        preferred_username: `${name}@example.com`,
        tid: TENANT,
        oid: `object-${IDS[name]}`,
        email: 'unverified@example.com',
      },
    }[kind as string];
    const claims = { iss: origin, sub: `${IDS[name]}`, aud: APP.clientId, nonce, ...own, ...state.claims };
    return new SignJWT(claims).setProtectedHeader({ alg: 'ES256' }).setExpirationTime('1h').sign(privateKey);
  }

  async function redeem(form: Json, authorization = ''): Promise<Json> {
    const sent = kind === 'oidc' ? atob(authorization.slice(6)) : `${form.client_id}:${form.client_secret}`;
    if (sent !== `${APP.clientId}:${APP.clientSecret}`)
      return { error: kind === 'github' ? 'incorrect_client_credentials' : 'invalid_client' };
    const isRefresh = form.grant_type === 'refresh_token';
    const grant = grants.get(isRefresh ? form.refresh_token : form.code);
    const challenge = createHash('sha256').update(String(form.code_verifier)).digest('base64url');
    if (!grant || (!isRefresh && (grant.code_challenge !== challenge || grant.redirect_uri !== form.redirect_uri))) {
      return { error: kind !== 'github' ? 'invalid_grant' : isRefresh ? 'bad_refresh_token' : 'bad_verification_code' };
    }
    if (isRefresh) state.refreshes++;
    // Google sends no new refresh token. Entra does, but the old one stays good. The others take each once.
    const keeps = isRefresh && kind === 'google';
    if (!keeps && !(isRefresh && kind === 'entra')) grants.delete(form.refresh_token ?? form.code);
    // Google gives one only after its consent page, which a returning user sees only with `prompt`.
    const hasConsented = grant.prompt === 'consent' || !returning.has(grant.name);
    returning.add(grant.name);
    const isOffline =
      { google: grant.access_type === 'offline' && hasConsented, entra: grant.scope?.includes('offline_access') }[
        kind as string
      ] ?? true;
    const [access_token, refresh_token] = [
      `upstream-${randomUUID()}`,
      isOffline && !keeps ? `upstream-${randomUUID()}` : undefined,
    ];
    accessTokens.set(access_token, grant.name);
    if (refresh_token) grants.set(refresh_token, { ...grant, nonce: undefined });
    const id_token = grant.scope?.includes('openid') ? await idToken(grant) : undefined;
    return {
      access_token,
      refresh_token,
      id_token,
      scope: grant.scope,
      token_type: kind === 'github' ? 'bearer' : 'Bearer',
      expires_in: state.lifetime,
    };
  }

  const server = createServer(async (req, res) => {
    const { pathname, searchParams } = new URL(String(req.url), origin);
    const form = Object.fromEntries(new URLSearchParams(await text(req)));
    const json = (body: Json, status = 200) =>
      res.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (state.isDown) return json({}, 503);
    if (pathname === `${kind === 'entra' ? '/organizations/v2.0' : ''}/.well-known/openid-configuration`) {
      return json({
        issuer: { google: 'https://accounts.google.com', entra: `${origin}/{tenantid}/v2.0` }[kind as string] ?? origin,
        authorization_endpoint: origin + authorizePath,
        token_endpoint: origin + tokenPath,
        userinfo_endpoint: origin + userPath,
        token_endpoint_auth_methods_supported:
          kind === 'oidc'
            ? undefined
            : ['client_secret_post', kind === 'entra' ? 'private_key_jwt' : 'client_secret_basic'],
      });
    }
    if (pathname === authorizePath && searchParams.get('client_id') === APP.clientId) {
      if (req.method === 'GET') {
        state.visits++;
        return res
          .writeHead(200, { 'content-type': 'text/html' })
          .end('<form method="post"><input name="name"><button>Sign in</button></form>');
      }
      const code = randomUUID();
      grants.set(code, { ...Object.fromEntries(searchParams), name: form.name });
      const answer = new URLSearchParams({
        ...(form.name ? { code } : { error: 'access_denied' }),
        state: String(searchParams.get('state')),
        ...(kind === 'google' && { iss: 'https://accounts.google.com', scope: String(searchParams.get('scope')) }),
      });
      return res.writeHead(302, { location: `${searchParams.get('redirect_uri')}?${answer}` }).end();
    }
    if (pathname === tokenPath) {
      const reply = { ...(await redeem(form, req.headers.authorization)), ...state.reply };
      if (kind !== 'github') return json(reply, reply.error === 'invalid_client' ? 401 : reply.error ? 400 : 200);
      return req.headers.accept === 'application/json' ? json(reply) : res.end(String(new URLSearchParams(reply)));
    }
    if (pathname !== userPath) return json({}, 404);
    if (state.userStatus !== 200) return json({}, state.userStatus);
    const name = accessTokens.get(String(req.headers.authorization).slice(7));
    if (!name) return json({ message: 'Bad credentials' }, 401);
    return json(
      kind === 'github'
        ? { id: IDS[name], login: name, name }
        : { sub: `${IDS[name]}`, name, email: `${name}@example.com`, email_verified: true },
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${(server.address() as Json).port}`;
  return {
    origin,
    state,
    ownerOf: (token: string) => accessTokens.get(token),
    /** Every user withdraws the app's access. */
    withdraw: () => [grants.clear(), accessTokens.clear()],
    close: () => void server.close().closeAllConnections(),
  };
}
