// Sets up oidc-provider, which serves every OAuth endpoint that clients use.

import type { Configuration, JWK, KoaContextWithOIDC } from 'oidc-provider';
import { isLoopbackHost, withoutTrailingSlash } from '../../util/address.js';
import { fetchClientDocument, Registrations } from './clients.js';
import { bindToBrowser, consentFlow } from './consent.js';
import { callKoa, type PlainRequest } from './koa-fetch.js';
import { LIFETIMES, PATHS, PROTOCOL_SCOPES, scopeList, serverScopes } from './options.js';
import { errorPage, show } from './pages.js';
import { Refreshes, type Turn } from './refreshes.js';
import type { Services } from './services.js';
import { asOpaqueToken, createAdapters } from './storage/adapters.js';

const MAX_QUERY_LENGTH = 8192;

type Library = typeof import('oidc-provider');

/** For the errors that a user can meet before the consent page. */
const EXPLANATIONS: Record<string, string> = {
  invalid_client: 'This server does not know the app. Remove the server from the app, and add it again.',
  invalid_redirect_uri: 'The app wants to send you to an address that it has not registered.',
  server_error: 'Something went wrong on the server. Try again in a moment.',
};

export async function createAuthorizationServer(services: Services): Promise<(request: Request) => Promise<Response>> {
  const library = await import('oidc-provider').catch((cause) => {
    throw new Error('signIn could not load oidc-provider. Install it: npm install oidc-provider', { cause });
  });
  const { origin } = new URL(services.options.resource);
  const server = new library.Provider(origin, configure(library, services));
  server.proxy = true;
  server.on('server_error', (_ctx, error) => services.report(error));
  server.use(async (ctx, next) => {
    // Allow CORS for registration: browser clients register too, and no endpoint that they call reads cookies.
    if (ctx.path === PATHS.registration) {
      ctx.set({ 'access-control-allow-origin': '*', 'access-control-allow-headers': '*' });
      if (ctx.method === 'OPTIONS') {
        ctx.status = 204;
        return;
      }
    }
    await next();
    if (ctx.oidc?.route === 'authorization') {
      // Show an error page instead of redirecting off-site: anyone can register a URI, so it would be an open redirect.
      const back = new URL(ctx.response.get('location') || '/', origin);
      if (back.origin === origin || isLoopbackHost(back.hostname)) return;
      const detail = ['error', 'error_description'].map((name) => back.searchParams.get(name)).join(': ');
      ctx.remove('location');
      show(ctx, 400, errorPage('The app sent a request that is not valid.', detail, back));
    }
    if (ctx.oidc?.route !== 'discovery') return;
    const scopes = new Set([
      'offline_access',
      ...(services.options.scopesSupported ?? []),
      ...(await services.scopes()),
    ]);
    Object.assign(ctx.body as object, { scopes_supported: [...scopes], response_modes_supported: ['query'] });
  });
  server.use(async (ctx, next) => {
    await next();
    const turn: Turn | undefined = ctx.state.turn;
    if (turn?.answer) Object.assign(ctx, { status: 200, body: turn.answer });
    await turn?.finish?.(ctx.status === 200 ? (ctx.body as object) : undefined).catch(services.report);
  });
  server.use(consentFlow(server, services));
  const listener = server.callback();
  return async (request) => {
    const { pathname, search } = new URL(request.url);
    if (search.length > MAX_QUERY_LENGTH) return new Response('The address is too long', { status: 414 });
    const { method, headers } = request;
    // Normalize slashes: oidc-provider ignores a trailing one, which would otherwise bypass `adapt`.
    const url = new URL(`${origin}/${pathname.split('/').filter(Boolean).join('/')}${search}`);
    return callKoa(listener, adapt({ url, method, headers, body: await request.text() }));
  };
}

/** Rewrites what MCP clients send, where OpenID Connect expects something else. */
function adapt(request: PlainRequest): PlainRequest {
  const { pathname, searchParams } = request.url;
  if (pathname === PATHS.authorization) {
    // Always ask for `offline_access`: oidc-provider denies an empty scope, and keeps it only with `prompt=consent`.
    searchParams.set('scope', [...scopeList(searchParams.get('scope')), 'offline_access'].join(' '));
    searchParams.set('prompt', 'consent');
    searchParams.delete('response_mode');
  }
  if (pathname !== PATHS.revocation) return request;
  const form = new URLSearchParams(request.body);
  form.set('token', asOpaqueToken(form.get('token') ?? ''));
  return { ...request, body: String(form) };
}

