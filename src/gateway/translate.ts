// How requests, results and errors change as they cross the gateway.

import { SERVER_INFO_META_KEY } from '../protocol/constants.js';
import { ProtocolError, ProtocolErrorCode, ToolError, toError } from '../protocol/errors.js';
import { digitsOf, keepDigits } from '../protocol/messages/json.js';
import type { Progress, Result } from '../protocol/types.js';
import { type Caller, createRequestStateCodec, type ListedDefinition } from '../server/index.js';
import type { MountSite } from './generation.js';
import { type CallContext, reported } from './upstream/upstream.js';

/** The gateway's `requestState`. It is encrypted per caller, since an upstream sees all callers as one client. */
interface RelayedState {
  /** The mount, method and name of the request that is to be retried. */
  purpose: string;
  generation: string;
  /** Set where the caller is known only by its token. */
  callerId?: string;
  /** The upstream's own state. */
  value: string;
}

/** Encrypts and verifies a `RelayedState`. It lasts 90 days, so that the upstream decides when its state expires. */
export const relayedState = /* @__PURE__ */ createRequestStateCodec<RelayedState>({ ttlSeconds: 90 * 24 * 3600 });

/** Removes the upstream's server info from a result for a legacy client. A modern one gets the gateway's instead. */
export function withoutServerInfo(result: Result): Result {
  if (!result._meta?.[SERVER_INFO_META_KEY]) return result;
  const { [SERVER_INFO_META_KEY]: _info, ...meta } = result._meta;
  return { ...result, _meta: Object.keys(meta).length > 0 ? meta : undefined };
}

/** Removes a tool's task support. The gateway follows a 2025-11-25 task itself, so callers must not ask for one. */
export function withoutExecution(definition: ListedDefinition): ListedDefinition {
  if ((Object(definition.execution).taskSupport ?? 'forbidden') === 'forbidden') return definition;
  const { execution: _execution, ...rest } = definition;
  return keepDigits(rest, definition);
}

/** Relays progress. A report with a long number is sent as a raw notification, since `ctx.progress` would round it. */
export function relayProgress(ctx: CallContext, report: Progress): void {
  const progressToken = ctx.mcpReq._meta?.progressToken;
  if (!digitsOf(report) || progressToken === undefined)
    return void ctx.progress(report.progress, report.total, report.message);
  const params = keepDigits({ ...report, progressToken }, report);
  void ctx.mcpReq.notify({ method: 'notifications/progress', params });
}

/** The error for a caller. An upstream's own passes through; otherwise a remote caller learns only which failed. */
export function toCallerError(site: MountSite, thrown: unknown, ctx: CallContext, { masked }: Caller): Error {
  const error = toError(thrown);
  const isRelayed = error instanceof ProtocolError && error.code !== ProtocolErrorCode.UnsupportedProtocolVersion;
  if (ctx.mcpReq.signal.aborted) return ctx.mcpReq.signal.reason;
  if (error instanceof ToolError || (isRelayed && !reported.has(error))) return error;
  // Defer the report to avoid a duplicate: a lost connection fails its calls just before it is itself reported.
  queueMicrotask(() => reported.has(error) || site.report(error));
  const failure = `The upstream server "${site.name}" failed`;
  return new ToolError(masked ? failure : `${failure}: ${error.message}`, { cause: error });
}
