// The browser's steps of a sign-in: the consent page, the redirect to the provider, and the provider's callback.
import type { Interaction, InteractionResults, Provider } from 'oidc-provider';
import { digest, randomId } from '../../util/bytes.js';
import { LIFETIMES, PATHS, PROTOCOL_SCOPES, scopeList, serverScopes } from './options.js';
import { consentPage, errorPage, show } from './pages.js';
import { requestTokens } from './providers/provider.js';
import type { Services } from './services.js';
import type { Keys } from './storage/keys.js';
import { Records } from './storage/records.js';

type Middleware = Parameters<Provider['use']>[0];
type Context = Parameters<Middleware>[0];

/** The state of a redirect to the provider. It is kept in an encrypted cookie in the browser that consented. */
interface Visit {
  uid: string;
  verifier: string;
  nonce: string;
}

const EXPIRED = 'This sign-in has expired, or was started in another browser. Go back to the app, and connect again.';

/** An encrypted cookie of one sign-in. Over https, its prefix keeps other sites of the same domain from setting it. */
function cookie<T = true>(
  { cookies, secure }: Pick<Context, 'cookies' | 'secure'>,
  keys: Keys,
  kind: string,
  id: string,
) {
  const name = `${secure ? '__Host-' : ''}mcpwire-${kind}-${keys.hash(kind, id).slice(0, 12)}`;
  const options = { secure, httpOnly: true, sameSite: 'lax', path: '/', signed: false } as const;
  const context = `${kind} ${id}`;
  return {
    read: (): T | undefined => keys.decrypt(cookies.get(name, options), context),
    write: (value: T): unknown =>
      cookies.set(name, keys.encrypt(value, context), { ...options, maxAge: LIFETIMES.pendingLogin * 1000 }),
    clear: (): unknown => cookies.set(name, null, options),
  };
}

/** Gives the address of a sign-in's consent page, which opens only in the browser that made this request. */
export function bindToBrowser(ctx: Pick<Context, 'cookies' | 'secure'>, uid: string, keys: Keys): string {
  cookie(ctx, keys, 'request', uid).write(true);
  return PATHS.consent + uid;
}

