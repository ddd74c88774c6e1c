import { expect, test } from 'vitest';
import { migrate, rewritten, SDK, SERVER } from './support.js';

async function manifestAfter(manifest: object) {
  return JSON.parse((await migrate({ 'package.json': JSON.stringify(manifest), 'a.ts': SERVER })).read('package.json'));
}

test.each([
  ['^3.22.4', '^3.24.0'],
  ['3.23.8', '^3.24.0'],
  ['~3.24.1', '~3.24.1'],
  ['^4.1.0', '^4.1.0'],
])('zod %s becomes %s, so that arguments keep their types', async (before, after) => {
  expect((await manifestAfter({ dependencies: { [SDK]: '1', zod: before } })).dependencies.zod).toBe(after);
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
