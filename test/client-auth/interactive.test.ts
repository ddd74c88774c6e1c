import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { lstat, readdir, readFile, stat, symlink, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { decodeProtectedHeader } from 'jose';
import { AuthorizationServerMismatchError, auth, IssuerMismatchError } from 'mcpwire/client';
import { interactiveLogin } from 'mcpwire/node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { call, json, redirect, startIssuer, startWorld, tokenFilePath } from './world.js';

const posix = process.platform !== 'win32';

async function setUp() {
  const tokenFile = await tokenFilePath();
  const login = (options = {}) => interactiveLogin({ tokenFile, openBrowser: (url) => fetch(url), ...options });
  return Object.assign(await startWorld(), { tokenFile, login });
}

async function callInChild(url, tokenFile, env = {}) {
  const args = ['--import', 'tsx', 'test/client-auth/caller.ts', url, tokenFile];
  return promisify(execFile)(process.execPath, args, { env: { ...process.env, ...env } });
}

describe('the browser login', () => {
  test('happens once for ten calls, and not again for the next run', async () => {
    const { url, issuer, login } = await setUp();
    const provider = login();
    expect(await Promise.all(Array.from({ length: 10 }, () => call(url, provider)))).toEqual(Array(10).fill(200));
    expect(await call(url, login())).toBe(200);
    expect(issuer.at('/authorize')).toHaveLength(1);
    await expect(fetch(issuer.at('/authorize')[0].form.redirect_uri)).rejects.toThrow();
  });

  test('steps up to the union of scopes, also for two calls that need different ones', async () => {
    const { url, issuer, login } = await setUp();
    await call(url, login());
    const provider = login();
    expect(await Promise.all([call(url, provider, 'write'), call(url, provider, 'admin')])).toEqual([200, 200]);
    expect(issuer.at('/authorize').at(-1).form.scope.split(' ').sort()).toEqual(['admin', 'read', 'write']);
  });

  test('a step-up that the user declines loses nothing, and shows the reason', async () => {
    const { url, issuer, login } = await setUp();
    await call(url, login());
    issuer.routes['/authorize'] = ({ form }) =>
      redirect(`${form.redirect_uri}?error=access_denied&state=${form.state}&iss=${issuer.origin}`);
    await expect(call(url, login(), 'write')).rejects.toMatchObject({ code: 'access_denied' });
    issuer.accessTokens.clear();
    expect(await call(url, login())).toBe(200);
  });

  test("an impostor's error is not passed on", async () => {
    const { url, issuer, login } = await setUp();
    issuer.routes['/authorize'] = ({ form }) =>
      redirect(`${form.redirect_uri}?error=x&error_description=Call+us&state=${form.state}&iss=https://other.example`);
    const error = await call(url, login()).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(IssuerMismatchError);
    expect(error.message).not.toContain('Call us');
  });

  test('a callback without the state does not end it', async () => {
    const { url, login } = await setUp();
    const statuses = [];
    const openBrowser = async (page) => {
      statuses.push((await fetch(`${page.searchParams.get('redirect_uri')}?code=forged&state=wrong`)).status);
      await fetch(page);
    };
    expect(await call(url, login({ openBrowser }))).toBe(200);
    expect(statuses).toEqual([400]);
  });

  test('ends on a timeout, an abort or a browser that cannot be opened', async () => {
    const { url: serverUrl, login } = await setUp();
    await expect(auth(login({ openBrowser() {}, timeoutMs: 20 }), { serverUrl })).rejects.toThrow(/not finished/);
    const controller = new AbortController();
    const aborting = login({ openBrowser: () => controller.abort(new Error('Closed')) });
    await expect(auth(aborting, { serverUrl, signal: controller.signal })).rejects.toThrow('Closed');
    const broken = login({ openBrowser: () => Promise.reject(new Error('No display')) });
    await expect(auth(broken, { serverUrl })).rejects.toThrow('No display');
  });

  test('keeps its registration while the port is free, and registers again when it is taken', async () => {
    const { url: serverUrl, issuer, login } = await setUp();
    const logIn = () => auth(login(), { serverUrl, forceReauthorization: true });
    await logIn();
    await logIn();
    expect(issuer.at('/register')).toHaveLength(1);
    const squatter = createServer().listen(new URL(issuer.at('/authorize')[0].form.redirect_uri).port, '127.0.0.1');
    onTestFinished(() => void squatter.close());
    await once(squatter, 'listening');
    expect(await logIn()).toBe('AUTHORIZED');
    expect(issuer.at('/register')).toHaveLength(2);
  });

  test("a client of your own stays with the first login's issuer", async () => {
    const world = await setUp();
    const own = { clientId: 'mine', clientSecret: 'secret' };
    expect(await call(world.url, world.login(own))).toBe(200);
    expect(await readFile(world.tokenFile, 'utf8')).not.toContain('secret');
    world.issuer = await startIssuer();
    await expect(call(world.url, world.login(own))).rejects.toThrow(AuthorizationServerMismatchError);
  });

  test.runIf(posix)('the browser gets the URL as one argument, with no shell between', async () => {
    const { url, issuer, tokenFile } = await setUp();
    issuer.metadata.authorization_endpoint += '?a=$(false);`false`';
    const BROWSER = `${tokenFile}.browser.cjs`;
    await writeFile(BROWSER, `#!${process.execPath}\nfetch(process.argv[2]);`, { mode: 0o700 });
    const { stdout, stderr } = await callInChild(url, tokenFile, { BROWSER });
    expect(stdout).toBe('200\n');
    expect(stderr).toContain(`${issuer.origin}/authorize?`);
    expect(issuer.at('/authorize')[0].form.a).toBe('$(false);`false`');
  });
});

describe('the token file', () => {
  test('has a version, is private, keeps servers apart, and forgets one on logout', async () => {
    const { url, tokenFile, login } = await setUp();
    const other = await startWorld();
    const provider = login();
    await Promise.all([call(url, provider), call(other.url, provider)]);
    expect(other.server.at('/mcp')[0].headers.authorization).toBeUndefined();
    expect([await provider.logout(url), await provider.logout(url)]).toEqual([true, false]);

    const { version, logins } = JSON.parse(await readFile(tokenFile, 'utf8'));
    expect([version, logins]).toMatchObject([1, [{ resource: other.url, issuer: other.issuer.origin }]]);
    expect(await readdir(dirname(tokenFile))).toEqual(['tokens.json']);
    if (posix) expect((await stat(tokenFile)).mode & 0o777).toBe(0o600);
  });

  test('two processes that find the token expired make one refresh', async () => {
    const { url, issuer, server, tokenFile, login } = await setUp();
    await call(url, login());
    issuer.accessTokens.clear();
    const [before, token] = [server.at('/mcp').length, issuer.routes['/token']];
    issuer.routes['/token'] = async (request) => {
      while (server.at('/mcp').length < before + 2) await sleep(10);
      await sleep(300);
      return token(request);
    };
    const results = await Promise.all([callInChild(url, tokenFile), callInChild(url, tokenFile)]);
    expect(results.map(({ stdout }) => stdout)).toEqual(['200\n', '200\n']);
    expect(issuer.grants('refresh_token')).toHaveLength(1);
  });

  test("another process's tokens are refreshed if they have expired too", async () => {
    const { url, issuer, login } = await setUp();
    const idle = login();
    await call(url, idle);
    issuer.accessTokens.clear();
    await call(url, login());
    issuer.accessTokens.clear();
    expect(await call(url, idle)).toBe(200);
    expect(issuer.at('/authorize')).toHaveLength(1);
  });

  test.each([
    ['{"version":1,"logins":[{"tok', /damaged: it is not JSON/],
    ['{"version":1,"logins":[{"resource":7}]}', /damaged: logins\.0\.resource/],
    ['{"version":2}', /version 2, of a newer mcpwire/],
  ])('holding %s gives a clear error and is left alone', async (contents, error) => {
    const { url, tokenFile, login } = await setUp();
    await writeFile(tokenFile, contents);
    await expect(call(url, login())).rejects.toThrow(error);
    await expect(login().logout(url)).rejects.toThrow(tokenFile);
    expect(await readFile(tokenFile, 'utf8')).toBe(contents);
  });

  test.runIf(posix)('may be empty, a link, or saved again by an editor', async () => {
    const { url, issuer, tokenFile, login } = await setUp();
    await writeFile(`${tokenFile}.real`, '');
    await symlink(`${tokenFile}.real`, tokenFile);
    await call(url, login());
    expect((await lstat(tokenFile)).isSymbolicLink()).toBe(true);
    await writeFile(tokenFile, `\uFEFF${(await readFile(tokenFile, 'utf8')).replaceAll('\n', '\r\n')}`);
    expect(await call(url, login())).toBe(200);
    expect(issuer.at('/authorize')).toHaveLength(1);
  });

  test('keeps the DPoP key that its tokens are bound to', async () => {
    const { url, issuer, server, login } = await setUp();
    expect([await call(url, login({ dpop: true })), await call(url, login({ dpop: true }))]).toEqual([200, 200]);
    const keyOf = ({ headers }) => decodeProtectedHeader(headers.dpop).jwk;
    expect(keyOf(server.requests.at(-1))).toEqual(keyOf(issuer.at('/token')[0]));
    expect(keyOf(server.requests.at(-1))).not.toHaveProperty('d');
  });

  test('drops a registration that the issuer has forgotten', async () => {
    const { url, issuer, login } = await setUp();
    await call(url, login());
    issuer.accessTokens.clear();
    const token = issuer.routes['/token'];
    issuer.routes['/token'] = (request) =>
      request.form.refresh_token ? json({ error: 'invalid_client' }, 401) : token(request);
    expect(await call(url, login())).toBe(200);
    expect(issuer.at('/register')).toHaveLength(2);
  });
});
