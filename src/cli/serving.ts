import { once } from 'node:events';
import type { RunningServer, ServeOptions } from '../adapters/node/serve.js';
import type { Gateway } from '../gateway/types.js';
import { formatTraffic } from '../protocol/debug.js';
import { StdioServerTransport } from '../server/stdio.js';
import { isLoopbackHost } from '../util/address.js';
import { type Flags, interruption, usageError } from './command-line.js';
import { note } from './terminal.js';

/** The flags of `mcpwire dev` and `mcpwire gateway` that say how to serve: over stdio, or over HTTP with `--port`. */
export const SERVING_OPTIONS = {
  port: { type: 'string' },
  host: { type: 'string' },
  public: { type: 'boolean' },
  issuer: { type: 'string' },
  resource: { type: 'string' },
  scope: { type: 'string', multiple: true },
  'allow-host': { type: 'string', multiple: true },
  'allow-origin': { type: 'string', multiple: true },
  trace: { type: 'boolean' },
} as const;

export function trace(name: string): (direction: 'in' | 'out', message: unknown) => void {
  return (direction, message) => note(['dim', formatTraffic(name, direction, message)]);
}

/** The HTTP options that the flags and a file's `login` give, or undefined to serve stdio. */
export function readHttpOptions(
  { trace, ...flags }: Flags<typeof SERVING_OPTIONS>,
  login?: Pick<ServeOptions, 'auth' | 'backend'>,
): ServeOptions | undefined {
  const { port, host = '127.0.0.1', issuer, resource, scope } = flags;
  if (port === undefined) {
    const stray = Object.keys(flags).find((name) => name in SERVING_OPTIONS);
    if (stray) throw usageError(`--${stray} is for HTTP, so it needs --port.`);
    if (login) throw usageError('"signIn" is for HTTP, so it needs --port.');
    return undefined;
  }
  const rival = login && ['issuer', 'resource', 'scope', 'public'].find((name) => name in flags);
  if (rival) throw usageError(`--${rival} does not go with the file's "signIn".`);
  if (!/^\d+$/.test(port) || Number(port) > 65535)
    throw usageError(`--port takes a number up to 65535, not "${port}".`);
  if ((issuer ?? resource ?? scope) !== undefined && !(issuer && resource)) {
    throw usageError("To ask for tokens, give both --issuer and --resource, which is this server's public URL.");
  }
  if (!issuer && !login && !flags.public && !isLoopbackHost(host)) {
    const remedy = 'Ask for tokens with --issuer and --resource, or accept that with --public.';
    throw usageError(`On "${host}", anyone who can reach this machine could call every tool. ${remedy}`);
  }
  const auth = issuer && resource ? { issuer, resource, requiredScopes: scope } : undefined;
  return {
    port: Number(port),
    host,
    auth,
    allowedHosts: flags['allow-host'],
    allowedOrigins: flags['allow-origin'],
    ...login,
  };
}

/** Serves until the host disconnects or a signal arrives, and then stops every child process. */
export async function serveGateway(gateway: Gateway, http: ServeOptions | undefined): Promise<void> {
  const stopped = once(interruption(), 'abort');
  const running = http && (await listen(gateway, http));
  const hostLeft = new Promise<void>((resolve) => {
    gateway.server.onclose = resolve;
  });
  if (running) note('Serving MCP at ', ['cyan', running.url.href]);
  else await gateway.connect(new StdioServerTransport());
  if (!running && process.stdin.isTTY) note('Waiting for a host on stdio. For HTTP, add --port 3000.');
  // Under a host, upstreams start on its first request, with its capabilities. Otherwise start now, to show failures.
  if (running || process.stdin.isTTY) {
    // A failure has gone to `onerror`, and the upstream is tried again when it is needed.
    for (const upstream of Object.values(gateway.upstreams)) upstream.start().catch(() => undefined);
  }
  await Promise.race([stopped, hostLeft]);
  await running?.close();
  await gateway.close();
}

async function listen(gateway: Gateway, http: ServeOptions): Promise<RunningServer> {
  const { serve } = await import('../adapters/node/serve.js');
  return serve(gateway, http).catch((error: Error) => {
    throw usageError(`Cannot serve HTTP: ${error.message.replace(/^auth\.(?=issuer|resource)/, '--')}`);
  });
}
