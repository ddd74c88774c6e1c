// Classifies hosts as loopback, private or public, and decides which URLs a server may refer a client to.
/** Whether a host name (as `URL.hostname` gives it) or a socket address is this machine's loopback. */
export function isLoopbackHost(host: string): boolean {
  return /^(?:localhost|(?:::ffff:)?127(?:\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}

// `URL` has already rewritten octal, hexadecimal and shortened addresses into the forms matched here.
const PRIVATE_IPV4 =
  /^(?:(?:0|10|127|22[4-9]|2[3-5]\d)\.|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7])\.|169\.254\.|172\.(?:1[6-9]|2\d|3[01])\.|192\.(?:168|0\.0)\.|198\.1[89]\.)[\d.]+$/;
const GLOBAL_IPV6 = /^\[[23][\da-f]{3}:/;
const PRIVATE_NAME = /^[^.]*$|\.(?:localhost|local|localdomain|internal|home\.arpa)$/;
const LINK_LOCAL = /^169\.254\.[\d.]+$|^\[(?:fe[89ab][\da-f]:|::ffff:a9fe:)/;

/** Whether a host name, as `URL.hostname` gives it, is an address or name that the internet cannot reach. */
export function isPrivateHost(hostname: string): boolean {
  const host = hostname.replace(/\.$/, '');
  return host.startsWith('[') ? !GLOBAL_IPV6.test(host) : PRIVATE_IPV4.test(host) || PRIVATE_NAME.test(host);
}

export const PRIVATE_ADDRESS = 'it is a private address';

/** Why the server at `from` may not direct a request to `to`, or undefined if it may. */
export function referralFault(from: URL, to: URL, allowPrivate = false): string | undefined {
  if (to.protocol !== 'https:' && to.protocol !== 'http:') return 'it is not an http(s) URL';
  if (to.origin === from.origin) return undefined;
  if (LINK_LOCAL.test(to.hostname)) return 'it is a link-local address';
  if (isPrivateHost(from.hostname)) return undefined;
  if (isPrivateHost(to.hostname)) return allowPrivate ? undefined : PRIVATE_ADDRESS;
  return to.protocol === 'https:' ? undefined : 'a public server may only point at https URLs';
}

export function withoutTrailingSlash(text: string): string {
  return text.endsWith('/') ? text.slice(0, -1) : text;
}

export function parseUrl(url: string | URL): URL | undefined {
  return URL.canParse(url) ? new URL(url) : undefined;
}