function configure({ errors }: Library, services: Services): Configuration {
  const { options, keys, logins } = services;
  const resource = String(options.resource);
  const spellings = [resource, new URL(resource).href, new URL(resource).origin].map(withoutTrailingSlash);
  const registrations = new Registrations(options);
  const refreshes = new Refreshes(services.store, keys);
  const { authorization, token, registration, revocation, jwks } = PATHS;
  const off = { enabled: false };
  return {
    adapter: createAdapters(services, registrations, () => new errors.InvalidGrant('used before')),
    routes: { authorization, token, registration, revocation, jwks },
    jwks: { keys: [keys.signing.export({ format: 'jwk' }) as JWK] },
    cookies: {
      keys: [keys.hash('cookies', '')],
      names: { session: 'mcpwire-session', interaction: 'mcpwire-consent', resume: 'mcpwire-resume' },
    },
    scopes: [...PROTOCOL_SCOPES],
    responseTypes: ['code'],
    clientAuthMethods: ['none', 'client_secret_basic', 'client_secret_post', 'private_key_jwt'],
    clientDefaults: {
      // A native client may redirect to https, to a scheme of its own, or to any port on loopback, but not to other http.
      application_type: 'native',
      grant_types: ['authorization_code', 'refresh_token'],
      id_token_signed_response_alg: 'EdDSA',
      token_endpoint_auth_method: 'none',
    },
    // Limit an assertion's lifetime, since each is stored until it expires to detect replays.
    assertJwtClientAuthClaimsAndHeader(_ctx, { exp }) {
      if (Number(exp) > Date.now() / 1000 + LIFETIMES.clientAssertion) {
        throw new errors.InvalidClientAuth('the client assertion must expire within a day');
      }
    },
    clientBasedCORS: () => true,
    clockTolerance: 0,
    pkce: { required: () => true },
    expiresWithSession: () => false,
    issueRefreshToken: () => true,
    rotateRefreshToken: true,
    revokeGrantPolicy: () => true,
    ttl: {
      AccessToken: options.accessTokenSeconds ?? LIFETIMES.accessToken,
      AuthorizationCode: LIFETIMES.code,
      Grant: LIFETIMES.login,
      IdToken: LIFETIMES.accessToken,
      Interaction: LIFETIMES.pendingLogin,
      RefreshToken: LIFETIMES.idleLogin,
      Session: LIFETIMES.code,
    },
    fetch: fetchClientDocument,
    interactions: { url: (ctx, { uid }) => bindToBrowser(ctx, uid, keys) },
    extraTokenClaims: (_ctx, issued) => ({ login: 'grantId' in issued ? issued.grantId : undefined }),

    async findAccount(ctx, accountId, source) {
      const id = String(source?.grantId);
      if (source?.kind === 'AuthorizationCode') ctx.state.granted = (await logins.find(id))?.granted;
      else if (source) {
        const turn = await refreshes.join(source.jti, 'consumed' in source && Boolean(source.consumed));
        ctx.state.turn = turn;
        // A concurrent refresh has answered. No account stops oidc-provider, and that answer replaces its error.
        if (turn?.answer) return undefined;
        // No turn means that the refresh token was reused, so oidc-provider refuses it and ends the login.
        if (turn) ctx.state.granted = await logins.review(id);
        if (turn && !ctx.state.granted) return undefined;
      }
      return { accountId, claims: () => ({ sub: accountId }) };
    },

    renderError(ctx, { error, error_description: description }) {
      const advice = EXPLANATIONS[error] ?? 'Go back to the app, and connect again.';
      show(ctx, ctx.status, errorPage(advice, [error, description].filter(Boolean).join(': ')));
    },

    features: {
      devInteractions: off,
      dPoP: off,
      pushedAuthorizationRequests: off,
      rpInitiatedLogout: off,
      userinfo: off,
      clientIdMetadataDocument: { enabled: true, ack: 'draft-03' },
      revocation: { enabled: true, allowedPolicy: (_ctx, client, { clientId }) => clientId === client.clientId },
      registration: {
        enabled: true,
        issueRegistrationAccessToken: false,
        idFactory(ctx: KoaContextWithOIDC) {
          const added = registrations.add(ctx.oidc.body ?? {});
          if (!added) throw new errors.InvalidClientMetadata('the name, redirect URIs and keys are too long');
          Object.assign(ctx.oidc, { body: added.kept });
          ctx.state.clientId = added.id;
          return added.id;
        },
        secretFactory: (ctx) => registrations.secretOf(ctx.state.clientId),
      },
      resourceIndicators: {
        defaultResource: (_ctx, _client, oneOf) => oneOf?.[0] ?? resource,
        getResourceServerInfo(ctx, indicator) {
          if (!spellings.includes(withoutTrailingSlash(indicator))) {
            throw new errors.InvalidTarget(`this server issues tokens only for ${resource}`);
          }
          const scopes: string[] =
            ctx.oidc.route === 'token' ? (ctx.state.granted ?? []) : serverScopes(ctx.oidc.params?.scope);
          return { audience: resource, scope: scopes.join(' '), accessTokenFormat: 'jwt' };
        },
      },
    },
  };
}
