import { reportTo } from '../../protocol/errors.js';
import {
  type Authenticator,
  type AuthenticatorContext,
  type Backend,
  memoryBackend,
  type ServerContext,
} from '../../server/index.js';
import { AccessTokens } from './access-tokens.js';
import { createAuthorizationServer } from './authorization-server.js';
import { Logins } from './logins.js';
import { checkOptions, PATHS, type SignInOptions } from './options.js';
import type { SignInUser } from './providers/provider.js';
import { Keys } from './storage/keys.js';

const BEARER = /^bearer +/i;

/** An authenticator, with what handlers can ask it about their caller. */
export interface SignIn extends Authenticator {
  /** The address to register with the provider. */
  readonly callbackUrl: string;
  /** The caller, as the provider described them. Undefined for a caller that did not sign in this way. */
  user(ctx: ServerContext): SignInUser | undefined;
  /** The caller's token for the provider's API, renewed when it is due. Rejects for a caller that did not sign in this way. */
  providerToken(ctx: ServerContext): Promise<string>;
}

/** The parts of a `signIn` that are created once its backend is known. */
interface Running {
  logins: Logins;
  tokens: AccessTokens;
  fetch(request: Request): Promise<Response>;
  /** Loads the authorization server. */
  load(): Promise<unknown>;
}

/**
 * Lets users sign in with GitHub, Google, Entra or another provider, from any host. The server becomes the authorization
 * server of its clients, in front of one app that is registered with the provider. It needs the package `oidc-provider`.
 *
 * @example
 * await serve(server, {
 *   auth: signIn({ resource, secret, provider: github({ clientId, clientSecret }), allow: (user) => staff.has(user.subject) }),
 * });
 */
export function signIn(options: SignInOptions): SignIn {
  checkOptions(options);
  const { resource, secret, provider, scopesSupported } = options;
  const issuer = new URL(resource).origin;
  // Salt with the provider's client id, so that another app's logins, whose subjects may clash, do not decrypt.
  const keys = new Keys(secret, `${resource} ${provider.clientId}`);
  const servers = new Set<AuthenticatorContext>();
  let running: Running | undefined;
  let subscription: Promise<() => void> | undefined;

  function run(backend: Backend): Running {
    const report = (error: unknown): void => ([...servers][0]?.report ?? reportTo.bind(null, undefined))(error);
    const scopes = async (): Promise<string[]> => (await [...servers][0]?.scopes()) ?? [];
    const logins = new Logins(options, backend, keys);
    const tokens = new AccessTokens(String(resource), keys, logins, report);
    logins.onend = (id) => {
      tokens.forget(id);
      for (const each of servers) each.closeStreams(({ extra }) => extra?.login === id);
    };
    logins.onwithheld = ([scope]) => {
      if (!scope) return;
      logins.onwithheld = undefined;
      console.warn(
        `mcpwire: a client asked for the scope ${JSON.stringify(scope)} and did not get it, since allow gave true. List the scopes that every user may have in signIn's scopesSupported, or return each user's scopes from allow.`,
      );
    };
    let server: ReturnType<typeof createAuthorizationServer> | undefined;
    const load = (): NonNullable<typeof server> =>
      (server ??= createAuthorizationServer({ options, keys, store: backend.store, logins, tokens, scopes, report }));
    return { logins, tokens, load, fetch: async (request) => (await load())(request) };
  }

  function current(): Running {
    running ??= options.backend && run(options.backend);
    if (running) return running;
    throw new Error("This signIn is no server's auth. In a task worker, give signIn the worker's backend");
  }

  const extraOf = ({ http }: ServerContext): Record<string, unknown> | undefined =>
    http?.authInfo?.issuer === issuer ? http.authInfo.extra : undefined;

  return {
    issuer,
    resource,
    scopesSupported,
    callbackUrl: issuer + PATHS.callback,
    routes: { paths: Object.values(PATHS), fetch: (request) => current().fetch(request) },

    // An HTTP server and a WebSocket server may share one signIn. It then runs on the backend of the first.
    async start(context) {
      servers.add(context);
      context.signal.addEventListener('abort', () => {
        servers.delete(context);
        if (servers.size === 0) void subscription?.then((unsubscribe) => unsubscribe(), context.report);
      });
      if (servers.size === 1) {
        const backend = options.backend ?? context.backend ?? memoryBackend();
        if (backend.isVolatile) {
          console.warn(
            'mcpwire: signIn keeps logins in memory, so a restart signs everyone out. Give the server a backend, or the gateway "storage".',
          );
        }
        running = run(backend);
        subscription = listen(backend, running, context);
      }
      await Promise.all([subscription, current().load()]);
    },

    authenticate(request) {
      const header = request.header('authorization') ?? '';
      const prefix = BEARER.exec(header)?.[0];
      return prefix ? current().tokens.check(header.slice(prefix.length)) : undefined;
    },

    user: (ctx) => extraOf(ctx)?.user as SignInUser | undefined,

    async providerToken(ctx) {
      const login = extraOf(ctx)?.login;
      if (typeof login !== 'string') throw new Error(`The caller has not signed in with ${provider.name}`);
      return current().logins.providerToken(login);
    },
  };
}

/** Subscribes to the logins that end on other instances. Resolves with a function that unsubscribes. */
async function listen(backend: Backend, { logins }: Running, { report }: AuthenticatorContext): Promise<() => void> {
  const membership = await backend.join?.({ onerror: report, onrecover: () => undefined });
  const unsubscribe = await backend.bus.subscribe(logins.topic, (id) => logins.onend?.(id));
  return () => {
    unsubscribe();
    membership?.leave().catch(report);
  };
}
