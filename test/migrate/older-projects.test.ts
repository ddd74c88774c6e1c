import { expect, test } from 'vitest';
import { migrate, rewritten, SDK, SERVER } from './support.js';

async function manifestAfter(manifest: object) {
  return JSON.parse((await migrate({ 'package.json': JSON.stringify(manifest), 'a.ts': SERVER })).read('package.json'));
}

test.each([
  ['zod', '^3.22.4', '^3.24.0'],
  ['zod', '3.23.8', '^3.24.0'],
  ['zod', '~3.24.1', '~3.24.1'],
  ['zod', '^4.1.0', '^4.1.0'],
  ['typescript', '^5.3.3', '^5.4.0'],
  ['typescript', '~5.9.2', '~5.9.2'],
])('%s %s becomes %s, so that arguments keep their types', async (library, before, after) => {
  const { devDependencies } = await manifestAfter({
    dependencies: { [SDK]: '1' },
    devDependencies: { [library]: before },
  });
  expect(devDependencies).toEqual({ [library]: after });
});

test('mcpwire keeps the source that it was installed from', async () => {
  const installed = { mcpwire: 'file:../mcpwire.tgz' };
  const { dependencies } = await manifestAfter({ dependencies: { [SDK]: '1' }, devDependencies: installed });
  expect(dependencies).toEqual(installed);
});

test('capabilities beside the name are removed, and those in the options stay', async () => {
  const options = '{ capabilities: { logging: {} } }';
  const info = '{\n  name: "a",\n  capabilities: {\n    tools: {},\n  },\n}';
  const after = await rewritten(SERVER.replace('info', `${info}, ${options}`));
  expect(after).toContain(`new McpServer({\n  name: "a",\n}, ${options});`);
});

test('a Node script with no extension is rewritten, and other such files are not', async () => {
  const script = `#!/usr/bin/env node\n${SERVER}server.tool('a', () => result);\n`;
  const { read, report } = await migrate({ 'bin/serve': script, Dockerfile: `RUN npm i ${SDK}\n`, README: SERVER });
  expect(read('bin/serve')).toMatch(/mcpwire\/server.*registerTool/s);
  expect(report.changes.map(({ file }) => file)).toEqual(['bin/serve']);
});

test('a class is followed through a destructuring assignment', async () => {
  const load = `let McpServer;\ntry { ({ McpServer } = require('${SDK}/server/mcp.js')); } catch {}\n`;
  const text = `${load}const s = new McpServer(info);\ns.tool('a', (extra) => extra.signal);\n`;
  expect(await rewritten(text, 'a.js')).toContain("s.registerTool('a', {}, (ctx) => ctx.mcpReq.signal);");
});

test('Server and Client lose their type arguments, and the imports that only those used', async () => {
  const imports = `import { Server } from '${SDK}/server/index.js';\nimport type { Request } from '${SDK}/types.js';\n`;
  const body = 'const a: Server<Request> = new Server<Request>(info);\nclass B<T> extends Server<Request> {}\n';
  expect(await rewritten(`${imports}${body}make<Info>(Server);\n`)).toBe(
    `import { Server } from 'mcpwire/server';\n${body.replaceAll('<Request>', '')}make<Info>(Server);\n`,
  );
});

test('the tags of results stay literal where no type says so', async () => {
  const body = `const server = new Server(info);
const tools = [{ name: 'a', inputSchema: { type: 'object'§, properties: { a: { type: 'string' } } } }];
class A { async run() { return { content: [{ type: 'text'§, text }] }; } }
const prompt = () => ({ messages: [{ role: 'user'§, content: { type: 'text'§, text } }] });
const typed: Tool = { inputSchema: { type: 'object' } };
const declared = (): Result => ({ content: [{ type: 'text', text }] });
server.setRequestHandler('tools/call', () => ({ content: [{ type: 'text', text }] }));
const answer = chat({ messages: [{ role: 'user' }] });
`;
  const before = `import { Server } from '${SDK}/server/index.js';\n${body.replaceAll('§', '')}`;
  expect(await rewritten(before)).toContain(body.replaceAll('§', ' as const'));
  expect(await rewritten(before.replace(/: (Tool|Result)/g, ''), 'a.js')).not.toContain('as const');
});
