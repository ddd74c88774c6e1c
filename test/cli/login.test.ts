import { describe, expect, test } from 'vitest';
import { startWorld } from '../client-auth/world.js';
import { folderWith, mcpwire, start } from './support.js';

const LOGIN_PAGE = /http:\S+\/authorize\S+(?=\n)/;

async function setUp() {
  const folder = folderWith({});
  // A browser that does not exist shows nothing, so only the test can visit the page.
  return { ...(await startWorld()), env: { XDG_CONFIG_HOME: folder, APPDATA: folder, BROWSER: `${folder}/none` } };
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
