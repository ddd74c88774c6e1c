import { statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Client, StreamableHTTPClientTransport } from 'mcpwire/client';
import { interactiveLogin } from 'mcpwire/node';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { SECRET } from '../../sign-in/notes-server.js';
import { hostFor } from '../../sign-in/set-up.js';
import { APP, subjectOf } from '../../sign-in/stand-in.js';
import { INFO } from '../../support/wire.js';
import { launchChromium } from '../browser/user.js';
import { startRedis } from '../redis/processes.js';
import { install } from '../runtimes/install.js';
import { deploy, deployNotes, temporaryFolder } from './deployment.js';
import { connectHost, newPage, SDKS } from './hosts.js';

let browser: Browser;
let redis: Awaited<ReturnType<typeof startRedis>>;
beforeAll(async () => {
  [browser, redis] = await Promise.all([launchChromium(), startRedis(), install('node')]);
});
afterAll(() => Promise.all([browser?.close(), redis?.remove()]));

test.each([
  ['github', 'SQLite'],
  ['github', 'Redis'],
  ['google', 'SQLite'],
  ['entra', 'Redis'],
  ['oidc', 'Redis'],
] as const)('with %s on %s, every client signs in, calls, refreshes and is revoked', async (kind, storage) => {
  const isFleet = storage === 'Redis';
  const settings = isFleet ? { redis: redis.url } : { file: join(temporaryFolder(), 'mcp.db') };
  const { url, origin, provider, restart } = await deployNotes(kind, isFleet ? 2 : 1, settings);
  const raw = hostFor(origin, provider.origin);
  const hosts = [];
  for (const sdk of Object.values(SDKS)) hosts.push({ sdk, ...(await connectHost(sdk, browser, url, 'alice')) });
  if (!isFleet) await restart();

  for (const { sdk, kept, call } of hosts) {
    expect(JSON.parse(await call('whoami'))).toMatchObject({ subject: subjectOf(kind, 'alice'), scopes: ['write'] });
    expect(provider.ownerOf(await call('token'))).toBe('alice');

    // The server answers a spoiled token as it does an expired one, with no need to wait.
    const { refresh_token } = kept.tokens;
    kept.tokens = { ...kept.tokens, access_token: 'spoiled' };
    expect(await Promise.all([call('erase'), call('erase')])).toEqual(['erased', 'erased']);
    expect(kept.tokens.refresh_token).not.toBe(refresh_token);

    const { access_token, refresh_token: token } = kept.tokens;
    expect((await raw.post('/oauth/revoke', { client_id: kept.client.client_id, token })).status).toBe(200);
    await vi.waitFor(async () => {
      for (const _ of [1, 2]) expect((await raw.call(access_token)).status).toBe(401);
    });
    await expect(call('whoami')).rejects.toThrow(sdk.UnauthorizedError);
  }
});

test('interactiveLogin signs in, refreshes an expired token, and steps up', async () => {
  const { url, provider } = await deployNotes('github', 2, { redis: redis.url, accessTokenSeconds: 3 });
  const page = await newPage(browser);
  async function openBrowser(address: URL): Promise<void> {
    await page.goto(address.href);
    await page.getByRole('button', { name: 'Allow' }).click();
    await page.fill('[name=name]', 'bob');
    await page.getByRole('button', { name: 'Sign in' }).click();
  }
  const authProvider = interactiveLogin({ tokenFile: join(temporaryFolder(), 'tokens.json'), openBrowser });
  const client = new Client(INFO);
  onTestFinished(() => client.close());
  await client.connect(new StreamableHTTPClientTransport(url, { authProvider }));
  await new Promise((resolve) => setTimeout(resolve, 3000));
  expect([(await client.callTool({ name: 'erase' })).content, provider.state.visits]).toEqual([
    [{ type: 'text', text: 'erased' }],
    1,
  ]);
  expect([(await client.callTool({ name: 'admin' })).content, provider.state.visits]).toEqual([
    [{ type: 'text', text: 'done' }],
    2,
  ]);
});

