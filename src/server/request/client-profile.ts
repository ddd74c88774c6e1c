// Finds the revision, name and capabilities of the client that sent a message.

import { requestMetaObject } from '../../core/builders.js';
import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  LOG_LEVEL_META_KEY,
  PROTOCOL_VERSION_META_KEY,
} from '../../protocol/constants.js';
import { INVALID_PARAMS, METHOD_NOT_FOUND, UnsupportedProtocolVersionError } from '../../protocol/errors.js';
import { wireIssues } from '../../protocol/messages/check.js';
import { validOrRepaired } from '../../protocol/messages/repair.js';
import {
  claimsModern,
  findRevision,
  NEWEST_LEGACY,
  NEWEST_MODERN,
  ofEra,
  type ProtocolEra,
  type Revision,
  versionsOf,
} from '../../protocol/revisions.js';
import type { ClientCapabilities, Implementation, JSONRPCNotification, LoggingLevel } from '../../protocol/types.js';
import { shortLived } from '../../util/short-lived.js';
import { Refusal } from '../runtime/refusal.js';
import type { RequestOrigin } from './origin.js';
import type { ServerCore } from './server-core.js';

/** Who sent a message: read from its `_meta` if it is modern, and from the handshake if it is legacy. */
export interface ClientProfile {
  revision: Revision;
  info: Implementation | undefined;
  capabilities: ClientCapabilities;
  logLevel?: LoggingLevel;
}

/** A request or a notification. */
type Incoming = JSONRPCNotification;
type Sender = { client: ClientProfile; origin: RequestOrigin };

export function eraOf(message: Partial<Incoming>, { revision, connection }: Partial<RequestOrigin>): ProtocolEra {
  if (claimsModern(message.params?._meta)) return 'modern';
  if (message.method === 'initialize') return 'legacy';
  // A modern notification need not say that it is one.
  return revision?.era ?? ('id' in message ? undefined : connection?.era) ?? 'legacy';
}

/** The revisions on offer to an origin, newest first. */
export function offeredRevisions(server: ServerCore, origin: RequestOrigin): readonly Revision[] {
  if (origin.runtime.options.rejectsLegacy) return ofEra('modern', server.revisions);
  return origin.legacyOnly ? ofEra('legacy', server.revisions) : server.revisions;
}

/** Throws if a request's revision is not on offer, or its description of the client is malformed. */
export function identifyRequest(server: ServerCore, request: Incoming, origin: RequestOrigin): ClientProfile {
  const offered = offeredRevisions(server, origin);
  if (eraOf(request, origin) === 'modern') return modernClient(request, offered);
  const client = legacyClient(origin);
  if (offered.at(-1)?.era === 'legacy') return client;
  const asked = request.params?.protocolVersion;
  throw unsupported(typeof asked === 'string' ? asked : client.revision.version, offered);
}

/** Never throws, since a notification cannot be refused. */
export function identifyNotification(notification: JSONRPCNotification, origin: RequestOrigin): ClientProfile {
  if (eraOf(notification, origin) === 'legacy') return legacyClient(origin);
  const meta = notification.params?._meta;
  return described((meta && validOrRepaired(requestMetaObject, meta)) ?? {}, NEWEST_MODERN);
}

export function legacyClient({ connection, revision = NEWEST_LEGACY }: RequestOrigin): ClientProfile {
  return connection?.handshake ?? { revision, info: undefined, capabilities: {} };
}

function modernClient({ method, params }: Incoming, offered: readonly Revision[]): ClientProfile {
  // Answer as an old server would. The proper error, -32022, would forbid the client to fall back to the handshake.
  if (offered[0]?.era !== 'modern') throw new Refusal(400, METHOD_NOT_FOUND, `Method not found: ${method}`);
  const meta = params?._meta ?? {};
  const version = meta[PROTOCOL_VERSION_META_KEY];
  const revision = findRevision(version, offered);
  if (typeof version === 'string' && revision?.era !== 'modern') {
    throw unsupported(version, revision ? ofEra('modern', offered) : offered);
  }
  const valid = validOrRepaired(requestMetaObject, meta);
  if (valid && revision) return described(valid, revision);
  throw new Refusal(400, INVALID_PARAMS, `Invalid _meta: ${wireIssues(requestMetaObject, meta)}`);
}

function described(meta: Record<string, unknown>, revision: Revision): ClientProfile {
  return shortLived({
    revision,
    info: meta[CLIENT_INFO_META_KEY] as Implementation | undefined,
    capabilities: (meta[CLIENT_CAPABILITIES_META_KEY] ?? {}) as ClientCapabilities,
    logLevel: meta[LOG_LEVEL_META_KEY] as LoggingLevel | undefined,
  });
}

export function unsupported(requested: string, offered: readonly Revision[]): UnsupportedProtocolVersionError {
  return new UnsupportedProtocolVersionError({ supported: versionsOf(offered), requested: requested.slice(0, 100) });
}

/** A modern client gets logs only by asking for them. A legacy one gets all until it sets a level. */
export function logLevelOf({ client, origin }: Sender): LoggingLevel | undefined {
  return client.revision.sessions ? (origin.connection?.logLevel ?? 'debug') : client.logLevel;
}
