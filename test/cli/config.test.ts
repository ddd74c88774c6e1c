// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the files under test have variables in this form
import { writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readConfig } from '../../src/host/config/index.js';
import { seeded } from '../support/property.js';
import { folderWith } from './support.js';

const ENV = { TOKEN: 'secret', EMPTY: '', NESTED: '${TOKEN}' };

function read(text: string | Buffer) {
  return readConfig(join(folderWith({ 'mcp.json': text }), 'mcp.json'), ENV);
}

const entry = (server: object) => read(JSON.stringify({ mcpServers: { one: server } })).one;

test("reads a workspace's file of VS Code", () => {
  const folder = folderWith({
    '.env': '\ufeffexport KEY="a b"\r\nMODE=file # why\r\n',
    '.vscode/mcp.json': `\ufeff{
      // Asked for on first use
      "inputs": [{ "id": "pat", "type": "promptString" }],
      "servers": {
        "local": {
          "type": "stdio",
          "command": "node",
          "args": ["\${workspaceFolder}/server.js", "\${userHome}", 3.10,],
          "envFile": ".env",
          "env": { "MODE": "own", "PORT": 8080, "GONE": null },
        },
        "off": { "disabled": true, "url": "\${input:pat}" },
        /* remote */ "docs": { "type": "http", "url": "https://a.example/mcp", "headers": { "X-Key": "\${env:TOKEN}" } },
      },
    }`.replaceAll('\n', '\r\n'),
  });
  expect(readConfig(join(folder, '.vscode/mcp.json'), ENV)).toEqual({
    local: {
      command: 'node',
      args: [`${folder}/server.js`, homedir(), '3.10'],
      env: { KEY: 'a b', MODE: 'own', PORT: '8080' },
      cwd: folder,
    },
    docs: { type: 'http', url: 'https://a.example/mcp', headers: { 'X-Key': 'secret' } },
  });
});

test.each(['{"a": 1, "a": 2, "mcp": {"servers": %}}', '{"mcp.servers": %}', '{"mcpServers": %}'])(
  'finds %s',
  (file) => {
    expect(Object.keys(read(file.replace('%', '{"one": {"command": "node"}}')))).toEqual(['one']);
  },
);

test.each([
  [{ type: 'streamableHttp', url: 'https://a.example' }, { type: 'http' }],
  [{ type: 'streamable-http', url: 'https://a.example' }, { type: 'http' }],
  [
    { type: 'SSE', serverUrl: 'https://a.example' },
    { type: 'sse', url: 'https://a.example' },
  ],
  [{ command: 'npx -y "a b" ${userHome}' }, { command: 'npx', args: ['-y', 'a b', homedir()] }],
  [{ command: 'C:\\Program Files\\node.exe' }, { command: 'C:\\Program Files\\node.exe', args: [] }],
  [{ httpUrl: 'https://a.example' }, { url: 'https://a.example' }],
  [{ type: 'local', command: 'x' }, { command: 'x' }],
  [{ command: '~/bin/x' }, { command: `${homedir()}/bin/x` }],
  [
    { command: 'x', args: ['${NONE:-a:b}', '${EMPTY:-c}', '${env:NONE:-}', '${EMPTY}'] },
    { args: ['a:b', 'c', '', ''] },
  ],
  [
    { command: 'x', args: ['${NONE:-a${TOKEN}b}', '${TOKEN:-${NONE}}', '${NONE:-${EMPTY:-${NESTED}}}!'] },
    { args: ['asecretb', 'secret', '${TOKEN}!'] },
  ],
  [{ command: 'x', args: ['${NESTED}', '$TOKEN', '${PWD%/*}'] }, { args: ['${TOKEN}', '$TOKEN', '${PWD%/*}'] }],
  [
    { command: 'x', allow: [], disabledTools: ['rm'], prefix: '', shared: true, maxConnections: 3 },
    { allow: [], denyTools: ['rm'], prefix: '', shared: true, maxConnections: 3 },
  ],
])('%j', (server, expected) => {
  expect(entry(server)).toMatchObject(expected);
});

test('leaves out the entry that starts this very gateway', () => {
  const file = join(folderWith({}), 'mcp.json');
  const gateway = { command: 'npx', args: ['mcpwire', 'gateway', file] };
  writeFileSync(file, JSON.stringify({ mcpServers: { gateway, one: { command: 'node' } } }));
  expect(Object.keys(readConfig(file))).toEqual(['one']);
});

