// Chooses a proxy from the environment, by curl's rules. Unlike curl, it also reads `HTTP_PROXY` in upper case.
import { BlockList, isIP } from 'node:net';
import querystring from 'node:querystring';

/** The first of these variables that is set. Lower case wins. */
function variable(...names: string[]): [name: string, value: string] | undefined {
  const name = names.flatMap((each) => [each, each.toUpperCase()]).find((each) => process.env[each]?.trim());
  return name === undefined ? undefined : [name, String(process.env[name]).trim()];
}

export function hasProxy(): boolean {
  return variable('http_proxy', 'https_proxy', 'all_proxy') !== undefined;
}

/** The proxy for an `http:` or `https:` URL. Undefined if the request goes directly. */
export function proxyFor({ protocol, hostname }: URL): URL | undefined {
  const found = variable(`${protocol.slice(0, -1)}_proxy`, 'all_proxy');
  const exceptions = variable('no_proxy')?.[1].split(/[\s,]+/) ?? [];
  if (!found || exceptions.some((exception) => covers(bare(exception), bare(hostname)))) return undefined;
  const [name, value] = found;
  const text = value.includes('://') ? value : `http://${value}`;
  // Leave the value out of the error, since it may hold a password.
  if (!URL.canParse(text) || !/^https?:/i.test(text)) {
    throw new Error(`${name} must be the URL of an HTTP or HTTPS proxy. Correct it, or add ${hostname} to NO_PROXY`);
  }
  return new URL(text);
}

/** The `Proxy-Authorization` for the credentials in a proxy's URL. */
export function authorizationFor({ username, password }: URL): string | undefined {
  return username
    ? `Basic ${Buffer.from(querystring.unescape(`${username}:${password}`)).toString('base64')}`
    : undefined;
}

/** An error that names the proxy, which a connection's own errors do not. */
export function throughProxy(proxy: URL, error: Error): Error {
  let root: NodeJS.ErrnoException = error;
  while (root.cause instanceof Error) root = root.cause;
  return new Error(`${root.message || root.code} (through the proxy ${proxy.origin})`, { cause: root });
}

function bare(host: string): string {
  return host.toLowerCase().replaceAll(/^\*?\.|\.$|[[\]]/g, '');
}

/** Whether a NO_PROXY entry matches a host. A name covers its subdomains, and an address may be a CIDR range. */
function covers(exception: string, host: string): boolean {
  if (exception === '*') return true;
  const version = isIP(host);
  if (!version) return host === exception || host.endsWith(`.${exception}`);
  const [family, width] = version === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const [address = '', bits = String(width)] = exception.split('/');
  if (isIP(address) !== version || !/^\d+$/.test(bits) || Number(bits) > width) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(bits), family);
  return range.check(host, family);
}
