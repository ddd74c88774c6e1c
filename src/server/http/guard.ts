import { isLoopbackHost } from '../../protocol/address.js';
import { INVALID_REQUEST } from '../../protocol/constants.js';
import { Refusal } from '../refusal.js';
import type { HttpRequest, HttpResponse } from './shape.js';

export interface GuardOptions {
  /** Pages that may call, besides loopback ones: origins, host names, or `'*'`. They also get CORS headers. */
  allowedOrigins?: readonly string[];
  /** Names that the server is reached by, besides loopback ones. Needed behind a proxy on the same machine. */
  allowedHosts?: readonly string[];
}

type Guarded = Pick<HttpRequest, 'header' | 'onLoopback'>;

function parse(url: string): URL | undefined {
  return URL.canParse(url) ? new URL(url) : undefined;
}

/** The name in a `Host` header. Undefined if the header holds anything but a name and a port. */
export function hostnameOf(host: string | null | undefined): string | undefined {
  return host && !/[@/\\?#]/.test(host) ? parse(`http://${host}`)?.hostname : undefined;
}

/** Keeps pages at other origins out, also those that get their own name to resolve to this machine. */
export class Guard {
  readonly #origins: string[];
  readonly #hosts: string[] | undefined;
  #lastGoodHost: string | undefined;

  constructor({ allowedOrigins = [], allowedHosts }: GuardOptions) {
    this.#origins = allowedOrigins.map((origin) => origin.toLowerCase().replace(/\/$/, ''));
    this.#hosts = allowedHosts?.map((host) => host.toLowerCase());
  }

  /** Throws a refusal, or gives the origin that is due CORS headers. */
  check(request: Guarded): string | undefined {
    if (request.onLoopback || this.#hosts) this.#checkHost(request.header('host'));
    const origin = request.header('origin');
    if (origin === undefined) return undefined;
    const hostname = parse(origin)?.hostname;
    if (this.#origins.some((each) => each === '*' || each === origin.toLowerCase() || each === hostname)) return origin;
    if (hostname && isLoopbackHost(hostname)) return undefined;
    throw new Refusal(403, INVALID_REQUEST, `The origin ${origin} is not allowed. Add it to allowedOrigins.`);
  }

  /** `check`, with CORS. False if the request was a preflight, which has been answered. */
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

  #checkHost(host: string | undefined): void {
    if (host !== undefined && host === this.#lastGoodHost) return;
    const hostname = hostnameOf(host);
    const isListed = this.#hosts?.some((each) => each === '*' || each === hostname || each === host?.toLowerCase());
    if (!isListed && !(hostname && isLoopbackHost(hostname))) {
      throw new Refusal(403, INVALID_REQUEST, `The host ${host ?? '(none)'} is not allowed. Add it to allowedHosts.`);
    }
    this.#lastGoodHost = host;
  }
}
