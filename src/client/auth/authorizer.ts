import { OAuthErrorCode } from '../../protocol/oauth/oauth.js';
import type { FetchLike } from '../../protocol/transport/transport.js';
import type { StoredOAuthTokens } from '../../protocol/types.js';
import { memoize } from '../../util/memo.js';
import type { DpopSession } from './dpop.js';
import { InsufficientScopeError, UnauthorizedError } from './errors.js';
import { renew, renewIfDue } from './flow/auth.js';
import { isForServer } from './flow/credentials.js';
import { type FlowOptions, openFlow } from './flow/flow.js';
import { callbackOf, finishLogin } from './flow/login.js';
import { memoryOf } from './flow/memory.js';
import type { Renewal } from './flow/refresh.js';
import type { AuthProvider, AuthProviderOption, OAuthClientProvider } from './provider.js';
import { type Challenge, parseChallenge } from './steps/challenge.js';
import { isStrictScopeSuperset } from './steps/scopes.js';

/** Limits the retries that need no new token: those with a DPoP nonce, or with a token that another call obtained. */
const MAX_FREE_RETRIES = 4;

/** How a 401 or 403 is handled. */
export interface ChallengeOptions {
  onInsufficientScope?: 'reauthorize' | 'throw';
  /** For each request. 1 by default. */
  maxStepUpRetries?: number;
  skipIssuerMetadataValidation?: boolean;
}

export interface AuthorizerOptions extends ChallengeOptions {
  serverUrl: string | URL;
  fetch: FetchLike;
  /** Aborts a login that is waiting for the user. */
  signal?: AbortSignal;
}

export interface ResponseHead {
  status: number;
  header(name: string): string | null | undefined;
}

export interface Attempt {
  /** The headers that `headers()` returned for the rejected request. */
  sent: Record<string, string>;
  /** The key under which retries are counted. Pass the same object for every attempt at one request. */
  history: object;
}

export function createAuthorizer(provider: AuthProviderOption, options: AuthorizerOptions): Authorizer {
  if ('forServer' in provider) return new OAuthAuthorizer(provider.forServer(options.serverUrl), options);
  if ('tokens' in provider && 'clientInformation' in provider) return new OAuthAuthorizer(provider, options);
  if (typeof provider.token === 'function') return new TokenAuthorizer(provider, options);
  throw new TypeError('authProvider must have a token() method, or be an OAuthClientProvider');
}

/** The error for a 403 that asks for more scope, or undefined for any other response. */
export function challengeError(response: ResponseHead): InsufficientScopeError | undefined {
  const { error, scope, ...rest } = parseChallenge(response.header('www-authenticate'));
  if (response.status !== 403 || error !== OAuthErrorCode.InsufficientScope) return undefined;
  return new InsufficientScopeError({ requiredScope: scope, ...rest });
}

/** Adds credentials to a transport's requests, and handles the server's 401 and 403 responses. */
export abstract class Authorizer<Provider = unknown> {
  protected readonly provider: Provider;
  protected readonly options: AuthorizerOptions;
  protected readonly serverUrl: URL;
  /** The retry counters of one request, keyed by its `history` object. */
  protected readonly retriesOf = memoize((_history: object) => ({ renewals: 0, stepUps: 0, free: 0 }));

  constructor(provider: Provider, options: AuthorizerOptions) {
    this.provider = provider;
    this.options = options;
    this.serverUrl = new URL(options.serverUrl);
  }

  abstract token(): Promise<string | undefined>;

  /** Returns the authorization headers for one request, with lower-case names. */
  abstract headers(method: string, url: string | URL): Promise<Record<string, string>>;

  /** Handles a 401 or 403. Resolves with whether to send the request again. */
  abstract recover(response: ResponseHead, attempt: Attempt): Promise<boolean>;

  /** Remembers the DPoP nonce of a response. */
  observe(_response: ResponseHead): void {}

  async finishAuth(_callback: URLSearchParams | string, _iss?: string): Promise<void> {
    throw new UnauthorizedError('finishAuth needs an OAuthClientProvider');
  }
}

function tokenOf({ sent }: Attempt): string | undefined {
  return sent.authorization?.replace(/^\S+ /, '');
}

/** Sends the bearer token of a simple `AuthProvider`, and calls its `onUnauthorized` after a 401. */
class TokenAuthorizer extends Authorizer<AuthProvider> {
  #renewal?: Promise<void>;
  /** The token that `onUnauthorized` has last been called for, and has replaced. */
  #replaced?: { token: string | undefined };

  async token(): Promise<string | undefined> {
    // A token read from a file usually ends in a newline.
    return (await this.provider.token())?.trim();
  }

  async headers(): Promise<Record<string, string>> {
    const token = await this.token();
    return token ? { authorization: `Bearer ${token}` } : {};
  }

  async recover(response: ResponseHead, attempt: Attempt): Promise<boolean> {
    const insufficient = challengeError(response);
    if (insufficient) throw insufficient;
    if (response.status !== 401) return false;
    const stale = tokenOf(attempt);
    const isFirst = this.retriesOf(attempt.history).renewals++ === 0;
    if (!this.provider.onUnauthorized) {
      if (isFirst && ((await this.token()) || undefined) !== stale) return true;
      const { errorDescription } = parseChallenge(response.header('www-authenticate'));
      const fault = stale
        ? 'refused the token that the authProvider gave'
        : 'needs a token: the authProvider gave none';
      const detail = errorDescription ? ` (${errorDescription})` : '';
      throw new UnauthorizedError(`${this.serverUrl.origin} ${fault}${detail}`);
    }
    if (!isFirst) return false;
    if (this.#replaced && this.#replaced.token === stale && (await this.token()) !== stale) return true;
    this.#renewal ??= this.#renew(response, stale).finally(() => {
      this.#renewal = undefined;
    });
    await this.#renewal;
    return true;
  }

  async #renew(head: ResponseHead, stale: string | undefined): Promise<void> {
    const challenge = head.header('www-authenticate');
    const response = new Response(null, { status: 401, headers: challenge ? { 'www-authenticate': challenge } : {} });
    await this.provider.onUnauthorized?.({ response, serverUrl: this.serverUrl, fetchFn: this.options.fetch });
    this.#replaced = { token: stale };
  }
}

