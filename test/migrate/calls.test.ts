import { describe, expect, test } from 'vitest';
import { migrate, rewritten, rewrittenBody, SDK, SERVER } from './support.js';

describe('registrations', () => {
  test.each([
    [`tool('a', cb)`, `registerTool('a', {}, cb)`],
    [`tool('a', 'Text', cb)`, `registerTool('a', { description: 'Text' }, cb)`],
    [`tool('a', {}, cb)`, `registerTool('a', { inputSchema: {} }, cb)`],
    [`tool('a', { title: z.string() }, cb)`, `registerTool('a', { inputSchema: { title: z.string() } }, cb)`],
    [`tool('a', { title: 'A' }, cb)`, `registerTool('a', { annotations: { title: 'A' } }, cb)`],
    [`tool('a', x, { n: z.int() }, cb)`, `registerTool('a', { description: x, inputSchema: { n: z.int() } }, cb)`],
    [
      `tool('a', x.shape, { readOnlyHint: true }, cb)`,
      `registerTool('a', { inputSchema: x.shape, annotations: { readOnlyHint: true } }, cb)`,
    ],
    [`tool(a, description, c, d, cb)`, `registerTool(a, { description, inputSchema: c, annotations: d }, cb)`],
    [`prompt('a', x, y, cb)`, `registerPrompt('a', { description: x, argsSchema: y }, cb)`],
    [`resource('a', uri, cb)`, `registerResource('a', uri, {}, cb)`],
    [`resource('a', uri, meta, cb)`, `registerResource('a', uri, meta, cb)`],
    [
      `tool(\n  'a',\n  \`One\ntwo\`, // why\n  {\n    n: z.int(),\n  },\n  cb,\n)`,
      `registerTool(\n  'a',\n  {\n    description: \`One\ntwo\`, // why\n    inputSchema: {\n      n: z.int(),\n    },\n  },\n  cb,\n)`,
    ],
  ])('%s', async (before, after) => {
    expect(await rewrittenBody(`server.${before};`)).toBe(`server.${after};`);
  });

  test.each([`server.tool('a', what, cb);`, `server.tool(...all);`, `server.tool('a', 'b', z.object({}), cb);`])(
    '%s is reported, not guessed',
    async (call) => {
      const { read, manual } = await migrate({ 'a.ts': SERVER + call });
      expect(read('a.ts')).toContain(call);
      expect(manual).toEqual(['a.ts:3 Cannot tell which form of .tool() this is.']);
    },
  );

  test.each([
    `class A { #s = new McpServer(info); f() { this.#s.tool('a', cb); } }`,
    `class A { constructor(private s: McpServer) {} f() { this.s.tool('a', cb); } }`,
    `class A { s; constructor() { this.s = make(); } f() { this.s.tool('a', cb); } } const make = () => server;`,
    `class A extends McpServer { f() { this.tool('a', cb); } }`,
    `interface Deps { s?: McpServer } function f({ s }: Deps) { s?.tool('a', cb); }`,
    `let s; s = new McpServer(info); s.tool('a', cb);`,
  ])('finds the server in: %s', async (code) => {
    expect(await rewrittenBody(code)).toBe(code.replace(`tool('a', cb)`, `registerTool('a', {}, cb)`));
  });

  test('finds a server and its arguments in other files', async () => {
    const { read } = await migrate({
      'a.cjs': `const { McpServer } = require('${SDK}/server/mcp.js');\nrequire('./tools').add(new McpServer(info));`,
      'tools/index.js': `const { X } = require('./x.js');\nexports.add = (s) => s.tool('a', X, cb);`,
      'tools/x.js': `const X = { readOnlyHint: true };\nmodule.exports = { X };`,
    });
    expect(read('tools/index.js')).toContain(`s.registerTool('a', { annotations: X }, cb)`);
  });

  test("leaves methods of the same name on other objects, and another library's server", async () => {
    const text = `import { handler } from 'other';\nhandler((server) => server.tool('a', (extra) => extra.signal));\nclass Own { tool() {} }\nconst server = new Own();\nserver.tool('a', cb);`;
    const { read } = await migrate({ 'package.json': '{"dependencies":{"other":"1"}}', 'a.ts': SERVER, 'b.ts': text });
    expect(read('b.ts')).toBe(text);
  });

  test('handlers are keyed by method, and schemas that nothing uses are dropped', async () => {
    const before = `import { ListToolsRequestSchema, PingRequestSchema } from "${SDK}/types.js";\ns.setRequestHandler(ListToolsRequestSchema, f);\ns.setRequestHandler(PingRequestSchema, f);\nPingRequestSchema.parse(x);`;
    expect(await rewritten(before)).toBe(
      `import { PingRequestSchema } from "mcpwire/core";\ns.setRequestHandler("tools/list", f);\ns.setRequestHandler("ping", f);\nPingRequestSchema.parse(x);`,
    );
  });

  test.each([
    [`server.server.setRequestHandler(z.object({}), f);`, 'This handler is keyed by a schema.'],
    [`server._registeredTools;`, '_registeredTools is private to the official SDK.'],
    [`new McpServer(info, { maxToolInputElements: 9 });`, 'There is no maxToolInputElements option.'],
    [`server.experimental.tasks;`, 'There is no `experimental` API.'],
    [`server.tool.bind(server);`, 'There is no .tool() any more.'],
    [`thing.tool('a', () => {});`, 'Cannot tell if .tool() is called on an McpServer.'],
  ])('%s is reported', async (code, problem) => {
    expect((await migrate({ 'a.ts': SERVER + code })).manual).toEqual([`a.ts:3 ${problem}`]);
  });
});

