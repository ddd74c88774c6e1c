import { describe, expect, test, vi } from 'vitest';
import { startWorld } from '../client-auth/world.js';
import { eventually, folderWith, mcpwire, SHOP, start } from './support.js';

const LOGIN_PAGE = /http:\S+\/authorize\S+(?=\n)/;

async function setUp(metadata = {}) {
  const folder = folderWith({});
  // A browser that does not exist shows nothing, so only the test can visit the page.
  return {
    ...(await startWorld(metadata)),
    env: { XDG_CONFIG_HOME: folder, APPDATA: folder, BROWSER: `${folder}/none` },
  };
}

describe('a server that wants a login', () => {
  test('is refused with advice where there is no terminal', async () => {
    const { url, env, issuer } = await setUp();
    expect(await mcpwire(['list', url], { env })).toMatchObject({ code: 3, stderr: expect.stringContaining('--open') });
    expect(issuer.at('/authorize')).toEqual([]);
  });

  test('has its page shown at a terminal, and the login lasts', async () => {
    const { url, env } = await setUp();
    const run = start(['list', url], { env, terminal: true });
    const [page] = await run.sees(LOGIN_PAGE);
    await run.sees(/in your browser\? \[y\/N\]/);
    await fetch(page);
    expect(await run.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('guarded 1') });
    expect(await mcpwire(['list', url], { env })).toMatchObject({ code: 0, stderr: '' });
  });

  test('is reached through the gateway once the printed page has been visited', async () => {
    const { url, env } = await setUp();
    const gateway = start(['gateway', url, '--port', '0'], { env });
    const [address] = await gateway.sees(/http:\S+(?=\n)/);
    await fetch((await gateway.sees(LOGIN_PAGE))[0]);
    expect((await mcpwire(['list', address])).code).toBe(0);
    expect((await mcpwire(['list', url], { env })).stdout).toContain('guarded 1');
  });
});

test.each(['a flag', "a file's entry"])('a client ID metadata document is taken from %s', async (place) => {
  const { url, env, issuer } = await setUp({ client_id_metadata_document_supported: true });
  const clientMetadataUrl = 'https://app.example/client.json';
  const mcpServers = { guarded: { url, oauth: { clientMetadataUrl } } };
  const folder = folderWith({ 'mcp.json': JSON.stringify({ mcpServers }) });
  const target = place === 'a flag' ? [url, '--client-metadata-url', clientMetadataUrl] : [`${folder}/mcp.json`];
  const gateway = start(['gateway', ...target, '--port', '0'], { env });
  await fetch((await gateway.sees(LOGIN_PAGE))[0]);
  await eventually(() => expect(issuer.at('/token')).toMatchObject([{ form: { client_id: clientMetadataUrl } }]));
  expect(issuer.at('/register')).toEqual([]);
});

describe('an issuer with no registration, whose metadata does not mention PKCE', () => {
  const CLOSED = { registration_endpoint: undefined, code_challenge_methods_supported: undefined };
  const SECRET = `\${SECRET}`;

  function expectLogin({ at }) {
    const [{ form }] = at('/authorize');
    expect(form).toMatchObject({ client_id: 'app', scope: 'extra read', audience: 'a=b' });
    expect(form).not.toHaveProperty('resource');
    expect(at('/token')[0].headers.authorization).toBe(`Basic ${btoa('app:s3cret')}`);
  }

  test('gets advice that names flags, and a login with them', async () => {
    const { url, env, issuer } = await setUp(CLOSED);
    expect((await mcpwire(['list', url], { env })).stderr).toContain('pass --assume-pkce');
    expect((await mcpwire(['list', url, '--assume-pkce'], { env })).stderr).toContain('--client-id');
    const flags = `--client-id app --client-secret ${SECRET} --login-scope extra --login-param audience=a=b`.split(' ');
    const run = start(['list', url, '--open', '--assume-pkce', '--omit-resource', ...flags], {
      env: { ...env, SECRET: 's3cret' },
    });
    await fetch((await run.sees(LOGIN_PAGE))[0]);
    expect(await run.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('guarded 1') });
    expectLogin(issuer);
  });

  test("takes the login of a file's entry, beside servers whose names are not ASCII", async () => {
    const { url, env, issuer } = await setUp(CLOSED);
    const client = {
      clientId: 'app',
      clientSecret: SECRET,
      scopes: ['extra'],
      authorizationParams: { audience: 'a=b' },
    };
    const [, command, ...args] = SHOP;
    const shop = { command, args, shared: true };
    const guarded = { url, oauth: { ...client, assumePkce: true, omitResource: true } };
    const folder = folderWith({
      'mcp.json': JSON.stringify({ mcpServers: { guarded, 商店: shop, 天气: shop, café: shop } }),
    });
    const gateway = start(['gateway', `${folder}/mcp.json`, '--port', '0'], { env: { ...env, SECRET: 's3cret' } });
    const [address] = await gateway.sees(/http:\S+(?=\n)/);
    await fetch((await gateway.sees(LOGIN_PAGE))[0]);
    await vi.waitFor(async () => {
      const names = JSON.parse((await mcpwire(['list', '--json', address])).stdout).tools.map(({ name }) => name);
      const prefixes = new Set(names.map((name) => /^(_[\da-z]+|cafe)_[\w-]+$/.exec(name)?.[1]));
      expect([prefixes.size, prefixes.has('cafe'), prefixes.has(undefined)]).toEqual([3, true, false]);
    }, 30_000);
    expectLogin(issuer);
  });
});