/** Groups concurrent requests, so that when one fails to get tokens, the others get its error and do not try again. */
interface Round {
  failure?: { status: number; error: unknown };
}

/** Sends the tokens of an `OAuthClientProvider`, and refreshes them or logs in after a 401 or 403. */
class OAuthAuthorizer extends Authorizer<OAuthClientProvider> {
  readonly #rounds = new WeakMap<object, Round>();
  #round: Round = {};
  #dpop?: DpopSession;
  #resourceMetadataUrl?: URL;

  async #tokens(): Promise<StoredOAuthTokens | undefined> {
    const tokens = await this.provider.tokens();
    return tokens && isForServer(tokens, this.serverUrl.origin) ? tokens : undefined;
  }

  async token(): Promise<string | undefined> {
    return (await this.#tokens())?.access_token;
  }

  async headers(method: string, url: string | URL): Promise<Record<string, string>> {
    const headers: Record<string, string> = {};
    this.#rounds.set(headers, this.#round);
    await renewIfDue(this.provider, this.options.fetch);
    const tokens = await this.#tokens();
    if (!tokens) return headers;
    const accessToken = tokens.access_token;
    this.#dpop = /^dpop$/i.test(tokens.token_type) ? await this.provider.dpop?.() : undefined;
    headers.authorization = `${this.#dpop ? 'DPoP' : 'Bearer'} ${accessToken}`;
    if (this.#dpop) headers.dpop = await this.#dpop.buildProof({ htm: method, htu: url, accessToken });
    return headers;
  }

  override observe(response: ResponseHead): void {
    const nonce = this.#dpop && response.header('dpop-nonce');
    if (nonce) this.#dpop?.rememberNonce(this.serverUrl, nonce);
  }

  async recover(response: ResponseHead, attempt: Attempt): Promise<boolean> {
    this.observe(response);
    const { status } = response;
    const challenge = parseChallenge(response.header('www-authenticate'));
    const retries = this.retriesOf(attempt.history);
    if (challenge.error === OAuthErrorCode.UseDpopNonce && attempt.sent.dpop) return retries.free++ < MAX_FREE_RETRIES;

    const insufficient = challengeError(response);
    if (insufficient && this.options.onInsufficientScope === 'throw') throw insufficient;
    if (!insufficient && status !== 401) return false;
    if (insufficient ? retries.stepUps >= (this.options.maxStepUpRetries ?? 1) : retries.renewals > 0) return false;

    const round = this.#rounds.get(attempt.sent) ?? this.#round;
    try {
      const outcome = await this.#replace(tokenOf(attempt), challenge, status, round);
      if (outcome === 'adopted') return retries.free++ < MAX_FREE_RETRIES;
    } catch (error) {
      round.failure = { status, error };
      if (round === this.#round) this.#round = {};
      throw error;
    }
    retries[insufficient ? 'stepUps' : 'renewals']++;
    return true;
  }

  /** Replaces the token `stale`. All requests that were refused with it share one attempt. */
  async #replace(stale: string | undefined, challenge: Challenge, status: number, round: Round): Promise<Renewal> {
    const tokens = await this.#tokens();
    if (tokens && tokens.access_token !== stale) return 'adopted';
    if (round.failure?.status === status) throw round.failure.error;
    this.#resourceMetadataUrl = challenge.resourceMetadataUrl ?? this.#resourceMetadataUrl;

    const { scope } = challenge;
    const { signal } = this.options;
    const stepUp = status === 403;
    const shared = await memoryOf(this.provider).singleFlight(`${status} ${this.serverUrl}`, async () => {
      const flow = await openFlow(this.provider, this.#flowOptions(), true);
      const forceReauthorization = stepUp && (!scope || isStrictScopeSuperset(scope, tokens?.scope));
      const outcome = await renew(flow, stale, { scope, forceReauthorization, signal }).catch((error) => {
        if (!signal?.aborted) throw error;
        // Only this caller aborted. The others that were waiting for its login try again.
        return 'adopted' as const;
      });
      return { scope, outcome };
    });
    signal?.throwIfAborted();
    if (shared.outcome === 'redirected') {
      throw new UnauthorizedError(`${this.serverUrl.origin} needs a login: call finishAuth() with its callback`);
    }
    // If the shared step-up asked for other scopes, retry without counting it against this request's limit.
    return stepUp && shared.scope !== scope ? 'adopted' : shared.outcome;
  }

  override finishAuth(callback: URLSearchParams | string, iss?: string): Promise<void> {
    const params = typeof callback === 'string' ? callbackOf(callback, iss) : callback;
    return finishLogin(this.provider, this.#flowOptions(), params);
  }

  #flowOptions(): FlowOptions {
    const { serverUrl, fetch, skipIssuerMetadataValidation } = this.options;
    return { serverUrl, fetchFn: fetch, skipIssuerMetadataValidation, resourceMetadataUrl: this.#resourceMetadataUrl };
  }
}
