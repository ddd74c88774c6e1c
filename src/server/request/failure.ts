// Turns an exception into an error response or a failed tool result, masks its text, and reports it to `onerror`.

import {
  errorResponse,
  INTERNAL_ERROR,
  INVALID_PARAMS,
  MissingRequiredClientCapabilityError,
  ProtocolError,
  ProtocolErrorCode,
  reportTo,
  ToolError,
  UrlElicitationRequiredError,
} from '../../protocol/errors.js';
import { keepDigits } from '../../protocol/messages/json.js';
import type { JSONRPCErrorResponse, Result } from '../../protocol/types.js';
import { randomId } from '../../util/bytes.js';
import { Refusal } from '../runtime/refusal.js';
import type { CallState } from './call-state.js';
import type { RequestOrigin } from './origin.js';
import type { IncomingRequest } from './request.js';
import { DeveloperError } from './result.js';
import type { ServerCore } from './server-core.js';

type WireError = JSONRPCErrorResponse['error'];

/** Where an error happened. It has no server if none could be made for the request. */
export interface ErrorSource {
  server?: ServerCore;
  origin: { remote?: boolean; runtime: Pick<RequestOrigin['runtime'], 'options'> };
}

/** An error response, without the codes that the modern revisions have retired. */
export function errorResponseFor({ id, client }: IncomingRequest, error: WireError): JSONRPCErrorResponse {
  const { code, message, data } = error;
  const isRetired = code === ProtocolErrorCode.ResourceNotFound || code === ProtocolErrorCode.UrlElicitationRequired;
  const isReplaced = isRetired && client.revision.revisedErrors;
  return errorResponse(id, isReplaced ? keepDigits({ code: INVALID_PARAMS, message, data }, error) : error);
}

/** Whether an error becomes an `isError` result for the model. One that only the host can act on stays an error. */
export function isToolFailure(
  { message, client }: Pick<IncomingRequest, 'message' | 'client'>,
  { isInTool }: CallState,
  error: Error,
): boolean {
  if (message.method !== 'tools/call' || error instanceof Refusal) return false;
  if (error instanceof UrlElicitationRequiredError) return false;
  if (error instanceof MissingRequiredClientCapabilityError && client.revision.asksInResults) return false;
  return isInTool || error instanceof ToolError;
}

export function toolFailure(text: string): Result {
  return { content: [{ type: 'text', text }], isError: true };
}

/** Whether the text of unexpected exceptions is kept from the caller. */
export function masksErrors({ server, origin }: ErrorSource): boolean {
  return !(origin.runtime.options.exposeErrors ?? server?.options.exposeErrors ?? !origin.remote);
}

/** What the caller may learn of an error. One that was not meant for the caller is also reported. */
export function errorForCaller(source: ErrorSource, error: Error): WireError {
  const { code, message, data } = error as ProtocolError;
  if (error instanceof DeveloperError) reportUnexpected(source, error);
  if (error instanceof ProtocolError) return keepDigits({ code, message, data }, error);
  if (error instanceof ToolError) return { code: INTERNAL_ERROR, message };
  if (!masksErrors(source)) {
    reportUnexpected(source, error);
    return Number.isSafeInteger(code) ? { code, message, data } : { code: INTERNAL_ERROR, message };
  }
  const reference = randomId(9);
  Reflect.set(error, 'reference', reference);
  reportUnexpected(source, error, `mcpwire: error ${reference}:`);
  return { code: INTERNAL_ERROR, message: `Internal error (reference ${reference})` };
}

/** Passes an error to the `onerror` of the server and of its transport, or to stderr if neither has one. */
export function reportUnexpected({ server, origin }: ErrorSource, error: Error, note?: string): void {
  const hooks = new Set([server?.hooks.onerror, origin.runtime.options.onerror].filter(Boolean));
  for (const hook of hooks) reportTo(hook, error, note);
  // A `DeveloperError` is logged without its stack, which would show only this library.
  if (hooks.size === 0) reportTo(undefined, error instanceof DeveloperError ? error.message : error, note);
}