test.each([
  ['"b": {"command": "x" "args": []}', 'comma expected'],
  ['"b": {"command": "C:\\Users\\me"}', 'write each \\ of a path as \\\\'],
  ['"b": {“command”: "x"}', 'straight double quotes'],
  ['"a": {"command": "y"}', '"a" is already on line 2'],
  ['"b": {"args": []}', '"b" needs either a "command" or a "url"'],
  ['"b": {"type": "http", "command": "x"}', '"b" needs a "url"'],
  ['"b": {"type": "grpc"}', '"type" must be "stdio"'],
  ['"b": {"command": "x", "args": "-y"}', '"args" must be a list'],
  ['"b": {"command": "x", "args": [{}]}', 'Each item of "args" must be text'],
  ['"b": {"command": "x", "disabled": "true"}', 'true or false'],
  ['"b": {"command": "${env:NONE}"}', 'variable NONE is not set'],
  ['"b": {"command": "${input:api-key}"}', 'Only VS Code can fill in ${input:api-key}'],
  ['"b": {"command": "x", "envFile": "none.env"}', 'none.env: no such file'],
  ['"b": {"command": "x", "maxConnections": 0}', 'a whole number above 0'],
  ['"b": {"command": "x", "blockedTools": ["rm"]}', 'The filter "blockedTools" cannot be applied'],
  ['"b": {"command": "x", "tools": {"rm": {"enabled": false}}}', '"tools" must be a list'],
  ['"b": {"command": "x", "excludeTools": "rm"}', '"excludeTools" must be a list'],
  ['"b": {"command": "x", "disabledTools": ["rm_?"]}', 'The pattern "rm_?" cannot be applied'],
  ['"b": {"command": "x", "tools": ["a*"], "includeTools": ["ab"]}', 'cannot be combined'],
  ['"b": {"url": "http://a.example", "oauth": {"clientSecret": "s"}}', 'needs its client id'],
  ['"b": {"url": "http://a.example", "oauth": {"redirectUri": "app://cb"}}', 'must be on this machine'],
  ['"b": {"url": "localhost:3000"}', 'starts with http://'],
  ['"b": {"url": "http://a.example", "headers": {"A": "1\\n2"}}', 'on one line'],
])('names the file, line and cause of %s', (line, cause) => {
  const attempt = () => read(`{"mcpServers": {\n"a": {"command": "x"},\n${line}\n}}`);
  expect(attempt).toThrow('mcp.json:3: ');
  expect(attempt).toThrow(cause);
});

test('names the cause for an empty file and for UTF-16', () => {
  expect(() => read('')).toThrow('No server is listed');
  expect(() => read(Buffer.from('\ufeff{}', 'utf16le'))).toThrow('Save it again as UTF-8');
});

const text = fc.string({ unit: 'grapheme' }).filter((each) => !each.includes('${'));
const server = fc.record({ command: fc.constant('node'), args: fc.array(text), env: fc.dictionary(text, text) });
const servers = fc.dictionary(text, server, { minKeys: 1, maxKeys: 3 });

test('however a file is laid out, it gives the servers that were written', () => {
  const file = join(folderWith({}), 'mcp.json');
  const lineEnd = fc.constantFrom('\n', '\r\n', ' // "note", \n', '\n/* } */');
  const property = fc.property(servers, lineEnd, fc.boolean(), (servers, lineEnd, isUntidy) => {
    const json = JSON.stringify({ servers }, undefined, '\t');
    const untidy = `\ufeff${json.replace(/\n(?=\t*[\]}])/g, ',\n')}`;
    writeFileSync(file, (isUntidy ? untidy : json).replaceAll('\n', lineEnd));
    expect(JSON.parse(JSON.stringify(readConfig(file, ENV)))).toEqual(JSON.parse(JSON.stringify(servers)));
  });
  fc.assert(property, seeded(100));
});

