// The HTTP status and headers of error responses.

import {
  errorResponse,
  type ProtocolError,
  ProtocolErrorCode,
  UnsupportedProtocolVersionError,
} from '../../protocol/errors.js';
import { FrameError } from '../../protocol/messages/frames.js';
import type { Revision } from '../../protocol/revisions.js';
import type { JSONRPCErrorResponse, RequestId } from '../../protocol/types.js';
import { Refusal } from '../runtime/refusal.js';
import type { HeaderMap, HttpResponse } from './request-response.js';

export const JSON_HEADERS: HeaderMap = { 'content-type': 'application/json' };

const MODERN_STATUS = new Map<number, number>([
  [ProtocolErrorCode.MethodNotFound, 404],
  [ProtocolErrorCode.HeaderMismatch, 400],
  [ProtocolErrorCode.MissingRequiredClientCapability, 400],
  [ProtocolErrorCode.UnsupportedProtocolVersion, 400],
]);

/** The HTTP status of an error response. A handler's own errors travel with 200, but for those that a modern revision lists. */
export function statusOf(code: number | undefined, cause: Error | undefined, revision?: Revision): number {
  if (cause instanceof Refusal) return cause.status;
  if (cause instanceof FrameError || cause instanceof UnsupportedProtocolVersionError) return 400;
  return (revision?.revisedErrors && MODERN_STATUS.get(code ?? 0)) || 200;
}

export function headersOf(cause: Error | undefined): HeaderMap {
  return cause instanceof Refusal && cause.headers ? { ...JSON_HEADERS, ...cause.headers } : JSON_HEADERS;
}

/** Answers a request that reached no handler. `told` is what the caller may learn of the error. */
export function refuse(
  response: HttpResponse,
  error: Error,
  frame?: unknown,
  told = error as ProtocolError as JSONRPCErrorResponse['error'],
): void {
  const { id } = (error instanceof FrameError ? error : Object(frame)) as { id?: RequestId };
  const readableId = typeof id === 'string' || Number.isSafeInteger(id) ? id : undefined;
  const status = statusOf(told.code, error);
  response.send(status === 200 ? 500 : status, headersOf(error), JSON.stringify(errorResponse(readableId, told)));
}
