import { cacheableResult, requestMeta, requestParams, result } from './base.js';
import { clientCapabilities, serverCapabilities } from './capabilities.js';
import { implementation } from './metadata.js';
import { extend, looseObject, message, optional, string, strings } from './parts.js';
import { metaOnly } from './shared.js';
import { loggingLevel } from './utilities.js';

export const initializeRequestParams = extend(requestParams, () => ({
  protocolVersion: string(),
  capabilities: clientCapabilities(),
  clientInfo: implementation(),
}));

export const initializeRequest = message('initialize', initializeRequestParams);

export const initializeResult = extend(result, () => ({
  protocolVersion: string(),
  capabilities: serverCapabilities(),
  serverInfo: implementation(),
  instructions: optional.string(),
}));

export const initializedNotification = message('notifications/initialized', metaOnly);

/** The `_meta` with which every 2026-07-28 request describes its client, in place of a handshake. */
export const requestMetaObject = looseObject(() => ({
  progressToken: requestMeta().shape.progressToken,
  'io.modelcontextprotocol/protocolVersion': string(),
  'io.modelcontextprotocol/clientInfo': implementation().optional(),
  'io.modelcontextprotocol/clientCapabilities': clientCapabilities(),
  'io.modelcontextprotocol/logLevel': loggingLevel().optional(),
}));

export const discoverRequest = message('server/discover', () => requestParams().optional());

export const discoverResult = extend(cacheableResult, () => ({
  supportedVersions: strings(),
  capabilities: serverCapabilities(),
  instructions: optional.string(),
}));