test('any entry, whole or cut short, is read or refused with its place', () => {
  const file = join(folderWith({}), 'mcp.json');
  const key = fc.constantFrom('command', 'args', 'env', 'url', 'type', 'headers', 'cwd', 'disabled', 'allow', 'prefix');
  const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom('node', 'http', 'https://a.example'));
  const property = fc.property(fc.dictionary(key, value, { maxKeys: 4 }), fc.option(fc.nat(80)), (one, length) => {
    writeFileSync(file, JSON.stringify({ servers: { one } }, undefined, 1).slice(0, length ?? undefined));
    try {
      readConfig(file, ENV);
    } catch (error) {
      expect((error as Error).message).toMatch(/mcp\.json:\d+: /);
    }
  });
  fc.assert(property, seeded(500));
});

const readAs = (name: string, text: string) => readConfig(join(folderWith({ [name]: text }), name), ENV);

test("reads Codex's file", () => {
  const text = String.raw`model = "any" # other settings are ignored
    [projects."/home/me"]
    trust_level = "trusted"
    [mcp_servers.local]
    command = 'C:\Tools\node.exe'
    args = ["-c", "echo %{NONE}",]
    env_vars = ["TOKEN", "NONE", { name = "EMPTY", source = "local" }]
    enabled_tools = ["read", "write"]
    disabled_tools = ["write"]
    startup_timeout_sec = 1.5
    env.KEY = "$TOKEN"
    [mcp_servers.local.tools.read]
    approval_mode = "approve"
    [mcp_servers."文档"]
    url = "https://a.example/mcp"
    bearer_token_env_var = "TOKEN"
    http_headers = { X-Region = "eu", authorization = "old" }
    env_http_headers = { X-Key = "TOKEN", X-None = "NONE" }
    scopes = ["a", "b"]
    oauth_resource = "api://docs"
    oauth = { client_id = "app" }
    [mcp_servers.off]
    enabled = false`;
  const { local, ...others } = readAs('config.toml', `\ufeff${text.replace('%', '$').replaceAll('\n', '\r\n')}`);
  expect(local).toEqual({
    command: 'C:\\Tools\\node.exe',
    args: ['-c', 'echo ${NONE}'],
    env: { TOKEN: 'secret', EMPTY: '', KEY: '$TOKEN' },
    allowTools: ['read', 'write'],
    denyTools: ['write'],
  });
  const params = { resource: 'api://docs' };
  expect(others).toEqual({
    文档: {
      url: 'https://a.example/mcp',
      headers: { 'X-Region': 'eu', 'X-Key': 'secret', Authorization: 'Bearer secret' },
      login: {
        clientId: 'app',
        scope: 'a b',
        authorizationParams: params,
        tokenParams: params,
        nonConforming: { omitResource: true },
      },
    },
  });
});

test.each([
  ['command = "C:\\Users"', /config\.toml:2: This is not valid TOML: .*single quotes/],
  ['command = "x"\ncommand = "y"', /config\.toml:3: This is not valid TOML/],
  ['command = "x"\nargs = "-y"', /config\.toml: mcp_servers\.a\.args: "args" must be a list/],
  ['url = "https://a.example"\nbearer_token_env_var = "NONE"', /a\.bearer_token_env_var: .* a variable that is set/],
  ['enabled = false', /No server is listed and enabled under \[mcp_servers]/],
])('names the place and the cause of the TOML %j', (lines, message) => {
  expect(() => readAs('config.toml', `[mcp_servers.a]\n${lines}`)).toThrow(message);
});

test("an entry's values may use the variables that it defines", () => {
  const env = { AUTH: 'Bearer ${KEY}', KEY: 'own', TOKEN: '${TOKEN}:more' };
  expect(
    entry({ command: 'x', args: ['Authorization:${AUTH}', '${TOKEN}', '${env:TOKEN}', '${env:KEY}'], env }),
  ).toMatchObject({
    args: ['Authorization:Bearer own', 'secret:more', 'secret', 'own'],
    env: { AUTH: 'Bearer own', TOKEN: 'secret:more' },
  });
  expect(entry({ url: 'https://a.example', headers: { A: '${AUTH}' }, env })).toMatchObject({
    headers: { A: 'Bearer own' },
  });
  const servers = { a: { command: 'x', env }, b: { command: '${KEY}' } };
  expect(() => read(JSON.stringify({ servers }))).toThrow('KEY is not set');
});

