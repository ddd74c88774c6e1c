/** Where each official module and name is found in mcpwire. */

export type Side = 'server' | 'client';
export type Target = { entry: string; name: string } | { remedy: string };

const SPECIFIER =
  /^(?:npm:)?@modelcontextprotocol\/(sdk|server-legacy|server|client|core|node|express|hono|fastify)(?:@[^/]+)?(\/.*)?$/;

/** Stands for the entry of the side that a file is on: both export these names. */
const EITHER = 'either';

const MODULES: [pattern: RegExp, entry: string][] = [
  [/^sdk\/(server|client)\/stdio$/, '$1/stdio'],
  [/^sdk\/server\/(sse|streamableHttp)$|^server-legacy(\/sse)?$/, 'node'],
  [/^sdk\/server\/(express|middleware\/hostHeaderValidation|auth\/(router|middleware\/bearerAuth))$/, 'express'],
  [/^sdk\/server(\/(mcp|completable|requestBody|webStandardStreamableHttp|auth\/(types|errors|provider)))?$/, 'server'],
  [/^sdk\/examples\/shared\/inMemoryEventStore$/, 'server'],
  [/^sdk\/client(\/(auth|auth-extensions|middleware|sse|streamableHttp|websocket))?$/, 'client'],
  [/^sdk\/(types|inMemory|validation(\/types)?)$/, EITHER],
  [/^sdk\/shared\/(auth|auth-utils|mediaType|metadataUtils|protocol|stdio|transport|uriTemplate)$/, EITHER],
  [/^sdk\/validation\/ajv(-provider)?$/, `${EITHER}/validators/ajv`],
  [/^sdk\/validation\/cfworker(-provider)?$/, `${EITHER}/validators/cf-worker`],
  [/^(server|client)(\/(stdio|ext\/skills|validators\/(ajv|cf-worker)))?$|^server\/ext\/skills\/node$/, '$&'],
  [/^core(\/ext\/(tasks|skills))?$|^(node|express|hono|fastify)$/, '$&'],
];

export const RENAMED: Record<string, Record<string, string>> = {
  'sdk/types': {
    McpError: 'ProtocolError',
    ErrorCode: 'ProtocolErrorCode',
    isJSONRPCError: 'isJSONRPCErrorResponse',
    isJSONRPCResponse: 'isJSONRPCResultResponse',
    JSONRPCError: 'JSONRPCErrorResponse',
    JSONRPCErrorSchema: 'JSONRPCErrorResponseSchema',
    ResourceReference: 'ResourceTemplateReference',
    ResourceReferenceSchema: 'ResourceTemplateReferenceSchema',
    ResourceTemplate: 'ResourceTemplateType',
  },
  'sdk/server/streamableHttp': { StreamableHTTPServerTransport: 'NodeStreamableHTTPServerTransport' },
  'sdk/client/streamableHttp': { StreamableHTTPError: 'SdkHttpError' },
};

/** Types of elicitation forms, whose names only look like those of Zod schemas. */
const FORM_TYPE = /^(Boolean|String|Number|\w*Enum)Schema$/;

/** Names that are in one entry, whichever module they came from. */
const HOMES: [pattern: RegExp, entry: Side][] = [
  [/^(EventStore|StreamId|EventId|ServerContext)$/, 'server'],
  [/^(ListChanged(Callback|Options|Handlers)|ClientContext|SdkLogger|createFetchWithInit)$/, 'client'],
];

export const TASKS_REMEDY = 'mcpwire has the tasks extension instead of this API: see docs/migration.md.';
const ROUTER_REMEDY =
  'mcpwire has no authorization server. Keep this one, or use an identity provider with requireBearerAuth.';
const OWN_REMEDY = 'See docs/migration.md for what to use, or keep a copy of your own.';

