// Only type-checked: the options and members that the official docs teach, and that the other programs do not use.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import * as client from '@modelcontextprotocol/client';
import { getDefaultEnvironment, StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/client/validators/cf-worker';
import { CallToolResultSchema } from '@modelcontextprotocol/core';
import * as express from '@modelcontextprotocol/express';
import { createMcpFastifyApp } from '@modelcontextprotocol/fastify';
import { createMcpHonoApp } from '@modelcontextprotocol/hono';
import * as node from '@modelcontextprotocol/node';
import * as server from '@modelcontextprotocol/server';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/server/validators/ajv';
import * as z from 'zod';
import { info, text } from './observe.js';

declare const url: URL;
declare const request: Request;
declare const oauthMetadata: server.OAuthMetadata;
declare const eventStore: server.EventStore;
const onerror = (error: Error) => console.error(error);

const mcp = new server.McpServer(info, {
  jsonSchemaValidator: new AjvJsonSchemaValidator(),
  supportedProtocolVersions: server.SUPPORTED_PROTOCOL_VERSIONS,
  enforceStrictCapabilities: true,
  inputRequired: { legacyShim: false, maxRounds: 1, roundTimeoutMs: 1 },
});
function define<Input extends server.StandardSchemaWithJSON>(inputSchema: Input, callback: server.ToolCallback<Input>) {
  return mcp.registerTool('generic', { inputSchema }, callback);
}
define(z.object({ n: z.number() }), ({ n }) => text(n.toFixed()));
function defineZod<Input extends z.ZodObject>(
  inputSchema: Input,
  run: (args: z.output<Input>) => server.CallToolResult,
) {
  return mcp.registerTool('wide', { inputSchema: inputSchema as z.ZodObject }, (args) => run(args as z.output<Input>));
}
defineZod(z.object({}), () => text(''));
declare const table: {
  name: string;
  schema: z.ZodType<{ a: string }>;
  shape: Record<string, z.ZodType>;
  annotations: server.ToolAnnotations;
}[];
for (const { name, schema, shape, annotations } of table) {
  mcp.registerTool(name, { inputSchema: schema, annotations }, async ({ a }) => text(a));
  mcp.registerTool(name, { inputSchema: shape }, async (args) => text(args.a));
}
mcp.registerTool('mixed', {}, async () =>
  Math.random() ? { content: [{ type: 'text', text: '' }], extra: 1 } : { content: [], isError: true },
);
const promptCallback: server.PromptCallback = () => ({ messages: [] });
mcp.registerPrompt('typed', {}, promptCallback).update({ title: 'T', enabled: false });
const readCallback: server.ReadResourceTemplateCallback = (uri, variables: server.Variables) => ({
  contents: [{ uri: uri.href, text: `${variables.a}` }],
});
mcp.registerResource('typed', new server.ResourceTemplate('a://{a}', { list: undefined }), { size: 1 }, readCallback);
const logWith = ({ mcpReq }: server.BaseContext) => mcpReq.id;
mcp.server.setRequestHandler('ping', (_, ctx) => ({ _meta: { id: logWith(ctx) } }));

const factory: server.McpServerFactory = () => mcp;
const handler = server.createMcpHandler(factory, { legacy: 'stateless', responseMode: 'json', onerror });
await serveStdio(factory, {
  legacy: 'reject',
  onerror,
  maxSubscriptions: 1,
  transport: new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: 1 }),
}).close();
const verifier: server.OAuthTokenVerifier = {
  verifyAccessToken: async (token) => ({ token, clientId: 'app', scopes: [], expiresAt: 1, resource: url, extra: {} }),
};
const resourceMetadataUrl = server.getOAuthProtectedResourceMetadataUrl(url);
const verdict = await server.requireBearerAuth({
  verifier,
  requiredScopes: ['a'],
  resourceMetadataUrl,
  expectedResource: url,
})(request);
if (!(verdict instanceof Response)) await handler.fetch(request, { authInfo: verdict });
const metadata = { oauthMetadata, resourceServerUrl: url, scopesSupported: ['a'], resourceName: 'Notes' };
export const refusal: Response | undefined =
  server.oauthMetadataResponse(request, metadata) ??
  server.hostHeaderValidationResponse(request, server.localhostAllowedHostnames()) ??
  server.originValidationResponse(request, server.localhostAllowedOrigins());

const serve = node.toNodeHandler(handler, { onerror, maxRequestBodySize: 1 });
const transport = new node.NodeStreamableHTTPServerTransport({
  sessionIdGenerator: randomUUID,
  onsessioninitialized: console.log,
  eventStore,
});
createServer(async (req, res) => {
  if (!node.localhostHostValidation()(req, res) || !node.localhostOriginValidation()(req, res)) return;
  if (await server.isLegacyRequest(await node.toWebRequest(req, {}))) await transport.handleRequest(req, res, {});
  else await serve(req, res);
});
const guards = { host: '0.0.0.0', allowedHosts: ['a'], allowedOrigins: ['b'] };
const app = express.createMcpExpressApp({ ...guards, jsonLimit: '1mb' });
app.use(
  express.mcpAuthMetadataRouter(metadata),
  express.localhostHostValidation(),
  express.localhostOriginValidation(),
);
app.all(
  '/mcp',
  express.requireBearerAuth({ verifier }),
  (req, res) => void serve(req, res, req.auth?.clientId && req.body),
);
createMcpFastifyApp(guards).all('/mcp', (req, reply) => serve(req.raw, reply.raw, req.body));
createMcpHonoApp({ ...guards, maxRequestBodySize: 1 }).all('/mcp', (c) =>
  handler.fetch(c.req.raw, { parsedBody: c.get('parsedBody' as never) }),
);

