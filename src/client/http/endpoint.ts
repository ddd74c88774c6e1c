import { digest } from '../../protocol/bytes.js';
import { DEFAULT_REQUEST_TIMEOUT_MSEC } from '../../protocol/constants.js';
import { LIMITS } from '../../protocol/limits.js';
import { connectionClosed, SdkError, SdkErrorCode, SdkHttpError } from '../../protocol/sdk-errors.js';
import { startTimer } from '../../protocol/timers.js';
import type { FetchLike } from '../../protocol/transport.js';
import { type Authorizer, challengeError, createAuthorizer } from '../auth/authorizer.js';
import { UnauthorizedError } from '../auth/errors.js';
import type { AuthProviderOption } from '../auth/provider.js';
import { Backoff, DEFAULT_RECONNECTION, type ReconnectionOptions } from '../backoff.js';
import { Lifetime } from '../lifetime.js';
import type { ClientSendOptions } from '../transport.js';
import { httpError, isSuccess, networkError, readRefusal, retryAfterMs } from './body.js';
import { createFetchWithInit, FetchSender } from './fetch-sender.js';
import { NodeSender } from './node-sender.js';
import type { HttpRequest, HttpResponse, Sender } from './sender.js';
import { hasDirectNodeHttp, isFetchUntouched, withoutTimeLimits } from './stock-fetch.js';

export interface HttpOptions {
  authProvider?: AuthProviderOption;
  fetch?: FetchLike;
  requestInit?: RequestInit;
  /** With `'follow'`, a redirect to another origin is followed too, without credentials or your headers. */
  redirectPolicy?: 'same-origin' | 'follow';
  reconnectionOptions?: Partial<ReconnectionOptions>;
  onInsufficientScope?: 'reauthorize' | 'throw';
  maxStepUpRetries?: number;
  skipIssuerMetadataValidation?: boolean;
  /** The largest message that is read. 64 MiB by default. */
  maxBufferSize?: number;
}

export interface ExchangeOptions extends Pick<ClientSendOptions, 'headers' | 'pauseTimeout'> {
  /** Gives up on a server that does not answer, for exchanges that no request's timeout covers. */
  timed?: boolean;
}

const MAX_REDIRECTS = 5;

/** A server's URL, and all that any request to it needs: credentials, redirects, and patience when it is busy. */
export class Endpoint {
  readonly url: URL;
  readonly reconnection: ReconnectionOptions;
  readonly maxMessageSize: number;
  readonly authorizer: Authorizer | undefined;
  readonly #options: HttpOptions;
  readonly #fetchSender: Sender;
  readonly #nodeSender: NodeSender | undefined;
  readonly #lifetimes = new Set<Lifetime>();
  #logins: AbortController | undefined;
  #principal: { credentials: string; key: Promise<string> } | undefined;

  constructor(url: URL | string, options: HttpOptions) {
    const { authProvider, requestInit, fetch: ownFetch } = options;
    this.url = parseUrl(url);
    this.reconnection = { ...DEFAULT_RECONNECTION, ...options.reconnectionOptions };
    this.maxMessageSize = options.maxBufferSize ?? LIMITS.messageBytes;
    this.#options = options;
    const send: FetchLike = ownFetch ?? ((target, init) => fetch(target, withoutTimeLimits(init)));
    this.#fetchSender = new FetchSender(send, requestInit, options.redirectPolicy === 'follow');
    const needsFetch = ownFetch || Object.keys(requestInit ?? {}).some((field) => field !== 'headers');
    this.#nodeSender = !needsFetch && hasDirectNodeHttp() ? new NodeSender() : undefined;
    this.authorizer = authProvider && this.#createAuthorizer(authProvider, send);
  }

  /** A lifetime that closing the endpoint ends. Hand it to `release` when its work is done. */
  track(): Lifetime {
    const lifetime = new Lifetime();
    this.#lifetimes.add(lifetime);
    return lifetime;
  }

  release(lifetime: Lifetime): void {
    this.#lifetimes.delete(lifetime);
  }

