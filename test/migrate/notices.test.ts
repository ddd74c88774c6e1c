import { expect, test } from 'vitest';
import { CHANGES } from '../../src/cli/migrate/notices.js';
import { migrate, SDK, SERVER } from './support.js';

const v2 = (name: string, entry = 'server') => `import { ${name} } from '@modelcontextprotocol/${entry}';\n\n`;
const v1 = (name: string, path: string) => `import { ${name} } from '${SDK}/${path}.js';\n\n`;
const handler = (code: string) => `${SERVER}server.registerTool('a', {}, ${code});`;

/** The words that the note has, its level, and a program whose third line causes it. */
const CHANGED: [words: string, level: string, program: string][] = [
  ['foreign Origin', 'review', `${v1('SSEServerTransport', 'server/sse')}new SSEServerTransport(path, res);`],
  ['reference id', 'review', `${v2('createMcpHandler')}createMcpHandler(build);`],
  ['get a session', 'review', `${v2('createMcpHandler')}createMcpHandler(build);`],
  ['writes to stderr', 'review', `${v2('serveStdio', 'server/stdio')}serveStdio(build);`],
  ['Text is repaired', 'review', `${v2('McpServer')}new McpServer(info);`],
  ['draft 2020-12', 'review', `${v1('McpServer', 'server/mcp')}new McpServer(info);`],
  ['typed by its method', 'review', `${v1('Server', 'server/index')}new Server(info);`],
  ['arrive decoded', 'review', `${v2('ResourceTemplate')}new ResourceTemplate(uri, options);`],
  ['newest revision', 'review', `${v2('Client', 'client')}new Client(info);`],
  ['gathers all pages', 'review', `${v1('Client', 'client/index')}new Client(info);`],
  ['lose the prefix', 'review', `${v1('McpError', 'types')}throw new McpError(1, 'a');`],
  ['without auth is refused', 'review', `${v2('requireScopes')}requireScopes('read');`],
  ['must give `clientId`', 'review', `${v2('requireBearerAuth', 'express')}requireBearerAuth(options);`],
  ['no taskStore', 'manual', `${SERVER}new McpServer(info, { taskStore });`],
  ['no maxToolInputElements', 'manual', `${SERVER}new McpServer(info, { maxToolInputElements: 5 });`],
  ['no such option', 'manual', `${SERVER}new McpServer(info, { debouncedNotificationMethods: [] });`],
  ['hooks the handshake', 'review', `${SERVER}server.server.oninitialized = start;`],
  ['lacks the capability', 'review', `${SERVER}server.server.createMessage(params);`],
  ['custom request', 'review', `${SERVER}server.server.request(message, schema);`],
  ['clients that subscribed', 'review', `${SERVER}server.server.sendResourceUpdated({ uri });`],
  ['has one client', 'review', `${SERVER}server.server.getClientVersion();`],
];

const OTHERS: typeof CHANGED = [
  ['lacks the capability', 'review', handler('(extra) => extra.mcpReq.elicitInput(form)')],
  ['lacks the capability', 'review', `${v2('Server')}const mcp = new Server(info); mcp.listRoots();`],
  [
    'custom request',
    'review',
    `${v1('Server', 'server/index')}const app = new Server(info); app.request(message, schema);`,
  ],
  ['no `experimental` API', 'manual', `${SERVER}server.experimental.tasks.registerToolTask();`],
  ['context has no taskStore', 'manual', handler('(extra) => extra.taskStore')],
  ['ErrorCode is used as a whole', 'manual', `${v1('ErrorCode', 'types')}Object.values(ErrorCode);`],
  [
    'needs a second part',
    'manual',
    `${v1('InvalidTokenError', 'server/auth/errors')}f() instanceof InvalidTokenError;`,
  ],
  ['takes a code first', 'manual', `${v1('OAuthError', 'server/auth/errors')}new OAuthError('a');`],
  ['became SdkHttpError', 'manual', `${v1('StreamableHTTPError', 'client/streamableHttp')}new StreamableHTTPError(1);`],
  [
    'other keys than',
    'manual',
    `${v1('RequestHandlerExtra', 'shared/protocol')}type Signal = RequestHandlerExtra<A, B>['signal'];`,
  ],
];

test.each([...CHANGED, ...OTHERS])('"%s" is noted for %s in %j', async (words, level, program) => {
  const { report } = await migrate({ 'a.ts': program });
  expect(report.notes.filter(({ problem }) => problem.includes(words))).toMatchObject([{ line: 3, level }]);
});

test('each changed default has a case above', () => {
  const problems = CHANGES.map(([, problem]) => problem);
  expect(problems.filter((problem) => !CHANGED.some(([words]) => problem.includes(words)))).toEqual([]);
});

test('the same names on other objects get no note', async () => {
  const { report } = await migrate({
    'a.ts': `${v2('ProtocolError')}import http from 'node:http';\nhttp.request(url);\nchat.createMessage(text);`,
  });
  expect(report.notes).toEqual([]);
});
