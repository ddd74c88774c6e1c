// The code that connects a server to a `Transport`. It loads lazily, since `createMcpHandler` serves without it.

import { versionsOf } from '../../protocol/revisions.js';
import type { Transport } from '../../protocol/transport/transport.js';
import { MessageTap } from '../compat/message-tap.js';
import type { ServerEngine } from '../engine.js';
import type { ServerRuntime } from '../runtime/runtime.js';
import { TransportConnection } from './transport-connection.js';

export { drain } from './drain.js';
export { MessageTap, TransportConnection };

/** Connects a server to a transport. The connection has yet to be started. */
export function connectEngine(engine: ServerEngine, transport: Transport, runtime: ServerRuntime): TransportConnection {
  // A server that hooks the handshake offers only legacy revisions, since a modern client would skip the hook.
  const hooksHandshake = (): boolean =>
    engine.hooks.oninitialized !== undefined || engine.handlers.notifications.has('notifications/initialized');
  const connection = new TransportConnection(runtime, transport, () => engine, hooksHandshake);
  transport.setSupportedProtocolVersions?.(versionsOf(engine.revisions));
  engine.clients.add(connection);
  return connection;
}
