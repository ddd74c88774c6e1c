import type { AuthInfo } from '../../../protocol/auth-info.js';
import { withoutTrailingSlash } from '../../../util/address.js';
import { andThen, type MaybePromise } from '../../../util/maybe-promise.js';
import type { Guard } from '../../http/guard.js';
import { type AccessWatch, type HttpRequest, type HttpResponse, isAmong } from '../../http/request-response.js';
import type { ServerInstance } from '../../instance.js';
import { type AuthSetting, checkersOf, isAuthenticator, resourceOf } from './authenticator.js';
import type { AuthChain } from './chain.js';

/** Authenticates a server's HTTP requests. */
export interface Gate extends AccessWatch {
  /** The paths of the authenticators' own routes. */
  readonly paths: readonly string[];
  /** Synchronous for a token already seen. Fails with a `Refusal` with the status and challenge. */
  authenticate(request: HttpRequest): MaybePromise<AuthInfo | undefined>;
  /**
   * Answers a request for a well-known document or an authenticator's route. Returns false for any other. Throws
   * if `guard` refuses the host of a route, whose response a page could otherwise read through DNS rebinding.
   */
  serve(request: HttpRequest, response: HttpResponse, guard: Guard): boolean;
  close(): void;
}

/** Imports the `AuthChain` lazily, so that a server without auth does not load it. Invalid options fail every request. */
export function createGate(auth: AuthSetting, instance: ServerInstance): Gate {
  checkEntries(auth);
  const paths = checkersOf(auth).flatMap((entry) => (isAuthenticator(entry) && entry.routes?.paths) || []);
  const { report } = instance;
  let chain: AuthChain | undefined;
  let started: AuthChain | undefined;
  // Requests do not share this promise: on Cloudflare Workers it would never settle once its request had ended.
  const load = async (): Promise<AuthChain> => {
    const { AuthChain } = await import('./chain.js');
    chain ??= new AuthChain(auth, instance);
    await chain.starting;
    started = chain;
    return chain;
  };
  const loading = load().catch(report);
  return {
    paths,
    authenticate: (request) => andThen(started ?? load(), (ready) => ready.authenticate(request)),
    watch: (request, auth, close) => started?.streams.add(request, auth, close),
    serve(request, response, guard) {
      const isMetadata = request.method !== 'POST' && request.url.startsWith('/.well-known/');
      if (paths.length > 0 && isAmong(paths, request.url)) guard.checkHostOf(request);
      else if (!isMetadata) return false;
      load()
        .then((ready) => ready.serve(request, response).catch((error) => Promise.reject(report(error))))
        .catch(() => response.send(500, {}));
      return true;
    },
    close: () => void loading.then(() => chain?.close()),
  };
}

function checkEntries(auth: AuthSetting): void {
  const entries = checkersOf(auth);
  if (entries.length === 0) throw new TypeError('auth needs an issuer or an authenticator');
  for (const entry of entries) {
    if (isAuthenticator(entry)) {
      if (!entry.issuer) throw new TypeError('An authenticator needs an issuer, which names its set of users');
    } else if (!entry.resource) {
      throw new TypeError("auth.resource is missing: this server's URL, the audience of its tokens");
    } else if (!entry.issuer && !entry.verifier) throw new TypeError('auth.issuer is missing');
    // One authorization server may be listed twice, for two kinds of its tokens.
    const mayRepeat = (each: typeof entry): boolean => !isAuthenticator(each) && each.issuer !== undefined;
    if (entries.filter(({ issuer }) => issuer === entry.issuer).length > 1 && !mayRepeat(entry)) {
      throw new TypeError(`Two entries of auth have the issuer ${entry.issuer}, so their users would collide`);
    }
    const [own, first] = [entry.resource, resourceOf(auth)].map((url) => url && withoutTrailingSlash(String(url)));
    if (own && own !== first) throw new TypeError(`The entries of auth name two resources, ${first} and ${own}`);
  }
}