/** Matched against `module#name`, before any mapping. */
const ABSENT: [pattern: RegExp, remedy: string][] = [
  [/^sdk\/experimental|^(server|client)\/ext\/tasks|^sdk\/(types|shared\/protocol)#.*Task/, TASKS_REMEDY],
  [/\/ext\/events/, 'mcpwire has no events extension. Use resource subscriptions, or keep this server as it was.'],
  [/^server-legacy.*#(?!SSEServerTransport|$)|^server-legacy\/auth/, ROUTER_REMEDY],
  [/^sdk\/server\/auth\/(clients|handlers|providers|middleware\/(clientAuth|allowedMethods))/, ROUTER_REMEDY],
  [/#(mcpAuthRouter|createOAuthMetadata|AuthRouterOptions|OAuthServerProvider|AuthorizationParams)$/, ROUTER_REMEDY],
  [/^sdk\/server\/auth\/errors#(?!OAuthError$|$)/, 'Use OAuthError with an OAuthErrorCode.'],
  [/^sdk\/server\/zod-/, 'mcpwire takes any Standard Schema: use the types and functions of your schema library.'],
  [/^sdk\/types#(RequestInfo|IsomorphicHeaders)$/, 'Use the web types Request and Headers, as in ctx.http.req.'],
  [/#RequestHandlerExtra$/, 'Use ServerContext or ClientContext, which take no type arguments.'],
];

/** Rare exports that mcpwire leaves out. */
export const LEFT_OUT = `COMPLETABLE_SYMBOL CompletableDef CompletableMeta getCompleter unwrapCompletable McpZodTypeKind
  MAX_BATCH_SIZE requestBodyTooLargeMessage resolveMaxRequestBodySize mediaTypeEssence normalizeHeaders isWithinOrigin
  followWithinOrigin fetchLeavingRedirects fetchWithinOrigin unfollowedRedirect ListChangedOptionsBaseSchema
  ReconnectionScheduler
  SafeUrlSchema OptionalSafeUrlSchema StartSSEOptions BaseToolCallback MessageClassification classifyInboundRequest
  InboundClassificationOutcome InboundHttpRequest InboundLadderRejection InboundLegacyRoute InboundLegacyRouteReason
  InboundModernRoute InboundValidationRung IsLegacyRequestOptions LegacyStatelessFallbackOptions RequestStateAccessor
  PerRequestHTTPServerTransport PerRequestHTTPServerTransportOptions PerRequestMessageExtra PerRequestResponseMode
  ToolErrorResult ToolResultFor ToolResultWithStructuredContent ToolStructuredContent FetchLikeMcpHandler
  NodeIncomingMessageLike NodeServerResponseLike ToWebRequestOptions MaybePromise
  fetchToken withDpop withDpopFromProvider DpopTokenSource DpopSessionSource isDpopNonceChallenge accessTokenHash
  validateAuthorizationResponseIssuer validateClientMetadataUrl isHttpsUrl resolveClientMetadata
  assertSecureTokenEndpoint InsecureTokenEndpointError`.split(/\s+/);

/** The short name of an official module (`sdk/server/mcp`, `server/stdio`), however its specifier is spelt. */
export function officialModule(specifier: string | undefined): string | undefined {
  const [, name, path = ''] = SPECIFIER.exec(specifier ?? '') ?? [];
  return name && name + path.replace(/^\/dist(\/esm|\/cjs)?/, '').replace(/(\/index)?(\.js|\.d\.ts)?$/, '');
}

/** Where an export of an official module went; with no name, where most of the module went. */
export function targetOf(module: string, name: string, side: Side): Target {
  const remedy = ABSENT.find(([pattern]) => pattern.test(`${module}#${name}`))?.[1];
  const row = MODULES.find(([pattern]) => pattern.test(module));
  if (remedy || !row || LEFT_OUT.includes(name)) return { remedy: remedy ?? OWN_REMEDY };
  const renames = RENAMED[module] ?? {};
  const renamed = (Object.hasOwn(renames, name) && renames[name]) || name;
  let entry = module.replace(row[0], row[1]).replace(EITHER, side);
  if (hasSchemas(module) && name.endsWith('Schema') && !FORM_TYPE.test(name)) entry = 'core';
  entry = HOMES.find(([pattern]) => pattern.test(name))?.[1] ?? entry;
  return { entry: `mcpwire/${entry}`, name: renamed };
}

export function hasSchemas(module: string): boolean {
  return module === 'sdk/types' || module === 'sdk/shared/auth';
}

/** The method that each of v1's message schemas stood for as the key of a handler. */
export const METHODS: Record<string, string> = {
  InitializeRequestSchema: 'initialize',
  PingRequestSchema: 'ping',
  ListToolsRequestSchema: 'tools/list',
  CallToolRequestSchema: 'tools/call',
  ListPromptsRequestSchema: 'prompts/list',
  GetPromptRequestSchema: 'prompts/get',
  ListResourcesRequestSchema: 'resources/list',
  ListResourceTemplatesRequestSchema: 'resources/templates/list',
  ReadResourceRequestSchema: 'resources/read',
  SubscribeRequestSchema: 'resources/subscribe',
  UnsubscribeRequestSchema: 'resources/unsubscribe',
  CompleteRequestSchema: 'completion/complete',
  SetLevelRequestSchema: 'logging/setLevel',
  CreateMessageRequestSchema: 'sampling/createMessage',
  ElicitRequestSchema: 'elicitation/create',
  ListRootsRequestSchema: 'roots/list',
  InitializedNotificationSchema: 'notifications/initialized',
  CancelledNotificationSchema: 'notifications/cancelled',
  ProgressNotificationSchema: 'notifications/progress',
  LoggingMessageNotificationSchema: 'notifications/message',
  ToolListChangedNotificationSchema: 'notifications/tools/list_changed',
  PromptListChangedNotificationSchema: 'notifications/prompts/list_changed',
  ResourceListChangedNotificationSchema: 'notifications/resources/list_changed',
  ResourceUpdatedNotificationSchema: 'notifications/resources/updated',
  RootsListChangedNotificationSchema: 'notifications/roots/list_changed',
  ElicitationCompleteNotificationSchema: 'notifications/elicitation/complete',
};
