import type { AuthInfo } from '../../protocol/auth-info.js';
import { andThen, type MaybePromise } from '../../protocol/maybe-promise.js';
import { reportTo } from '../../protocol/protocol.js';
import type { HttpRequest, HttpResponse } from '../http/shape.js';
import type { Hub } from '../hub.js';
import type { Authenticator } from './authenticator.js';
import { type AuthOptions, checkAuthOptions } from './options.js';

export type { AuthOptions };

/** What stands between the network and a server that wants tokens. */
export interface Gate {
  /** Synchronous for a token already seen. Throws a `Refusal` with the status and challenge. */
  authenticate(request: HttpRequest): MaybePromise<AuthInfo>;
  /** Whether the request is for a well-known document, in which case it gets its answer from here. */
  serveMetadata(request: HttpRequest, response: HttpResponse): boolean;
}

/** Throws for a mistake in the options. All else is loaded by the first request, so a server without auth has none of it. */
export function createGate(options: AuthOptions, hub: Hub): Gate {
  checkAuthOptions(options);
  let loaded: Authenticator | undefined;
  const load = async (): Promise<Authenticator> => {
    const { Authenticator } = await import('./authenticator.js');
    loaded ??= new Authenticator(options, hub);
    return loaded;
  };
  return {
    authenticate: (request) => andThen(loaded ?? load(), (authenticator) => authenticator.authenticate(request)),
    serveMetadata(request, response) {
      if (request.method === 'POST' || !request.url.startsWith('/.well-known/')) return false;
      load()
        .then((authenticator) => authenticator.serveMetadata(request, response))
        .catch((error) => {
          reportTo(hub.options.onerror, error);
          response.send(500, {});
        });
      return true;
    },
  };
}
