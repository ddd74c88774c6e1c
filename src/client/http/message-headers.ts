import { PROTOCOL_VERSION_META_KEY } from '../../protocol/constants.js';
import { encodeHeaderValue, nameOf } from '../../protocol/headers.js';
import { findRevision } from '../../protocol/revisions.js';
import type { JSONRPCRequest } from '../../protocol/types.js';

export interface HttpSession {
  id: string | undefined;
  version: string | undefined;
}

export function sessionHeaders({ id, version }: HttpSession, headers: Record<string, string> = {}): typeof headers {
  if (id) headers['mcp-session-id'] = id;
  if (version) headers['mcp-protocol-version'] = version;
  return headers;
}

/** A modern message repeats parts of its body. A legacy one names its session, unless it opens a new one. */
export function postHeaders({ method, params }: Partial<JSONRPCRequest>, session: HttpSession): Record<string, string> {
  const headers: Record<string, string> = {
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
  };
  if (method === 'initialize') return headers;
  const claimed = params?._meta?.[PROTOCOL_VERSION_META_KEY];
  const isModern = claimed !== undefined || findRevision(session.version)?.era === 'modern';
  if (!isModern || !method) return sessionHeaders(session, headers);

  headers['mcp-protocol-version'] = String(claimed ?? session.version);
  headers['mcp-method'] = method;
  const name = nameOf(method, params);
  if (name !== undefined) headers['mcp-name'] = encodeHeaderValue(name);
  return headers;
}
