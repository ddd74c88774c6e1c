import { PROTOCOL_VERSION_META_KEY } from '../../protocol/constants.js';
import { INVALID_PARAMS, INVALID_REQUEST, type ProtocolError } from '../../protocol/errors.js';
import { encodeHeaderValue, nameOf } from '../../protocol/headers.js';
import { isMessage } from '../../protocol/messages/frames.js';
import { claimsModern, findRevision, type MessageClassification } from '../../protocol/revisions.js';
import type { JSONRPCNotification, JSONRPCRequest } from '../../protocol/types.js';
import { checkedRevision } from '../http/mirrored-headers.js';

export interface InboundHttpRequest {
  httpMethod: string;
  protocolVersionHeader?: string;
  mcpMethodHeader?: string;
  mcpNameHeader?: string;
  /** The parsed JSON. */
  body?: unknown;
}

export type InboundLegacyRouteReason =
  'http-method' | 'initialize' | 'no-claim' | 'notification' | 'batch' | 'response';

export interface InboundLegacyRoute {
  kind: 'legacy';
  reason: InboundLegacyRouteReason;
  requestedVersion?: string;
}

export type InboundModernRoute = { kind: 'modern'; classification: MessageClassification } & (
  | { messageKind: 'request'; message: JSONRPCRequest }
  | { messageKind: 'notification'; message: JSONRPCNotification }
);

/** A request that no era can serve, with the error to answer it with. */
export interface InboundLadderRejection {
  kind: 'reject';
  httpStatus: number;
  code: number;
  message: string;
}

export type InboundClassificationOutcome = InboundLegacyRoute | InboundModernRoute | InboundLadderRejection;

/**
 * Tells from its headers and parsed body which era a request belongs to. Pass all but a legacy one to
 * `createMcpHandler`, which makes the remaining checks.
 *
 * @example
 * const isLegacy = classifyInboundRequest({ httpMethod: 'POST', protocolVersionHeader, body }).kind === 'legacy';
 */
export function classifyInboundRequest(request: InboundHttpRequest): InboundClassificationOutcome {
  const { body, protocolVersionHeader: version } = request;
  if (request.httpMethod.toUpperCase() !== 'POST') return legacy('http-method');
  const messages: unknown[] = [body].flat();
  if (messages.length === 0 || !messages.every(isMessage)) return reject(INVALID_REQUEST, 'Not a JSON-RPC message');
  const isClaimed = messages.some((each) => 'method' in each && claimsModern(each.params?._meta));
  if (Array.isArray(body)) return isClaimed ? reject(INVALID_REQUEST, 'This revision has no batches') : legacy('batch');
  const message = body as JSONRPCRequest | JSONRPCNotification;
  if (!('method' in message)) return legacy('response');
  const isRequest = 'id' in message;
  if (!isClaimed && findRevision(version)?.era !== 'modern') {
    if (message.method === 'initialize') return legacy('initialize', message.params?.protocolVersion);
    return legacy(isRequest ? 'no-claim' : 'notification', version);
  }
  const revision = message.params?._meta?.[PROTOCOL_VERSION_META_KEY] ?? (isRequest ? undefined : version);
  if (typeof revision !== 'string') return reject(INVALID_PARAMS, `_meta lacks ${PROTOCOL_VERSION_META_KEY}`);
  // A header that is absent is not compared: the caller may have left it out, and the handler demands it.
  const headers: Record<string, string> = {
    'mcp-protocol-version': version ?? revision,
    'mcp-method': request.mcpMethodHeader ?? message.method,
    'mcp-name': request.mcpNameHeader ?? encodeHeaderValue(nameOf(message.method, message.params) ?? ''),
  };
  try {
    checkedRevision({ header: (name) => headers[name] }, message);
  } catch (error) {
    return reject((error as ProtocolError).code, (error as ProtocolError).message);
  }
  const route = { kind: 'modern', classification: { era: 'modern', revision } } as const;
  return isRequest ? { ...route, messageKind: 'request', message } : { ...route, messageKind: 'notification', message };
}

function legacy(reason: InboundLegacyRouteReason, version?: unknown): InboundLegacyRoute {
  return { kind: 'legacy', reason, ...(typeof version === 'string' && { requestedVersion: version }) };
}

function reject(code: number, message: string): InboundLadderRejection {
  return { kind: 'reject', httpStatus: 400, code, message };
}