describe('clients', () => {
  const client = `import { Client } from '${SDK}/client/index.js';\nimport { CallToolResultSchema, ErrorCode, McpError } from '${SDK}/types.js';\nimport { StreamableHTTPError } from '${SDK}/client/streamableHttp.js';\nconst c = new Client(info);\n`;

  test.each([
    [`c.callTool(p, CallToolResultSchema, options)`, `c.callTool(p, options)`],
    [`c.callTool(p, CallToolResultSchema)`, `c.callTool(p)`],
    [`c.callTool(p, undefined, options)`, `c.callTool(p, options)`],
    [`pool.callTool(name, args, options)`, `pool.callTool(name, args, options)`],
    [`c.request(r, CallToolResultSchema)`, `c.request(r, CallToolResultSchema)`],
    [
      `e instanceof McpError && e.code === ErrorCode.RequestTimeout`,
      `e instanceof SdkError && e.code === SdkErrorCode.RequestTimeout`,
    ],
    [
      `e instanceof McpError && e.code === ErrorCode.InvalidParams`,
      `e instanceof ProtocolError && e.code === ProtocolErrorCode.InvalidParams`,
    ],
    [`new Set([ErrorCode.ConnectionClosed])`, `new Set([SdkErrorCode.ConnectionClosed])`],
    [`ok && e instanceof McpError`, `ok && (e instanceof ProtocolError || e instanceof SdkError)`],
    [`new McpError(ErrorCode.RequestTimeout, 'late')`, `new ProtocolError(-32001, 'late')`],
    [
      `if (e instanceof StreamableHTTPError && e.code === 404) log(e.code)`,
      `if (e instanceof SdkHttpError && e.status === 404) log(e.status)`,
    ],
  ])('%s', async (before, after) => {
    expect((await rewritten(client + before)).split('\n').at(-1)).toBe(after);
  });

  test('a result schema of its own is reported', async () => {
    const { manual } = await migrate({ 'a.ts': `${client}c.callTool(p, Mine, options);` });
    expect(manual).toEqual(['a.ts:5 callTool no longer takes a result schema.']);
  });
});

test('OAuth error classes become codes', async () => {
  const before = `import { InvalidTokenError } from '${SDK}/server/auth/errors.js';\nif (!(e instanceof InvalidTokenError)) throw new InvalidTokenError('no');`;
  expect(await rewritten(before)).toBe(
    `import { OAuthErrorCode, OAuthError } from 'mcpwire/server';\nif (!(e instanceof OAuthError && e.code === OAuthErrorCode.InvalidToken)) throw new OAuthError(OAuthErrorCode.InvalidToken, 'no');`,
  );
});
