import { settlesWithin } from '../../util/timers.js';
import type { ConnectUrlOptions } from '../options.js';
import { SSEClientTransport } from './http/sse.js';
import { StreamableHTTPClientTransport } from './http/streamable.js';
import { type ClientTransport, statusOf } from './transport.js';
import { WebSocketClientTransport } from './websocket.js';

const TERMINATE_MS = 1000;
/** The statuses with which a server of the old HTTP+SSE transport rejects a POST to its stream URL. */
const SUGGESTS_SSE: unknown[] = [400, 404, 405];

/** Ends the session when it closes, since the application cannot reach this transport to resume it. */
class OwnedHttpTransport extends StreamableHTTPClientTransport {
  override async close(): Promise<void> {
    await settlesWithin(this.terminateSession(), TERMINATE_MS);
    await super.close();
  }
}

/** Connects over the transport that a URL calls for, trying Streamable HTTP before the old SSE transport. */
export async function connectToUrl(
  url: URL | string,
  options: ConnectUrlOptions,
  connect: (transport: ClientTransport) => Promise<void>,
): Promise<void> {
  const own = options.requestInit?.headers;
  const headers = options.headers ? { ...Object.fromEntries(new Headers(own)), ...options.headers } : own;
  if (/^wss?:/i.test(String(url))) {
    const all = Object.fromEntries(new Headers(headers));
    return connect(new WebSocketClientTransport(url, { ...options, headers: all }));
  }
  const http = options.headers ? { ...options, requestInit: { ...options.requestInit, headers } } : options;
  try {
    await connect(new OwnedHttpTransport(url, http));
  } catch (error) {
    if (!SUGGESTS_SSE.includes(statusOf(error))) throw error;
    const fallback = new SSEClientTransport(url, http);
    await connect(fallback).catch((second) => {
      // If SSE also gets an HTTP error, the URL is probably wrong, so throw the first error, which says more.
      throw statusOf(second) === undefined || statusOf(second) === 401 ? second : error;
    });
  }
}
