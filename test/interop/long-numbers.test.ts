// Both ends write `N` as 9007199254740993 and read it back, so a number that the gateway has rounded is not `N`.
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { StreamableHTTPClientTransport } from 'mcpwire/client';
import { createMcpExpressApp } from 'mcpwire/express';
import { mount } from 'mcpwire/gateway';
import { NodeStreamableHTTPServerTransport, serve, toNodeHandler } from 'mcpwire/node';
import { createMcpHandler, McpServer } from 'mcpwire/server';
import { StdioServerTransport, serveStdio } from 'mcpwire/server/stdio';
import { serveWebSocket } from 'mcpwire/websocket';
import { describe, expect, onTestFinished, test } from 'vitest';
import WebSocket from 'ws';
import * as z from 'zod';
import { connected, failureOf, INFO, listen, newClient, scripted, textOf } from '../client/support.js';
import { ERAS, gatewayOf, heard, PATIENT } from '../gateway/support.js';
import { MODERN } from '../support/wire.js';
import { FORM, fromWire, longNumbersServer, N, RESOURCE, RESULT, TOOL, toWire } from './long-numbers-server.js';

/** Rewrites the bodies of a `fetch` function. */
function rewriting(send: typeof fetch, request: typeof toWire, response: typeof toWire) {
  return async (url, init) => {
    const reply = await send(url, { ...init, body: init.body ? request(init.body) : undefined });
    const mapped = new TransformStream({ transform: (text, next) => next.enqueue(response(text)) });
    const text = reply.body?.pipeThrough(new TextDecoderStream()).pipeThrough(mapped);
    const headers = [...reply.headers].filter(([name]) => name !== 'content-length');
    return new Response(text?.pipeThrough(new TextEncoderStream()), { status: reply.status, headers });
  };
}

async function served(source) {
  const { url, close } = await serve(source, { port: 0 });
  onTestFinished(() => close({ drainMs: 0 }));
  return url;
}

async function httpUpstream(server) {
  const handler = createMcpHandler(server);
  onTestFinished(() => handler.close({ drainMs: 0 }));
  const send = rewriting((url, init) => handler.fetch(new Request(url, init)), fromWire, toWire);
  const fetch = async (request: Request) => {
    const headers = [...request.headers].filter(([name]) => name !== 'content-length');
    return send(request.url, { method: request.method, headers, body: await request.text() });
  };
  return { url: (await listen(toNodeHandler({ fetch }))).url, waitMs: PATIENT };
}

const STDIO_UPSTREAM = {
  command: process.execPath,
  args: ['--import', 'tsx', 'test/interop/long-numbers-server.ts'],
  env: { SERVES_STDIO: '1' },
  waitMs: PATIENT,
};

const overHttp = (url) => new StreamableHTTPClientTransport(url, { fetch: rewriting(fetch, toWire, fromWire) });

function overText(write: (text: string) => void, onText: (take: (text: unknown) => void) => void) {
  const transport = {
    onmessage: undefined as undefined | ((message) => void),
    start: async () => onText((text) => transport.onmessage?.(JSON.parse(fromWire(String(text))))),
    send: async (message) => write(toWire(JSON.stringify(message))),
    close: async () => undefined,
  };
  return transport;
}

const FRONTS = {
  HTTP: async (gateway) => overHttp(await served(gateway)),
  'a factory': async (gateway) => overHttp(await served(async () => gateway)),
  async 'a server that mounts it'(gateway) {
    const outer = new McpServer(INFO);
    mount(outer, gateway, { waitMs: PATIENT });
    return overHttp(await served(outer));
  },
  async stdio(gateway) {
    const [input, output] = [new PassThrough(), new PassThrough()];
    const host = serveStdio(async () => gateway, { transport: new StdioServerTransport(input, output) });
    onTestFinished(() => host.close());
    return overText(
      (text) => input.write(`${text}\n`),
      (take) => createInterface(output).on('line', take),
    );
  },
  async WebSocket(gateway) {
    const { url, close } = await serveWebSocket(gateway, { port: 0 });
    onTestFinished(() => close());
    const socket = new WebSocket(url, 'mcp');
    await once(socket, 'open');
    return overText(
      (text) => socket.send(text),
      (take) => socket.on('message', take),
    );
  },
};

