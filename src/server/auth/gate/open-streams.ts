import { type AuthInfo, ownerOf } from '../../../protocol/auth-info.js';
import type { MaybePromise } from '../../../util/maybe-promise.js';
import { startIdleTimer, type Timer } from '../../../util/timers.js';
import type { HttpRequest } from '../../http/request-response.js';
import { Refusal } from '../../runtime/refusal.js';

const RECHECK_MS = 60_000;

type Authenticate = (request: HttpRequest) => MaybePromise<AuthInfo | undefined>;

interface OpenStream {
  auth: AuthInfo;
  close(): void;
}

/** Authenticates open listening streams and sockets again at intervals, and closes those that have lost access. */
export class OpenStreams {
  readonly #authenticate: Authenticate;
  readonly #streams = new Set<OpenStream>();

  constructor(authenticate: Authenticate) {
    this.#authenticate = authenticate;
  }

  /** Authenticates the request again every minute, until the returned function is called. */
  add(request: HttpRequest, auth: AuthInfo, close: () => void): () => void {
    const stream = { auth, close };
    let timer: Timer;
    const plan = (): void => {
      timer = startIdleTimer(async () => {
        const hasAccess = await this.#hasAccess(request, auth);
        if (this.#streams.has(stream)) (hasAccess ? plan : close)();
      }, RECHECK_MS);
    };
    this.#streams.add(stream);
    plan();
    return () => {
      this.#streams.delete(stream);
      clearTimeout(timer);
    };
  }

  close(isRevoked: (auth: AuthInfo) => boolean): void {
    for (const { auth, close } of this.#streams) if (isRevoked(auth)) close();
  }

  async #hasAccess(request: HttpRequest, before: AuthInfo): Promise<boolean> {
    try {
      const now = await this.#authenticate(request);
      return ownerOf(now) === ownerOf(before) && before.scopes.every((scope) => now?.scopes.includes(scope));
    } catch (error) {
      // Only a 401 or 403 closes the stream. Another error, such as an issuer outage, leaves it open.
      return !(error instanceof Refusal && (error.status === 401 || error.status === 403));
    }
  }
}
