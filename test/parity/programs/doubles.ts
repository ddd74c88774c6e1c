// What test suites and frameworks do: hand-written transports, subclasses, and wrapped methods.
import { PassThrough } from 'node:stream';
import { Client } from '@modelcontextprotocol/client';
import {
  deserializeMessage,
  InMemoryTransport,
  isInitializeRequest,
  isJSONRPCRequest,
  isSpecType,
  type JSONRPCMessage,
  LATEST_PROTOCOL_VERSION,
  McpServer,
  type McpServerOptions,
  parseJSONRPCMessage,
  ReadBuffer,
  Server,
  serializeMessage,
  type Transport,
} from '@modelcontextprotocol/server';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import { info, LEGACY, linked, observe, settle, text } from './observe.js';

class Recorder implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  sessionId?: string;
  log: unknown[] = [];
  answer?: (message: JSONRPCMessage) => JSONRPCMessage | undefined;
  async start() {
    this.log.push('start');
  }
  async send(message: JSONRPCMessage) {
    this.log.push(message);
    const reply = this.answer?.(message);
    if (reply) queueMicrotask(() => this.onmessage?.(reply));
  }
  async close() {
    this.log.push('close');
    this.onclose?.();
  }
}

const initialize = { protocolVersion: LATEST_PROTOCOL_VERSION, capabilities: {}, clientInfo: info };
const call = { jsonrpc: '2.0', id: 2, method: 'tools/call', params: { name: 'session' } } as const;
function build(): McpServer {
  const server = new McpServer(info, { capabilities: { logging: {} } });
  server.registerTool('session', {}, (ctx) => text([ctx.sessionId, ctx.mcpReq.id, ctx.http?.authInfo?.clientId]));
  return server;
}

const toServer = Object.assign(new Recorder(), { sessionId: 's1' });
const recorded = build();
await recorded.connect(toServer);
toServer.onmessage?.({ jsonrpc: '2.0', id: 1, method: 'initialize', params: initialize });
await settle();
toServer.onmessage?.({ jsonrpc: '2.0', method: 'notifications/initialized' });
toServer.onmessage?.(call);
await settle();
recorded.sendToolListChanged();
await recorded.close();
await observe('server transcript', () => toServer.log);

for (const [way, options] of [
  ['default', {}],
  ['legacy', LEGACY],
] as const) {
  const toClient = new Recorder();
  toClient.answer = (message) => {
    if (!isJSONRPCRequest(message)) return undefined;
    const greeting = { protocolVersion: LATEST_PROTOCOL_VERSION, capabilities: { tools: {} }, serverInfo: info };
    return { jsonrpc: '2.0', id: message.id, result: isInitializeRequest(message) ? greeting : text('canned') };
  };
  const client = new Client(info, options);
  await client.connect(toClient);
  await observe(`${way}: canned call`, () => client.callTool({ name: 'x' }));
  await client.close();
  if (way === 'legacy') await observe(`${way}: client transcript`, () => toClient.log);
}

const [near, far] = InMemoryTransport.createLinkedPair();
const send = near.send.bind(near);
near.send = (message, options) => send(message, { ...options, authInfo: { token: 't', clientId: 'app', scopes: [] } });
const authorised = new Client(info);
await build().connect(far);
await authorised.connect(near);
await observe('authInfo in process', async () =>
  JSON.stringify((await authorised.callTool(call.params)).content).includes('app'),
);
await authorised.close();

const seen: string[] = [];
function noting<Method extends (...args: never[]) => unknown>(
  method: Method,
  note: (first: unknown) => string,
): Method {
  return ((...args) => {
    seen.push(note(args[0]));
    return method(...args);
  }) as Method;
}

class App extends McpServer {
  tools = ['own'];
  constructor(options?: McpServerOptions) {
    super(info, options);
    this.registerTool('tools', {}, () => text(this.tools));
  }
  override async connect(transport: Transport): Promise<void> {
    seen.push('connect');
    await super.connect(transport);
  }
}
const app = new App();
app.registerTool = noting(app.registerTool.bind(app), (name) => `register ${name}`);
const appClient = await linked(app);
app.registerTool('later', {}, () => text(''));
await observe('subclass of McpServer', async () => [
  (await appClient.callTool({ name: 'tools' })).content,
  seen.splice(0),
]);
await appClient.close();

class Notes extends Server {
  readonly notes = ['one'];
  constructor() {
    super(info, { capabilities: { tools: {} } });
    this.setRequestHandler('tools/call', () => text(this.notes));
  }
}
class Host extends Client {
  override callTool(...args: Parameters<Client['callTool']>) {
    seen.push(args[0].name);
    return super.callTool(...args);
  }
}
const host = await linked(new Notes(), new Host(info));
await observe('subclasses of Server and Client', async () => [
  (await host.callTool({ name: 'x' })).content,
  seen.splice(0),
]);

// Monitoring libraries wrap these.
const watched = new McpServer(info);
watched.registerTool('t', {}, () => text(''));
const [clientEnd, serverEnd] = InMemoryTransport.createLinkedPair();
await watched.connect(serverEnd);
serverEnd.onmessage = serverEnd.onmessage && noting(serverEnd.onmessage, (message) => Object(message).method);
serverEnd.send = noting(serverEnd.send.bind(serverEnd), () => 'reply');
const watcher = new Client(info, LEGACY);
await watcher.connect(clientEnd);
await observe('wrapped transport', () => watcher.callTool({ name: 't' }).then(() => seen.splice(0)));
watcher.request = noting(watcher.request.bind(watcher), (request) => Object(request).method);
await observe('wrapped request', () =>
  watcher
    .listTools()
    .then(() => watcher.callTool({ name: 't' }))
    .then(() => seen.splice(0)),
);
watched.server.setRequestHandler('tools/call', () => text('replaced'));
await observe('replaced handler', () => watcher.callTool({ name: 't' }));
await observe('mutable results', async () =>
  (await watcher.listTools()).tools.push({ name: 'x', inputSchema: { type: 'object' } }),
);
await observe('list after a mutation', async () => (await watcher.listTools()).tools.length);
await watcher.close();

const guarded = new McpServer(info);
guarded.server.use('tools/call', (request, ctx, next) =>
  next(request, { ...ctx, mcpReq: { ...ctx.mcpReq, _meta: { user: 'me' } } }),
);
guarded.registerTool('user', {}, ({ mcpReq }) => text([mcpReq._meta?.user, mcpReq.signal?.aborted]));
await observe(
  'context from middleware',
  async () => (await (await linked(guarded)).callTool({ name: 'user' })).content,
);

for (const way of ['connect', 'serveStdio']) {
  const [input, output] = [new PassThrough(), new PassThrough()];
  const transport = new StdioServerTransport(input, output);
  if (way === 'connect') await build().connect(transport);
  else serveStdio(build, { transport });
  input.write(serializeMessage({ jsonrpc: '2.0', id: 1, method: 'initialize', params: initialize }));
  await settle();
  input.write(serializeMessage(call));
  await settle();
  const buffer = new ReadBuffer();
  buffer.append(output.read());
  await observe(`stdio by ${way}`, () => [buffer.readMessage(), buffer.readMessage(), buffer.readMessage()]);
  input.end();
}
await observe('helpers', () => [
  deserializeMessage(JSON.stringify(call)),
  parseJSONRPCMessage(call),
  isSpecType.Tool({ name: 'x' }),
]);