const host = new client.Client(info, {
  versionNegotiation: { mode: 'auto', probe: { timeoutMs: 1, maxRetries: 1 } },
  inputRequired: { autoFulfill: false, maxRounds: 1 },
  listChanged: {
    prompts: { autoRefresh: false, onChanged: (error, prompts) => console.log(error?.message, prompts?.[0]?.name) },
  },
  listMaxPages: 1,
  cachePartition: 'me',
  defaultCacheTtlMs: 1,
  jsonSchemaValidator: new CfWorkerJsonSchemaValidator(),
});
const child = new StdioClientTransport({
  command: 'node',
  args: [],
  env: getDefaultEnvironment(),
  cwd: '.',
  stderr: 'pipe',
  maxBufferSize: 1,
});
child.stderr?.on('data', () => child.pid?.toFixed());
await host.connect(child, { prior: { kind: 'legacy' }, timeout: 1 });
const callOptions: client.RequestOptions = {
  resetTimeoutOnProgress: true,
  maxTotalTimeout: 1,
  onprogress: ({ message }) => message,
};
const result: server.CallToolResult = CallToolResultSchema.parse(await host.callTool({ name: 'x' }, callOptions));
for (const block of result.content) if (block.type === 'text') block.text.trim();
await host.listTools(undefined, callOptions);

class Provider implements client.OAuthClientProvider {
  saved?: client.OAuthTokens;
  redirectUrl = 'http://127.0.0.1/callback';
  clientMetadata: client.OAuthClientMetadata = { redirect_uris: [this.redirectUrl] };
  clientInformation = (): client.OAuthClientInformationMixed | undefined => undefined;
  saveClientInformation(_: client.OAuthClientInformationMixed) {}
  tokens = () => this.saved;
  saveTokens(tokens: client.OAuthTokens) {
    this.saved = tokens;
  }
  redirectToAuthorization(_: URL) {}
  saveCodeVerifier(_: string) {}
  codeVerifier = () => '';
  state = () => '';
  invalidateCredentials(_: 'all' | 'client' | 'tokens' | 'verifier' | 'discovery') {}
  discoveryState = (): client.OAuthDiscoveryState | undefined => undefined;
  saveDiscoveryState(_: client.OAuthDiscoveryState) {}
}
export const outcome: 'AUTHORIZED' | 'REDIRECT' = await client.auth(new Provider(), {
  serverUrl: url,
  authorizationCode: 'c',
  scope: 'a',
});
const fetchWith = client.applyMiddlewares(
  client.createMiddleware((next, input, init) => next(input, init)),
  client.withOAuth(new Provider(), url),
  client.withLogging({ statusLevel: 400, logger: ({ method, status }) => console.log(method, status) }),
)(fetch);
const simple: client.AuthProvider = {
  token: async () => 't',
  onUnauthorized: async ({ response }) => void response.status,
};
const machine = { clientId: 'app', clientSecret: 's', expectedIssuer: url.href };
for (const authProvider of [
  simple,
  new Provider(),
  new client.ClientCredentialsProvider({ ...machine, scope: 'a' }),
  new client.PrivateKeyJwtProvider({ clientId: 'app', privateKey: 'k', algorithm: 'ES256', jwtLifetimeSeconds: 1 }),
  new client.CrossAppAccessProvider({
    ...machine,
    assertion: async ({ authorizationServerUrl: audience, resourceUrl: resource, fetchFn }) =>
      (
        await client.discoverAndRequestJwtAuthGrant({
          idpUrl: url,
          audience,
          resource,
          idToken: 't',
          clientId: 'app',
          fetchFn,
        })
      ).jwtAuthGrant,
  }),
]) {
  const http = new client.StreamableHTTPClientTransport(url, {
    authProvider,
    fetch: fetchWith,
    requestInit: { headers: {} },
  });
  await Promise.all([http.finishAuth(url.searchParams), http.finishAuth('code', 'iss'), http.terminateSession()]);
  await host
    .connect(new client.SSEClientTransport(url, { authProvider, requestInit: {}, eventSourceInit: { fetch } }))
    .catch((error) => {
      if (error instanceof client.SdkHttpError) return error.status;
      if (client.OAuthError.isInstance(error)) return error.code === client.OAuthErrorCode.InvalidToken;
      if (error instanceof client.InsufficientScopeError) return error.requiredScope;
      return [client.UnauthorizedError, client.IssuerMismatchError, client.AuthorizationServerMismatchError].some(
        (type) => error instanceof type,
      );
    });
}