test("a value that is one of Gemini CLI's variables is filled in wherever the file is", () => {
  const headers = { A: 'Bearer $TOKEN', B: '$TOKEN', C: 'pa$TOKEN', D: '$NONE' };
  const server = { httpUrl: 'https://a.example', headers };
  expect(entry(server)).toMatchObject({ headers: { ...headers, A: 'Bearer secret', B: 'secret' } });
  expect(() => readAs('.gemini/settings.json', JSON.stringify({ mcpServers: { server } }))).toThrow('NONE is not set');
  expect(entry({ ...server, headers: { A: 'Bearer\u00a0$TOKEN' } })).toMatchObject({ headers: { A: 'Bearer secret' } });
});

test.each([
  [
    {
      oauth: {
        enabled: true,
        clientId: 'a',
        clientSecret: '$TOKEN',
        scopes: ['x', 'y'],
        redirectUri: 'http://localhost:7777/cb',
      },
    },
    { clientId: 'a', clientSecret: 'secret', scope: 'x y', redirectUrl: 'http://localhost:7777/cb' },
  ],
  [
    { oauth: { clientId: 'a', callbackPort: 8080, scopes: 'x y' } },
    { scope: 'x y', redirectUrl: 'http://localhost:8080/callback' },
  ],
  [
    { auth: { CLIENT_ID: 'a', CLIENT_SECRET: '${env:TOKEN}' } },
    { clientId: 'a', clientSecret: 'secret', redirectUrl: 'http://localhost:8787/callback' },
  ],
  [
    { oauth: { clientMetadataUrl: 'https://a.example/c.json', assumePkce: true } },
    { clientMetadataUrl: 'https://a.example/c.json', nonConforming: { assumePkce: true } },
  ],
])('reads the login %j', (settings, login) => {
  expect(entry({ url: 'https://a.example', ...settings })).toMatchObject({ login });
});

test.each([
  ['mcp.json', { A: '${B}/a', B: '${C}/b', C: '${TOKEN}' }, { A: 'secret/b/a', B: 'secret/b', C: 'secret' }],
  ['mcp.json', { A: '$B', B: '${env:C}', C: '${NESTED}' }, { A: '${TOKEN}', B: '${TOKEN}', C: '${TOKEN}' }],
  ['mcp.json', { A: '${TOKEN}', TOKEN: '${TOKEN}!', B: '${C:-no}', C: '${A}' }, { A: 'secret!', B: 'secret!' }],
  ['mcp.json', { TOKEN: '${env:EMPTY}', EMPTY: '${env:TOKEN}' }, { TOKEN: '', EMPTY: 'secret' }],
  ['.gemini/settings.json', { A: '$B/a', B: '$TOKEN', C: '$C/c' }, { A: 'secret/a', C: '$C/c' }],
])('in %s, expands the variables %j in any order', (file, env, expected) => {
  const settings = Object.entries(env);
  fc.assert(
    fc.property(fc.shuffledSubarray(settings, { minLength: settings.length }), (shuffled) => {
      const text = JSON.stringify({ mcpServers: { one: { command: 'node', env: Object.fromEntries(shuffled) } } });
      expect(readAs(file, text).one).toMatchObject({ env: expected });
    }),
    seeded(20),
  );
});

test.each([
  [{ ALIAS: '${TOKEN}', TOKEN: '${ALIAS}' }, 'secret'],
  [{ ALIAS: '${TOKEN:-}', TOKEN: '${ALIAS:-}' }, 'secret'],
  [{ ALIAS: '${env:OTHER:-none}', OTHER: '${env:ALIAS}' }, 'none'],
])('takes a variable of the cycle %j from the environment, or its default', (env, ALIAS) => {
  expect(entry({ command: 'node', env })).toMatchObject({ env: { ALIAS } });
});

test('names the variables that refer to each other', () => {
  expect(() => entry({ command: 'node', env: { A: '${B}', B: '${C}', C: '${B}' } })).toThrow(
    ': B and C refer to each other',
  );
});

test('reads TOML with 64-bit integers, and keeps their digits', () => {
  const big = '9223372036854775807';
  const text = `limit = ${big}\n[mcp_servers.a]\ncommand = "x"\ntool_timeout_sec = ${big}\nenv = { ID = -${big} }`;
  expect(readAs('config.toml', text).a).toMatchObject({ command: 'x', env: { ID: `-${big}` } });
});