test('the pages fit a phone in light and dark, and a callback works only in its own browser', async () => {
  const { origin, provider } = await deployNotes('github', 1, { redis: redis.url });
  const raw = hostFor(origin, provider.origin);
  const { client_id } = await raw.register();
  const redirect_uri = `https://${'a-long-name.'.repeat(5)}host.test/${'path/'.repeat(200)}`;
  const long = await raw.register({ client_name: `<i>Host</i> ${'W'.repeat(100)}`, redirect_uris: [redirect_uri] });
  for (const colorScheme of ['light', 'dark']) {
    const open = () => newPage(browser, { colorScheme, viewport: { width: 360, height: 700 } });
    const [page, other] = [await open(), await open()];
    async function inspect(shown: typeof page, name: string, heading: string): Promise<void> {
      expect(await shown.getByRole('heading').textContent()).toContain(heading);
      const look = await shown.evaluate(() => [
        document.documentElement.scrollWidth,
        getComputedStyle(document.body).backgroundColor,
      ]);
      expect(look).toEqual([360, colorScheme === 'dark' ? 'rgb(21, 24, 28)' : 'rgb(255, 255, 255)']);
      await shown.screenshot({ path: `.cache/screenshots/${name}-${colorScheme}.png`, fullPage: true });
    }
    await page.goto(raw.authorizeUrl(long.client_id, { redirect_uri, code_challenge: '' }));
    await inspect(page, 'error-request', 'sign-in failed');
    await page.goto(raw.authorizeUrl(long.client_id, { redirect_uri, scope: 'write' }));
    await inspect(page, 'consent-long', '<i>Host</i>');
    expect((await page.getByRole('button', { name: 'Allow' }).boundingBox())?.y).toBeLessThan(800);
    await page.goto(raw.authorizeUrl(client_id, { scope: 'write' }));
    await inspect(page, 'consent', 'Host');
    await page.getByRole('button', { name: 'Allow' }).click();
    await page.waitForURL(({ origin }) => origin === provider.origin);
    await other.goto(page.url());
    await other.fill('[name=name]', 'alice');
    await other.getByRole('button', { name: 'Sign in' }).click();
    await inspect(other, 'error', 'sign-in failed');
  }
});

test.each(['SQLite', 'Redis'])(
  'on %s, the gateway gives a stdio server a login, and each user a process',
  async (storage) => {
    const file = join(temporaryFolder(), 'gateway.json');
    const { url, origin, provider, restart, output } = await deploy(
      'github',
      1,
      ({ resource, providerOrigin: baseUrl }) => {
        const allow = { usernames: ['Alice'], subjects: [102] };
        const signIn = {
          resource,
          secret: SECRET,
          provider: 'github',
          baseUrl,
          ...APP,
          scopes: ['read:user'],
          allow,
          storage: storage === 'Redis' ? redis.url : 'logins.db',
        };
        const mcpServers = {
          child: {
            command: process.execPath,
            args: ['--import', 'tsx', resolve('test/suites/sign-in/child.ts')],
            prefix: '',
          },
        };
        writeFileSync(file, JSON.stringify({ signIn, mcpServers }));
        return ['src/cli/main.ts', 'gateway', file, '--port', '0'];
      },
    );
    expect(output()).toContain(`${origin}/oauth/callback`);
    expect(output()).toContain(`sign in only at ${url}`);
    if (storage === 'SQLite') expect(statSync(join(file, '../logins.db')).mode & 0o777).toBe(0o600);
    const alice = await connectHost(SDKS['official v1'], browser, url, 'alice');
    const bob = await connectHost(SDKS['official v2'], browser, url, 'bob');
    const pids = [await alice.call('pid'), await bob.call('pid'), await alice.call('pid')];
    expect([pids[0] === pids[1], pids[0] === pids[2]]).toEqual([false, true]);
    const raw = hostFor(origin, provider.origin);
    expect((await raw.newBrowser().go(raw.authorizeUrl((await raw.register()).client_id))).text).toContain('read:user');
    expect((await raw.authorize((await raw.register()).client_id, {}, 'mallory')).error).toBe('access_denied');
    await restart('SIGTERM');
    // The login outlasts the restart. Bob's process does not, and he is told once.
    expect((await raw.call(bob.kept.tokens.access_token, 'pid')).text).toMatch(/state that it kept for you is lost/);
    expect((await raw.call(bob.kept.tokens.access_token, 'pid')).text).toMatch(/^\d+$/);
  },
);
