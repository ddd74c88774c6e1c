import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { Duplex } from 'node:stream';
import { toError } from '../protocol/errors.js';
import { refuse } from '../server/http/status.js';
import type { CloseOptions } from '../server/options.js';
import { invalidRequest } from '../server/runtime/refusal.js';
import type { ServerSource } from '../server/source.js';
import { isAt, type ListenOptions, listen, urlOf } from './node/address.js';
import { NodeRequest, NodeResponse } from './node/request-response.js';
import { WebSocketEndpoint, type WebSocketOptions } from './websocket/endpoint.js';
import { responseOn, serveAsPlainHttp } from './websocket/upgrade.js';

interface OnOwnPort extends ListenOptions {
  server?: undefined;
}

interface OnExistingServer {
  server: Server;
  /** Required, since the server's own middleware never sees an upgrade request. `false` allows anyone. */
  auth: NonNullable<WebSocketOptions['auth']>;
}

export type ServeWebSocketOptions = WebSocketOptions & {
  /** `'/mcp'` by default. */
  path?: string;
} & (OnOwnPort | OnExistingServer);

export interface RunningWebSocketServer {
  /** Known once the HTTP server listens. */
  readonly url: URL;
  readonly httpServer: Server;
  /** Takes no new sockets, lets running calls finish, for five seconds by default, and answers the rest with an error. */
  close(options?: CloseOptions): Promise<void>;
}

/** For each of our `upgrade` listeners, the test for whether a request is for its endpoint. */
const matchers = new WeakMap<object, (req: IncomingMessage) => boolean>();

/**
 * Serves WebSockets, of every revision, on a port of their own or beside the routes of an existing server.
 * @example
 * const { url, close } = await serveWebSocket(server, { port: 3000 });
 */
export async function serveWebSocket(
  source: ServerSource,
  options: ServeWebSocketOptions = {},
): Promise<RunningWebSocketServer> {
  const { server, auth, path = '/mcp' } = options;
  if (server && !auth && auth !== false) {
    throw new TypeError(
      'WebSockets bypass whatever protects the routes of this server. Give serveWebSocket its own `auth`, or `auth: false` to let anyone in.',
    );
  }
  const endpoint = new WebSocketEndpoint(source, options);
  const httpServer = server ?? createOwnServer(endpoint);
  const isOurs = (req: IncomingMessage): boolean => wantsWebSocket(req) && isAt(path, req.url);
  const onupgrade = (req: IncomingMessage, socket: Duplex, head: Buffer): void => {
    if (!isOurs(req) && !isLeftTo(onupgrade, httpServer, req)) return;
    // Handle socket errors, since Node removes its own listener on an upgrade and a client may disconnect.
    socket.on('error', () => socket.destroy());
    if (isOurs(req)) void endpoint.upgrade(req, head);
    else if (!wantsWebSocket(req)) serveAsPlainHttp(httpServer, req, head);
    else refuse(responseOn(req), invalidRequest(404, `Not found: the MCP endpoint is ${path}`));
  };
  const close = async (closing?: CloseOptions): Promise<void> => {
    if (!server) httpServer.close();
    await endpoint.close(closing);
    httpServer.off('upgrade', onupgrade);
    if (!server) httpServer.closeAllConnections();
  };

  matchers.set(onupgrade, isOurs);
  httpServer.on('upgrade', onupgrade);
  if (!options.server) await listen(httpServer, options, close);
  return {
    get url(): URL {
      return urlOf(httpServer, 'ws', path);
    },
    httpServer,
    close,
  };
}

/** Whether `listener` must answer an unclaimed upgrade: it is first, and all listeners are ours and decline it. */
function isLeftTo(listener: object, httpServer: Server, req: IncomingMessage): boolean {
  const listeners = httpServer.listeners('upgrade');
  return listeners[0] === listener && listeners.every((each) => matchers.get(each)?.(req) === false);
}

function wantsWebSocket({ headers }: IncomingMessage): boolean {
  return headers.upgrade?.toLowerCase() === 'websocket';
}

function createOwnServer({ gate, guard }: WebSocketEndpoint): Server {
  return createServer((req, res) => {
    const response = new NodeResponse(res);
    try {
      if (gate?.serve(new NodeRequest(req), response, guard)) return;
      refuse(response, invalidRequest(426, 'Connect with a WebSocket', { upgrade: 'websocket' }));
    } catch (error) {
      refuse(response, toError(error));
    }
  });
}