async function callerOf(transport, era: string) {
  const client = newClient({
    capabilities: { elicitation: {} },
    versionNegotiation: { mode: era === 'modern' ? { pin: MODERN } : 'legacy' },
  });
  const questions = [];
  client.setRequestHandler('elicitation/create', ({ params }) => {
    questions.push(params);
    return { action: 'accept', content: { id: N } };
  });
  const logs = heard(client, 'message');
  await client.connect(transport);
  return { client, questions, logs };
}

async function expectExactNumbers(transport, era: string): Promise<void> {
  const { client, questions, logs } = await callerOf(transport, era);
  const call = (name: string, args = {}, options = {}) =>
    client.callTool({ name, arguments: args, _meta: { 'example.com/id': N } }, { onprogress() {}, ...options });

  const [tool, scalar] = (await client.listTools()).tools;
  expect.soft(tool).toMatchObject({ inputSchema: TOOL.inputSchema, _meta: TOOL._meta });
  expect.soft(JSON.stringify(scalar.outputSchema)).toContain(`"maximum":${N}`);
  expect.soft((await client.listResources()).resources).toEqual([RESOURCE]);
  expect.soft(textOf(await call('echo', { id: N, list: [[N]] }))).toBe('[{"id":N,"list":[[N]]},N]');
  expect.soft(await call('result')).toMatchObject(RESULT);
  expect
    .soft([N, { result: N }])
    .toContainEqual((await call('scalar', {}, { toolDefinition: TOOL })).structuredContent);
  expect.soft((await failureOf(call('fail'))).data).toEqual({ id: N });
  expect.soft((await failureOf(call('fail', { isScalar: true }))).data).toBe(N);

  const reports = [];
  await call('notify', {}, { onprogress: (report) => reports.push(report) });
  expect.soft(reports).toMatchObject([{ total: N }]);
  expect.soft(logs).toMatchObject([{ data: N }]);

  expect.soft(textOf(await call('ask', { id: N }))).toContain('"content":{"id":N}');
  expect.soft(questions).toMatchObject([{ requestedSchema: FORM, _meta: TOOL._meta }]);
  const custom = await client.request({ method: 'example/own', params: { id: N } }, z.looseObject({}));
  expect.soft(custom).toMatchObject({ id: N, isExact: true });
}

describe.each(ERAS)('for a %s caller, long numbers cross a gateway unchanged', (era) => {
  test('to and from a legacy server over stdio', async () => {
    await expectExactNumbers(await FRONTS.HTTP(gatewayOf({ up: STDIO_UPSTREAM })), era);
  });

  test.each(Object.keys(FRONTS))('when it is reached through %s', async (front) => {
    const gateway = gatewayOf({ up: await httpUpstream(longNumbersServer()) });
    await expectExactNumbers(await FRONTS[front](gateway), era);
  });

  test('through a mounted client, and middleware that copies what it sees', async () => {
    const gateway = gatewayOf({ up: await connected((await httpUpstream(longNumbersServer())).url) });
    gateway.use('tools/call', async (request, _ctx, next) => structuredClone(await next(structuredClone(request))));
    gateway.use('tools/list', async (_request, _ctx, next) => {
      const result = await next();
      return { ...result, tools: result.tools.filter((tool) => tool.inputSchema) };
    });
    await expectExactNumbers(await FRONTS.HTTP(gateway), era);
  });

  test('in the question, the answer and the result of a task', async () => {
    const server = new McpServer(INFO);
    server.registerTool('slow', { task: { pollIntervalMs: 10 } }, async (ctx) => {
      const { content } = await ctx.mcpReq.elicitInput({ message: 'Which?', requestedSchema: FORM as never });
      return { ...RESULT, isExact: content?.id === N } as never;
    });
    const gateway = gatewayOf({ up: await httpUpstream(server) });
    const { client, questions } = await callerOf(await FRONTS.HTTP(gateway), era);
    expect(await client.callTool({ name: 'slow' })).toMatchObject({ ...RESULT, isExact: true });
    expect(questions).toMatchObject([{ requestedSchema: FORM }]);
  });
});

