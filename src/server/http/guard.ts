import { isLoopbackHost, parseUrl } from '../../util/address.js';
import { type AuthSetting, resourceOf } from '../auth/gate/authenticator.js';
import { invalidRequest, type Refusal } from '../runtime/refusal.js';
import type { HttpRequest, HttpResponse, Validated } from './request-response.js';

export interface GuardOptions {
  /** Pages that may call, besides loopback ones: origins, host names, or `'*'`. They also get CORS headers. */
  allowedOrigins?: readonly string[];
  /** Names that the server is reached by, besides loopback ones. Needed behind a proxy on the same machine. */
  allowedHosts?: readonly string[];
}

const VALIDATED = Symbol.for('mcpwire.validated');

/** Which headers earlier middleware has validated. `raw` is the runtime's own request object. */
export function validatedOf(raw: object): Validated | undefined {
  return (raw as { [VALIDATED]?: Validated })[VALIDATED];
}

export function markValidated<Raw extends object>(raw: Raw, found: Validated): Raw {
  return Object.assign(raw, { [VALIDATED]: { ...validatedOf(raw), ...found } });
}

/** The name in a `Host` header. Undefined if the header holds anything but a name and a port. */
export function hostnameOf(host: string | null | undefined): string | undefined {
  return host && !/[@/\\?#]/.test(host) ? parseUrl(`http://${host}`)?.hostname : undefined;
}

/** Matches an origin with a host name, or with a non-HTTP `scheme://*`, as Firefox extensions have random origins. */
export function namesOrigin(entry: string, { protocol, hostname }: URL): boolean {
  return entry === hostname || (entry === `${protocol}//*` && !/^https?:$/.test(protocol));
}

/** Checks the `Origin` and `Host` headers, against cross-site requests and DNS rebinding. */
export class Guard {
  readonly #origins: string[] | undefined;
  readonly #hosts: string[] | undefined;
  /** The host of `auth.resource`. It is allowed, since a proxy on this machine passes it on as `Host`. */
  readonly #publicHost: string | undefined;
  readonly #ownerSuffix: string;
  #lastGoodHost: string | undefined;

  /** `owner` names the function that took these options, so that an error can say where to change them. */
  constructor({ allowedOrigins, allowedHosts, auth }: GuardOptions & { auth?: AuthSetting | false }, owner?: string) {
    this.#publicHost = auth ? parseUrl(String(resourceOf(auth)))?.hostname : undefined;
    this.#origins = allowedOrigins?.map((origin) => origin.toLowerCase().replace(/\/$/, ''));
    this.#hosts = allowedHosts?.map((host) => host.toLowerCase());
    this.#ownerSuffix = owner ? ` of ${owner}` : '';
  }

  /** Throws a 403 refusal, or returns the origin if the response needs CORS headers. */
  check(request: HttpRequest): string | undefined {
    const { validated } = request;
    this.checkHostOf(request);
    const origin = request.header('origin');
    if (this.#origins || !validated?.origin) return this.checkOrigin(origin);
    return validated.cors ? origin : undefined;
  }

  /** Runs `check` and sets the CORS headers. False if the request was a preflight, which has been answered. */
  admit(request: HttpRequest, response: HttpResponse): boolean {
    const origin = this.check(request);
    if (origin === undefined) return true;
    response.commonHeaders = {
      'access-control-allow-origin': origin,
      'access-control-expose-headers': 'mcp-session-id, www-authenticate, dpop-nonce, retry-after',
      vary: 'origin',
    };
    if (request.method !== 'OPTIONS') return true;
    response.send(204, {
      'access-control-allow-methods': 'GET, POST, DELETE',
      'access-control-allow-headers': request.header('access-control-request-headers') ?? '',
      'access-control-max-age': '600',
    });
    return false;
  }

  /** The check of `Host` alone, for routes that are open to every origin. */
  checkHostOf(request: HttpRequest): void {
    if (this.#hosts || (request.onLoopback && !request.validated?.host)) this.checkHost(request.header('host'));
  }

  checkHost(host: string | undefined): void {
    if (host !== undefined && host === this.#lastGoodHost) return;
    const hostname = hostnameOf(host);
    const isListed = this.#hosts?.some((each) => each === '*' || each === hostname || each === host?.toLowerCase());
    const isOwn = hostname && (hostname === this.#publicHost || isLoopbackHost(hostname));
    if (!isListed && !isOwn) throw this.#refusal(`host ${host ?? '(none)'}`, 'Hosts');
    this.#lastGoodHost = host;
  }

  /** Throws unless the origin is allowed, and returns it if it is listed. */
  checkOrigin(origin: string | undefined): string | undefined {
    if (origin === undefined) return undefined;
    const url = parseUrl(origin);
    const names = (entry: string): boolean =>
      entry === '*' || entry === origin.toLowerCase() || (url !== undefined && namesOrigin(entry, url));
    if (this.#origins?.some(names)) return origin;
    if (url && isLoopbackHost(url.hostname)) return undefined;
    throw this.#refusal(`origin ${origin}`, 'Origins');
  }

  #refusal(what: string, list: 'Hosts' | 'Origins'): Refusal {
    return invalidRequest(403, `The ${what} is not allowed. Add it to allowed${list}${this.#ownerSuffix}.`);
  }
}
