import { Agent, fetch, Pool, ProxyAgent, type RequestInit as UndiciInit } from 'undici';
import { toError } from '../../protocol/errors.js';
import { authorizationFor, proxyFor, throughProxy } from './environment.js';

/** Turns off undici's timeouts: calls have their own, and a stream may be silent for long. */
const NO_TIME_LIMITS = { headersTimeout: 0, bodyTimeout: 0 };

/** Picks the proxy for each origin, so that a redirect gets the route of its own target. */
const dispatcher = new Agent({
  factory(origin) {
    const proxy = proxyFor(new URL(origin));
    if (!proxy) return new Pool(origin, NO_TIME_LIMITS);
    // Many proxies allow CONNECT only to port 443, so plain HTTP is forwarded.
    return new ProxyAgent({ ...NO_TIME_LIMITS, uri: proxy.origin, token: authorizationFor(proxy), proxyTunnel: false });
  },
});

/** `fetch` through the environment's proxy. */
export async function fetchThroughProxy(url: string | URL, init?: RequestInit): Promise<Response> {
  const proxy = proxyFor(new URL(url));
  try {
    return (await fetch(url, { ...(init as UndiciInit), dispatcher })) as unknown as Response;
  } catch (thrown) {
    if (!proxy || init?.signal?.aborted) throw thrown;
    throw new TypeError('fetch failed', { cause: throughProxy(proxy, toError(thrown)) });
  }
}
