import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as v1 from '@modelcontextprotocol/sdk/types.js';
import { expect, test } from 'vitest';
import { exportsOf } from '../../scripts/declarations.js';
import { LEFT_OUT, METHODS, officialModule, targetOf } from '../../src/cli/migrate/names.js';

const { paths } = JSON.parse(readFileSync('tsconfig.json', 'utf8')).compilerOptions;
const SCOPE = 'node_modules/@modelcontextprotocol';
const namesIn = (file: string): string[] => [...exportsOf(file).keys()];

function v1Modules(): [string, string][] {
  const files = readdirSync(`${SCOPE}/sdk/dist/esm`, { recursive: true, encoding: 'utf8' });
  return files
    .filter((file) => file.endsWith('.d.ts') && !/^(examples(?!.*inMemoryEventStore)|spec)/.test(file))
    .map((file) => [`sdk/${file.replaceAll('\\', '/')}`, join(SCOPE, 'sdk/dist/esm', file)]);
}

function v2Modules(): [string, string][] {
  return ['server', 'client', 'core', 'node', 'express', 'hono', 'fastify', 'server-legacy'].flatMap((name) => {
    const { exports } = JSON.parse(readFileSync(join(SCOPE, name, 'package.json'), 'utf8'));
    return Object.entries(exports).flatMap(([path, targets]): [string, string][] => {
      const types = /"([^"]+\.d\.mts)"/.exec(JSON.stringify(targets))?.[1];
      return types ? [[name + path.slice(1), join(SCOPE, name, types)]] : [];
    });
  });
}

test.each([
  ['v1', v1Modules],
  ['v2', v2Modules],
])('each name of %s that is mapped is one that mcpwire exports', (_, modules) => {
  const mapped = modules().flatMap(([path, file]) => {
    const module = officialModule(`@modelcontextprotocol/${path}`) ?? '';
    return namesIn(file).flatMap((name) => [targetOf(module, name, 'server'), targetOf(module, name, 'client')]);
  });
  const targets = mapped.filter((target) => 'entry' in target);
  const missing = targets.filter(({ entry, name }) => !namesIn(paths[entry][0]).includes(name));
  expect(targets.length).toBeGreaterThan(700);
  expect([...new Set(missing.map(({ entry, name }) => `${entry} ${name}`))]).toEqual([]);
});

test.each(['server', 'client'])('the names that rewrites bring in are in mcpwire/%s', (side) => {
  const context = side === 'server' ? 'ServerContext' : 'ClientContext';
  const names = ['SdkError', 'SdkErrorCode', 'OAuthError', 'OAuthErrorCode', context];
  expect(namesIn(paths[`mcpwire/${side}`][0])).toEqual(expect.arrayContaining(names));
});

test('no name that is reported as left out is exported', () => {
  const exported = ['core', 'server', 'client', 'node'].flatMap((entry) => namesIn(paths[`mcpwire/${entry}`][0]));
  expect(LEFT_OUT.filter((name) => exported.includes(name))).toEqual([]);
});

test('each OAuth error class of v1 has the code that its name gives', async () => {
  const { OAUTH_ERRORS } = await import('@modelcontextprotocol/sdk/server/auth/errors.js');
  const { OAuthErrorCode } = await import('mcpwire/server');
  for (const [code, { name }] of Object.entries(OAUTH_ERRORS)) {
    expect(OAuthErrorCode).toHaveProperty(name === 'ServerError' ? name : name.replace(/Error$/, ''), code);
  }
});

test('each message schema of v1, tasks apart, has its method', () => {
  const methods = Object.entries<{ shape?: { method?: { value?: string } } }>(v1 as never)
    .map(([name, schema]) => [name, schema.shape?.method?.value])
    .filter(([, method]) => method && !method.includes('tasks'));
  expect(METHODS).toEqual(Object.fromEntries(methods));
});