test('long numbers cross a transport class, after an Express app has parsed the body', async () => {
  const transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: () => 'session' });
  await gatewayOf({ up: await httpUpstream(longNumbersServer()) }).connect(transport);
  const app = createMcpExpressApp().all('/mcp', (req, res) => transport.handleRequest(req, res, req.body));
  await expectExactNumbers(overHttp((await listen(app)).url), 'legacy');
});

async function post(url, args: string): Promise<string> {
  const body = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":${args}}}`;
  return (await fetch(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body })).text();
}

/** A gateway whose upstream returns the text of its arguments as structured content. */
async function echoingGateway() {
  let text = '';
  const upstream = await scripted('modern', {
    'tools/list': (hit) => hit.result({ tools: [{ name: 'a', inputSchema: { type: 'object' } }] }),
    'tools/call': ({ res, body }) => {
      const args = /.*"arguments":(.*),"_meta"/.exec(text)?.[1];
      res.writeHead(200, { 'content-type': 'application/json' });
      res.end(`{"jsonrpc":"2.0","id":${body.id},"result":{"content":[],"structuredContent":${args}}}`);
    },
  });
  upstream.server.on('request', (request) => request.on('data', (chunk) => (text += chunk)));
  const gateway = gatewayOf({ up: { url: upstream.url, waitMs: PATIENT } });
  return { gateway, url: await served(gateway) };
}

test('every kind of long number is kept, and middleware sees an ordinary one', async () => {
  const { gateway, url } = await echoingGateway();
  const seen = [];
  gateway.use('tools/call', (request, _ctx, next) => {
    seen.push(JSON.stringify(request.params.arguments.list));
    return next();
  });
  const list = '[-18446744073709551615,0.1234567890123456789,1e400,9007199254740992]';
  const numbers = `{"id":9007199254740993,"list":${list},"text":"a:9007199254740993"}`;
  expect(await post(url, numbers)).toContain(`"structuredContent":${numbers}`);
  expect(seen).toEqual(['[-18446744073709552000,0.12345678901234568,null,9007199254740992]']);
});

test('an item that middleware moves never gets the digits of another', async () => {
  const { gateway, url } = await echoingGateway();
  gateway.use('tools/call', (request, _ctx, next) => {
    const { moved, copied } = request.params.arguments;
    const args = { moved: moved.slice(1), copied: structuredClone(copied.slice(1)) };
    return next({ ...request, params: { ...request.params, arguments: args } });
  });
  const rows = '[{"id":9007199254740993},{"id":9007199254740992}]';
  const kept = '[{"id":9007199254740992}]';
  expect(await post(url, `{"moved":${rows},"copied":${rows}}`)).toContain(`{"moved":${kept},"copied":${kept}}`);
});

test('a gateway changes nothing for the other servers and clients of its process', async () => {
  const server = new McpServer(INFO);
  server.registerTool('a', { inputSchema: { row: z.unknown() } }, ({ row }) => ({
    content: [{ type: 'text', text: String(Reflect.ownKeys(row as object).length) }],
    structuredContent: { row },
  }));
  const url = await served(server);
  const args = '{"row":{"id":9007199254740993}}';
  const before = await post(url, args);
  expect(await post((await echoingGateway()).url, args)).toContain(args);
  expect(await post(url, args)).toBe(before);

  const client = await connected((await httpUpstream(longNumbersServer())).url);
  expect(Reflect.ownKeys((await client.callTool({ name: 'result' })).structuredContent as object)).toEqual(['id']);
});
