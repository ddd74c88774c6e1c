// Lets the official SDK's `createMcpHandler` serve our servers. It treats anything but its own `McpServer` as its
// low-level server and uses that class's private members, which are added here and left out of our types.
import { versionsOf } from '../../protocol/revisions.js';
import type { Implementation, ServerCapabilities } from '../../protocol/types.js';
import type { OneClientServer } from './one-client-server.js';

type AnyServer = OneClientServer | { server: OneClientServer };

/** Adds those members to a prototype. Constructors call it, so that an unused class can be tree-shaken. */
export function fitOfficialHandler(prototype: AnyServer): void {
  if ('_serverInfo' in prototype) return;
  const members = {
    get _supportedProtocolVersions(): string[] {
      return versionsOf(lowLevel(this)._engine.revisions);
    },
    get _serverInfo(): Implementation {
      return lowLevel(this)._engine.info;
    },
    getCapabilities(): ServerCapabilities {
      return lowLevel(this)._engine.capabilities;
    },
    // The handler sets this first. Adding the other members earlier would make libraries take McpServer for Server.
    set _negotiatedProtocolVersion(_version: string) {
      adopt(this);
    },
  };
  for (const [name, member] of Object.entries(Object.getOwnPropertyDescriptors(members))) {
    if (!(name in prototype)) Object.defineProperty(prototype, name, { ...member, enumerable: false });
  }
}

function lowLevel(instance: object): OneClientServer {
  return (instance as { server?: OneClientServer }).server ?? (instance as OneClientServer);
}

function adopt(instance: object): void {
  if (Object.hasOwn(instance, 'setRequestHandler')) return;
  const server = lowLevel(instance);
  const set = server.setRequestHandler.bind(server) as (...args: unknown[]) => void;
  // The engine answers `server/discover` itself.
  const setRequestHandler = (...args: unknown[]): unknown => args[0] === 'server/discover' || set(...args);
  Object.assign(instance, { setRequestHandler });
  if (instance === server) return;
  Object.defineProperty(instance, 'onclose', {
    get: () => server.onclose,
    set: (onclose) => Object.assign(server, { onclose }),
  });
}