export function consentFlow(server: Provider, services: Services): Middleware {
  const { options, keys, store, logins, report } = services;
  const { provider } = options;
  const { origin, host } = new URL(options.resource);
  const redirectUri = origin + PATHS.callback;
  const callbacks = new Records<{ used: true }>(store, keys, 'callback');

  async function consent(ctx: Context): Promise<void> {
    const uid = ctx.path.slice(PATHS.consent.length);
    const form = ctx.method === 'POST' ? new URLSearchParams((await ctx.req.toArray()).join('')) : undefined;
    const interaction =
      cookie(ctx, keys, 'request', uid).read() && ((await server.Interaction.find(uid)) ?? restore(uid, form));
    if (!interaction) return show(ctx, 400, errorPage(EXPIRED));
    const { params } = interaction;
    const csrf = keys.hash('consent', uid);
    if (!form) {
      const client = await server.Client.find(String(params.client_id));
      const page = consentPage({
        server: options.name ?? host,
        clientId: String(params.client_id),
        clientName: client?.clientName,
        redirectUri: String(params.redirect_uri),
        scopes: serverScopes(params.scope),
        provider,
        csrf,
        pending: keys.encrypt({ ...interaction, result: undefined }, `pending ${uid}`),
      });
      return show(ctx, 200, page);
    }
    if (form.get('csrf') !== csrf || (ctx.get('origin') || origin) !== origin) {
      return show(
        ctx,
        403,
        errorPage('The answer did not come from the consent page. Go back to the app, and connect again.'),
      );
    }
    if (form.get('answer') === 'allow') return visitProvider(ctx, interaction);
    return finish(ctx, interaction, denied('The user did not allow the access'));
  }

  /** Reads a sign-in from its consent form, since anyone's authorization requests can evict it from the store. */
  function restore(uid: string, form: URLSearchParams | undefined): Interaction | undefined {
    const fields = keys.decrypt<Pick<Interaction, 'exp'>>(form?.get('pending') ?? undefined, `pending ${uid}`);
    if (!fields || fields.exp <= Date.now() / 1000) return undefined;
    return Object.assign(new server.Interaction(), fields);
  }

  async function visitProvider(ctx: Context, interaction: Interaction): Promise<void> {
    // With a result, even an empty one, the sign-in is stored where new authorization requests cannot evict it.
    interaction.result ??= {};
    await interaction.persist();
    const [state, verifier, nonce] = [randomId(), randomId(32), randomId()];
    const url = new URL((await provider.endpoints()).authorizationEndpoint);
    const parameters = {
      ...provider.parameters,
      response_type: 'code',
      client_id: provider.clientId,
      redirect_uri: redirectUri,
      scope: provider.scopes?.join(' '),
      state,
      nonce: provider.scopes?.includes('openid') ? nonce : undefined,
      code_challenge: await digest(verifier),
      code_challenge_method: 'S256',
    };
    for (const [name, value] of Object.entries(parameters)) if (value) url.searchParams.set(name, value);
    cookie<Visit>(ctx, keys, 'state', state).write({ uid: interaction.uid, verifier, nonce });
    redirect(ctx, url.href);
  }

  async function callback(ctx: Context): Promise<void> {
    const query = new URLSearchParams(ctx.querystring);
    const state = cookie<Visit>(ctx, keys, 'state', query.get('state') ?? '');
    const visit = state.read();
    const interaction = visit && (await server.Interaction.find(visit.uid));
    // Anyone can get this far, and only records with an owner have a size limit in every store.
    if (!visit || !interaction || !(await callbacks.claim(visit.uid, 'used', LIFETIMES.pendingLogin, 'visitors'))) {
      return show(ctx, 400, errorPage(EXPIRED));
    }
    state.clear();
    const result = await admit(query, visit, interaction).catch((error) => {
      report(error);
      return { error: 'server_error', error_description: 'The sign-in failed. The log of the server says why' };
    });
    return finish(ctx, interaction, result);
  }

  /** Redeems the provider's code, and makes a login if `allow` agrees. */
  async function admit(
    query: URLSearchParams,
    { verifier, nonce }: Visit,
    { params }: Interaction,
  ): Promise<InteractionResults> {
    const code = query.get('code');
    if (query.get('error') === 'access_denied') return denied('The user did not sign in');
    if (!code) {
      throw new Error(
        `${provider.name} sent no code: ${JSON.stringify([query.get('error'), query.get('error_description')])}`,
      );
    }
    const redemption = { grant_type: 'authorization_code', code, redirect_uri: redirectUri, code_verifier: verifier };
    const tokens = await requestTokens(provider, redemption);
    const user = await provider.user(tokens, { nonce });
    const request = { scopes: serverScopes(params.scope), clientId: String(params.client_id) };
    const granted = await logins.decide(user, { ...request, providerToken: tokens.accessToken });
    if (!granted) return denied('This account may not use this server');

    // The grant is the most that the login can ever have. Each token gets what `allow` grants of it at the time.
    params.scope = [...new Set([...scopeList(params.scope), ...granted])].join(' ');
    const grant = new server.Grant({ accountId: user.subject, clientId: request.clientId });
    grant.addOIDCScope(PROTOCOL_SCOPES.join(' '));
    for (const resource of [params.resource].flat()) grant.addResourceScope(String(resource), String(params.scope));
    const grantId = await grant.save();
    await logins.add(grantId, { user, tokens, request, granted });
    return { login: { accountId: user.subject, remember: false }, consent: { grantId } };
  }

  /** Hands the browser back to oidc-provider, which redirects it to the client. */
  async function finish(ctx: Context, interaction: Interaction, result: InteractionResults): Promise<void> {
    interaction.result = result;
    await interaction.persist();
    cookie(ctx, keys, 'request', interaction.uid).clear();
    redirect(ctx, interaction.returnTo);
  }

  return async (ctx, next) => {
    const step = ctx.path === PATHS.callback ? callback : ctx.path.startsWith(PATHS.consent) ? consent : undefined;
    if (!step) return next();
    await step(ctx).catch((error) => {
      report(error);
      show(ctx, 500, errorPage('Something went wrong on the server. Try again in a moment.'));
    });
  };
}

function denied(why: string): InteractionResults {
  return { error: 'access_denied', error_description: why };
}

function redirect(ctx: Context, url: string): void {
  ctx.status = 303;
  ctx.set({ location: url, 'cache-control': 'no-store' });
}
