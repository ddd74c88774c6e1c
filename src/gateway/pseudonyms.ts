// Keeps callers apart in a chain of gateways. A gateway that keeps state for each caller announces an extension. The one
// in front then opens a connection for each of its callers, and puts a random pseudonym in that connection's messages.

import type { Client } from '../client/index.js';
import { keepDigits } from '../protocol/messages/json.js';
import type { JSONRPCMessage, RequestMeta } from '../protocol/types.js';
import { type Caller, callerOf, type ServerContext, type ServerEvent } from '../server/index.js';
import { randomId } from '../util/bytes.js';

export const CALLER_STATE_EXTENSION = 'mcpwire/caller-state';
export const CALLER_META_KEY = 'mcpwire/caller';
/** Sent in place of a pseudonym on a connection that is shared because the upstream announced no state. */
export const SEVERAL_CALLERS = '*';
const PSEUDONYM = /^[\w-]{32}$/;
/** A change names only the start of a pseudonym, since every listener with the same credentials receives it. */
const TAG_LENGTH = 8;
/** No id that the server gives a caller contains it. */
const SEPARATOR = '\n';

export function newPseudonym(): string {
  return randomId(24);
}

export function keepsCallerState(client: Client): boolean {
  return client.getServerCapabilities()?.extensions?.[CALLER_STATE_EXTENSION] !== undefined;
}

export function withPseudonym(message: JSONRPCMessage, pseudonym: string | undefined): JSONRPCMessage {
  if (!pseudonym || !('method' in message)) return message;
  const _meta = { ...message.params?._meta, [CALLER_META_KEY]: pseudonym };
  return keepDigits({ ...message, params: keepDigits({ ...message.params, _meta }, message.params) }, message);
}

/** The caller of a request. A pseudonym only subdivides the caller that the server has identified. */
export function endCallerOf(ctx: ServerContext): Caller {
  const caller = callerOf(ctx);
  const pseudonym = ctx.mcpReq._meta?.[CALLER_META_KEY];
  return typeof pseudonym === 'string' && PSEUDONYM.test(pseudonym) ? subdivide(caller, pseudonym) : caller;
}

/** Whether a caller's id holds its token, since nothing else identifies it. */
export function isKnownByToken({ isSession }: Caller, { http }: ServerContext): boolean {
  return http?.authInfo !== undefined && !http.authInfo.subject && !isSession;
}

export function subdivide(caller: Caller, pseudonym: string): Caller {
  return { ...caller, id: caller.id + SEPARATOR + pseudonym };
}

/** The id by which the server knows a caller, without any pseudonym. */
export function directIdOf(callerId: string): string {
  return callerId.split(SEPARATOR, 1)[0] as string;
}

/** Addresses a change for a pseudonym to the gateway in front, with a tag that says which connection it is for. */
export function toDirectCaller(event: ServerEvent): ServerEvent {
  const [callerId, pseudonym] = event.callerId?.split(SEPARATOR) ?? [];
  if (!pseudonym) return event;
  const _meta = { ...event.params?._meta, [CALLER_META_KEY]: pseudonym.slice(0, TAG_LENGTH) };
  return { ...event, callerId, params: { ...event.params, _meta } };
}

export function isForAnother(meta: RequestMeta | undefined, pseudonym: string): boolean {
  const tag = meta?.[CALLER_META_KEY];
  return typeof tag === 'string' && !pseudonym.startsWith(tag);
}
