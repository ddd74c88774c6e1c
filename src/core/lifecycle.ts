import * as z from 'zod';
import { cacheableResult, notificationParams, requestMeta, requestParams, result } from './base.js';
import { clientCapabilities, serverCapabilities } from './capabilities.js';
import { implementation } from './metadata.js';
import { once } from './once.js';
import { call, open, optionalString, string, strings } from './parts.js';
import { loggingLevel } from './utilities.js';

export const initializeRequestParams = once(() =>
  open({
    ...requestParams().shape,
    protocolVersion: string(),
    capabilities: clientCapabilities(),
    clientInfo: implementation(),
  }),
);

export const initializeRequest = once(() => call('initialize', initializeRequestParams()));

export const initializeResult = once(() =>
  z.looseObject({
    ...result().shape,
    protocolVersion: string(),
    capabilities: serverCapabilities(),
    serverInfo: implementation(),
    instructions: optionalString(),
  }),
);

export const initializedNotification = once(() => call('notifications/initialized', notificationParams().optional()));

/** What every 2026-07-28 request says of its sender, in place of a handshake. */
export const requestMetaObject = once(() =>
  z.looseObject({
    progressToken: requestMeta().shape.progressToken,
    'io.modelcontextprotocol/protocolVersion': string(),
    'io.modelcontextprotocol/clientInfo': implementation().optional(),
    'io.modelcontextprotocol/clientCapabilities': clientCapabilities(),
    'io.modelcontextprotocol/logLevel': loggingLevel().optional(),
  }),
);

export const discoverRequest = once(() => call('server/discover', requestParams().optional()));

export const discoverResult = once(() =>
  z.looseObject({
    ...cacheableResult().shape,
    supportedVersions: strings(),
    capabilities: serverCapabilities(),
    instructions: optionalString(),
  }),
);
