import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readHttpOptions } from '../../src/cli/serving.js';
import { readSignIn } from '../../src/cli/sign-in.js';

const GOOD = {
  resource: 'https://mcp.test/mcp',
  secret: `\${SECRET}`,
  provider: 'github',
  clientId: 'a',
  clientSecret: 'b',
  allow: 'everyone',
};

function read(changes: object, name = 'gateway.json', text = JSON.stringify({ signIn: { ...GOOD, ...changes } })) {
  const folder = mkdtempSync(join(tmpdir(), 'mcpwire-sign-in-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), text);
  return readSignIn(join(folder, name), { SECRET: 's'.repeat(32) });
}

test.each([
  [{ allow: undefined }, 'needs "allow"'],
  [{ allow: {} }, '"everyone", or an object'],
  [{ allow: { users: ['a'] } }, '"users" is not known'],
  [{ allow: { organizations: ['acme'] } }, '"organizations" is not known here. The keys are subjects, usernames'],
  [{ provider: 'entra', tenant: 'common', allow: { usernames: ['a'] } }, 'The keys are subjects, organizations'],
  [{ provider: 'gitlab' }, '"github", "google"'],
  [{ provider: 'entra' }, 'needs a tenant'],
  [{ scopes: 'offline_access' }, 'a list|an array'],
  [{ secret: 'short' }, 'at least 32'],
  [{ clientSecret: undefined }, 'clientSecret'],
])('a signIn block with %j is refused', async (changes, cause) => {
  await expect(read(changes)).rejects.toThrow(new RegExp(`gateway.json:1: .*(${cause})`));
});

test('a login needs a port, lets the gateway listen on any address, and excludes the flags for tokens', async () => {
  const login = await read({});
  expect(readHttpOptions({ port: '0', host: '0.0.0.0' }, login)?.auth).toBe(login?.auth);
  expect(() => readHttpOptions({}, login)).toThrow('needs --port');
  expect(() => readHttpOptions({ port: '0', public: true }, login)).toThrow('--public');
});

test('a block that would be passed over is refused', async () => {
  await expect(read({}, 'gateway.json', '{ "signin": {} }')).rejects.toThrow('Write "signin" as "signIn"');
  await expect(read({}, 'config.toml', '[signIn]\nprovider = "github"')).rejects.toThrow('only from a JSON file');
});
