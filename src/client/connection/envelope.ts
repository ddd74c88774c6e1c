// The envelope is the part of `_meta` in which each modern request describes its client.

import { TASKS_EXTENSION_ID } from '../../core/ext/task-builders.js';
import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  LOG_LEVEL_META_KEY,
  PROTOCOL_VERSION_META_KEY,
} from '../../protocol/constants.js';
import type { Revision } from '../../protocol/revisions.js';
import type { ClientCapabilities, JSONRPCRequest, LoggingLevel } from '../../protocol/types.js';
import { memoize } from '../../util/memo.js';
import type { ClientRequestOptions } from '../options.js';
import type { ClientConfig } from './config.js';

type Meta = Record<string, unknown>;

const ENVELOPE_KEYS = [
  PROTOCOL_VERSION_META_KEY,
  CLIENT_INFO_META_KEY,
  CLIENT_CAPABILITIES_META_KEY,
  LOG_LEVEL_META_KEY,
];

/** Adds the `_meta` keys that describe the client to a modern server, in place of any that a proxy passed on. */
export function withEnvelope(
  { id, method, params }: JSONRPCRequest,
  revision: Revision,
  { app, info, capabilities }: ClientConfig,
  options: ClientRequestOptions,
  sessionLogLevel: LoggingLevel | undefined,
): JSONRPCRequest {
  // With a log handler and no level set, ask for all logs, to match a legacy server, which sends them unasked.
  const usualLevel =
    sessionLogLevel ?? (app._handlers.notifications.has('notifications/message') ? 'debug' : undefined);
  const mayInvolveTask = method === 'tools/call' || method.startsWith('tasks/');
  const written = writtenForCall(params?._meta);
  const usualCapabilities = mayInvolveTask ? withTasks(capabilities) : capabilities;
  const {
    clientCapabilities = written?.[CLIENT_CAPABILITIES_META_KEY] ?? usualCapabilities,
    logLevel = written?.[LOG_LEVEL_META_KEY] ?? usualLevel,
  } = options;
  const meta: Meta = params?._meta ? ownMeta(params._meta) : {};
  meta[PROTOCOL_VERSION_META_KEY] = revision.version;
  meta[CLIENT_INFO_META_KEY] = info;
  meta[CLIENT_CAPABILITIES_META_KEY] = clientCapabilities;
  if (logLevel) meta[LOG_LEVEL_META_KEY] = logLevel;
  return { jsonrpc: '2.0', id, method, params: Object.assign({}, params, { _meta: meta }) };
}

/** Returns `meta` if the caller wrote it for this call. One that names a revision was forwarded by a proxy. */
export function writtenForCall(meta: Meta | undefined): Meta | undefined {
  return meta?.[PROTOCOL_VERSION_META_KEY] === undefined ? meta : undefined;
}

export function withoutEnvelope<Message extends { params?: { _meta?: Meta } }>(message: Message): Message {
  const meta = message.params?._meta;
  if (!meta || !ENVELOPE_KEYS.some((key) => key in meta)) return message;
  const { _meta, ...params } = message.params ?? {};
  const own = ownMeta(meta);
  return { ...message, params: Object.keys(own).length > 0 ? { ...params, _meta: own } : params };
}

/** Returns `_meta` without the envelope keys. */
export function ownMeta(meta: Meta): Meta {
  return Object.fromEntries(Object.entries(meta).filter(([key]) => !ENVELOPE_KEYS.includes(key)));
}

const withTasks = /* @__PURE__ */ memoize((own: ClientCapabilities): ClientCapabilities => {
  return { ...own, extensions: { [TASKS_EXTENSION_ID]: {}, ...own.extensions } };
});
