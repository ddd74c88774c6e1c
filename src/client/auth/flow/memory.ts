import type { StoredOAuthClientInformation } from '../../../protocol/types.js';
import { LruMap } from '../../../util/lru.js';
import { memoize } from '../../../util/memo.js';
import type { OAuthClientProvider } from '../provider.js';
import type { Flow } from './flow.js';

const MAX_PENDING_LOGINS = 32;
const MAX_CREDENTIALS = 16;

/** A request for tokens: the issuer and server, the client, and the scope. */
export interface Grant {
  flow: Flow;
  client: StoredOAuthClientInformation;
  scope: string | undefined;
}

/** A login that has started, with the values needed to check and redeem its callback. */
export interface PendingLogin extends Grant {
  codeVerifier: string;
  redirectUrl: string | URL;
}

/** What this process knows about a provider, beyond what the provider stores. All its transports share it. */
export class ProviderMemory {
  /** Pending logins, keyed by their `state` parameter. */
  readonly logins = new LruMap<string, PendingLogin>(MAX_PENDING_LOGINS);
  /** The issuer of each credential, for providers that do not store it. */
  readonly issuers = new LruMap<string, string>(MAX_CREDENTIALS);
  /** How the latest tokens were obtained, and when they are due to be renewed. */
  grant?: Grant & { accessToken: string; dueAt: number; renewal?: Promise<unknown> };
  /** The scope of the latest redirect that the issuer answered with `invalid_scope`. */
  refusedScope?: string;
  readonly #flights = new Map<string, Promise<unknown>>();
  /** Settles when all work that was passed to `exclusively` has finished. */
  queue: Promise<unknown> = Promise.resolve();

  /** Runs `work`. Callers that pass the same name while it is running share its result. */
  singleFlight<T>(name: string, work: () => Promise<T>): Promise<T> {
    const flight = this.#flights.get(name) ?? work().finally(() => this.#flights.delete(name));
    this.#flights.set(name, flight);
    return flight as Promise<T>;
  }
}

export const memoryOf = /* @__PURE__ */ memoize((_provider: OAuthClientProvider) => new ProviderMemory());

/** Runs `work` while no other call or process changes the provider's tokens. */
export function exclusively<T>(provider: OAuthClientProvider, work: () => Promise<T>): Promise<T> {
  const memory = memoryOf(provider);
  const result = memory.queue.then(() => (provider.withLock ? provider.withLock(work) : work()));
  memory.queue = result.catch(() => {});
  return result;
}