  /** Resolves with the first response that is the caller's to judge. Only a refused request is sent again. */
  async exchange(request: HttpRequest, lifetime: Lifetime, options: ExchangeOptions = {}): Promise<HttpResponse> {
    let { url } = request;
    let redirects = 0;
    let backoff: Backoff | undefined;
    for (;;) {
      const trusted = url === this.url || isSameSite(this.url, url);
      const authorizer = trusted ? this.authorizer : undefined;
      const sent = authorizer && (await authorizer.headers(request.method, url));
      const headers = trusted
        ? Object.assign(this.ownHeaders(options.headers), request.headers, sent)
        : withoutSession(request.headers);
      const timer = options.timed ? startTimer(() => lifetime.end(silence()), DEFAULT_REQUEST_TIMEOUT_MSEC) : undefined;
      let response: HttpResponse;
      try {
        response = await this.#sender().send({ ...request, url, headers }, lifetime);
      } catch (error) {
        throw lifetime.endedBy ?? networkError(SdkErrorCode.SendFailed, `The request to ${url.origin} failed`, error);
      } finally {
        clearTimeout(timer);
      }

      if (response.status === 401 || response.status === 403) {
        if (await this.#recover(response, sent, request, options)) continue;
        return response;
      }
      authorizer?.observe(response);
      if (isRedirect(response)) {
        url = this.#redirectTarget(response, request.method, url, ++redirects);
        continue;
      }
      const asked = retryAfterMs(response);
      if (asked === undefined || asked > this.reconnection.maxReconnectionDelay) return response;
      backoff ??= new Backoff(this.reconnection);
      const delay = backoff.next(asked);
      if (delay === undefined) return response;
      response.discard();
      await lifetime.sleep(delay);
    }
  }

  /** Sends a request whose response has nothing to read, and throws if it is refused. */
  async deliver(request: HttpRequest, { headers }: ExchangeOptions = {}, code?: SdkErrorCode): Promise<void> {
    const lifetime = this.track();
    try {
      const response = await this.exchange(request, lifetime, { headers, timed: true });
      if (!isSuccess(response)) throw httpError(response, await readRefusal(response), code);
      response.discard();
    } finally {
      this.release(lifetime);
    }
  }

  /** The application's headers. They are read anew each time, since it may change them. */
  ownHeaders(ofRequest?: Readonly<Record<string, string>>): Record<string, string> {
    const headers: Record<string, string> = {};
    addHeaders(headers, this.#options.requestInit?.headers);
    addHeaders(headers, ofRequest);
    return headers;
  }

  async principalKey(): Promise<string> {
    const credentials = JSON.stringify([await this.authorizer?.principalKey(), this.ownHeaders()]);
    if (this.#principal?.credentials !== credentials) this.#principal = { credentials, key: digest(credentials) };
    return this.#principal.key;
  }

  async finishAuth(callback: URLSearchParams | string, iss?: string): Promise<void> {
    if (!this.authorizer) throw new UnauthorizedError('finishAuth needs an authProvider');
    await this.authorizer.finishAuth(callback, iss);
  }

  /** Ends all that is under way. The endpoint can be used again. */
  close(): void {
    const reason = connectionClosed('The transport was closed');
    for (const lifetime of this.#lifetimes) lifetime.end(reason);
    this.#lifetimes.clear();
    this.#logins?.abort(reason);
    this.#logins = undefined;
    this.#nodeSender?.close();
  }

  #sender(): Sender {
    return this.#nodeSender && isFetchUntouched() ? this.#nodeSender : this.#fetchSender;
  }

  #createAuthorizer(provider: AuthProviderOption, send: FetchLike): Authorizer {
    const { requestInit, onInsufficientScope, maxStepUpRetries, skipIssuerMetadataValidation } = this.#options;
    const loginSignal = (): AbortSignal => {
      this.#logins ??= new AbortController();
      return this.#logins.signal;
    };
    return createAuthorizer(provider, {
      serverUrl: this.url,
      onInsufficientScope,
      maxStepUpRetries,
      skipIssuerMetadataValidation,
      fetch: (target, init) => {
        const headers = new URL(target).origin === this.url.origin ? requestInit?.headers : undefined;
        return createFetchWithInit(send, { ...requestInit, headers })(target, init);
      },
      get signal(): AbortSignal {
        return loginSignal();
      },
    });
  }

  async #recover(
    response: HttpResponse,
    sent: Record<string, string> | undefined,
    history: HttpRequest,
    { pauseTimeout }: ExchangeOptions,
  ): Promise<boolean> {
    const resume = pauseTimeout?.();
    let isHandedOn = false;
    try {
      if (sent && (await this.authorizer?.recover(response, { sent, history }))) return true;
      const insufficientScope = sent ? undefined : challengeError(response);
      if (insufficientScope) throw insufficientScope;
      isHandedOn = true;
      return false;
    } finally {
      if (!isHandedOn) response.discard();
      resume?.();
    }
  }

  #redirectTarget(response: HttpResponse, method: string, from: URL, count: number): URL {
    response.discard();
    const { status, statusText } = response;
    const refuse = (why: string): SdkHttpError =>
      new SdkHttpError(SdkErrorCode.ClientHttpNotImplemented, `The server redirected ${why}`, { status, statusText });
    const location = response.header('location');
    const advice = "Connect to the final URL, or set redirectPolicy: 'follow'";
    if (!location || !URL.canParse(location, from)) throw refuse(`to a place that cannot be read. ${advice}`);
    const target = new URL(location, from);
    const where = `to ${target.origin}${target.pathname}`;
    if (count > MAX_REDIRECTS) throw refuse(`more than ${MAX_REDIRECTS} times`);
    if (target.protocol !== 'https:' && target.protocol !== from.protocol)
      throw refuse(`${where}, which is not secure`);
    if (method !== 'GET' && status < 307) throw refuse(`${where} with HTTP ${status}, which would drop the message`);
    if (isSameSite(this.url, target) || this.#options.redirectPolicy === 'follow') return target;
    throw refuse(`${where}, which is another origin. ${advice}`);
  }
}

function parseUrl(given: URL | string): URL {
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw new TypeError("A server's URL must start with http:// or https://");
  if (url.username || url.password) throw new TypeError('Put credentials in requestInit.headers, not in the URL');
  return url;
}

/** The same origin, or its upgrade to TLS. */
function isSameSite(home: URL, other: URL): boolean {
  return other.origin === home.origin || (other.protocol === 'https:' && other.host === home.host);
}

/** Status 0 is how a browser shows a redirect. */
function isRedirect({ status }: HttpResponse): boolean {
  return status === 0 || (status > 300 && status <= 308 && status !== 304);
}

function withoutSession({ 'mcp-session-id': _, ...headers }: Record<string, string>): Record<string, string> {
  return headers;
}

function addHeaders(headers: Record<string, string>, added: HeadersInit | undefined): void {
  if (!added) return;
  for (const [name, value] of Symbol.iterator in added ? added : Object.entries(added)) {
    if (value !== undefined) headers[name.toLowerCase()] = String(value).trim();
  }
}

function silence(): SdkError {
  return new SdkError(SdkErrorCode.RequestTimeout, `The server did not answer in ${DEFAULT_REQUEST_TIMEOUT_MSEC} ms`);
}
