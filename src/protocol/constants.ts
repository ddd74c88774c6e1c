import { LIMITS } from './limits.js';

export const JSONRPC_VERSION = '2.0';

export const PROTOCOL_VERSION_META_KEY = 'io.modelcontextprotocol/protocolVersion';
export const CLIENT_INFO_META_KEY = 'io.modelcontextprotocol/clientInfo';
export const CLIENT_CAPABILITIES_META_KEY = 'io.modelcontextprotocol/clientCapabilities';
export const LOG_LEVEL_META_KEY = 'io.modelcontextprotocol/logLevel';
export const SERVER_INFO_META_KEY = 'io.modelcontextprotocol/serverInfo';
export const SUBSCRIPTION_ID_META_KEY = 'io.modelcontextprotocol/subscriptionId';
export const RELATED_TASK_META_KEY = 'io.modelcontextprotocol/related-task';
export const TRACEPARENT_META_KEY = 'traceparent';
export const TRACESTATE_META_KEY = 'tracestate';
export const BAGGAGE_META_KEY = 'baggage';

export const DEFAULT_REQUEST_TIMEOUT_MSEC = 60_000;
export const STDIO_DEFAULT_MAX_BUFFER_SIZE: number = LIMITS.messageBytes;
