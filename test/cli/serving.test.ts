import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Client as OfficialClient } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Client } from 'mcpwire/client';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startIssuer } from '../support/issuer.js';
import { CONTROL, eventually, expectGone, folderWith, MCPWIRE, mcpwire, RUDE, SHOP, start } from './support.js';

/** An official client as the host of the command. Anything but a message on stdout would reach `errors`. */
async function host(args: string[]) {
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [...MCPWIRE, ...args],
    stderr: 'pipe',
  });
  const client = new OfficialClient({ name: 'host', version: '1' });
  const seen = { stderr: '', changes: 0, errors: [] as Error[] };
  transport.stderr?.on('data', (chunk) => (seen.stderr += chunk));
  client.setNotificationHandler('notifications/tools/list_changed', () => void seen.changes++);
  client.onerror = (error) => void seen.errors.push(error);
  onTestFinished(() => client.close());
  await client.connect(transport);
  return { client, seen, call: (name: string, args = {}) => textOf(client.callTool({ name, arguments: args })) };
}

async function textOf(calling: Promise<{ content: unknown[] }>) {
  return ((await calling).content[0] as { text: string }).text;
}

async function overHttp(args: string[]) {
  const run = start([...args.slice(0, 1), '--port', '0', ...args.slice(1)]);
  const [url] = await run.sees(/http:\S+(?=\n)/);
  return { ...run, url };
}

describe('gateway', () => {
  test("joins the servers of a host's file over stdio, and leaves no child", async () => {
    const entry = ([, command, ...args]: string[]) => ({ command, args, env: { FLAVOUR: `\${FLAVOUR:-plain}` } });
    const folder = folderWith({ 'mcp.json': JSON.stringify({ mcpServers: { shop: entry(SHOP), rude: entry(RUDE) } }) });
    const { client, seen, call } = await host(['gateway', join(folder, 'mcp.json'), '--trace']);
    await eventually(async () => {
      const names = (await client.listTools()).tools.map(({ name }) => name);
      expect(names).toEqual(expect.arrayContaining(['shop_env', 'rude_shout']));
    });
    expect(await call('shop_env', { name: 'FLAVOUR' })).toBe('plain');
    expect(await call('shop_crash')).toContain('db-7.internal');
    await client.close();
    await expectGone(/shop is (\d+)/.exec(seen.stderr)?.[1]);
    await expectGone(/rude is (\d+)/.exec(seen.stderr)?.[1]);
    expect(seen.stderr).toMatch(/mcpwire shop -> .*tools\/call/);
    expect(seen.stderr).not.toMatch(CONTROL);
  });

  test('over HTTP it masks exceptions, minds origins, and ends its child on a signal', async () => {
    const { url, child, ended } = await overHttp(['gateway', '--allow-origin', 'https://app.example', ...SHOP]);
    const client = new Client({ name: 'caller', version: '1' });
    await client.connect(url);
    expect(await textOf(client.callTool({ name: 'crash' }))).toMatch(/^Internal error \(reference/);
    const pid = await textOf(client.callTool({ name: 'pid' }));
    await client.close();
    const preflight = async (origin: string) => (await fetch(url, { method: 'OPTIONS', headers: { origin } })).status;
    expect([await preflight('https://app.example'), await preflight('https://other.example')]).toEqual([204, 403]);
    child.kill('SIGTERM');
    expect(await ended).toMatchObject({ code: 0, stdout: '', stderr: expect.stringContaining('db-7.internal') });
    await expectGone(pid);
  });

  test('with --issuer it takes only tokens for its resource', async () => {
    const issuer = await startIssuer();
    onTestFinished(() => issuer.close());
    const resource = 'https://mcp.example/mcp';
    const { url } = await overHttp(['gateway', '--issuer', issuer.url, '--resource', resource, ...SHOP]);
    const list = async (aud: string) =>
      (await mcpwire(['list', url, '-H', `Authorization: Bearer ${await issuer.token({ aud })}`])).code;
    expect([await list(resource), await list('https://other.example')]).toEqual([0, 3]);
  });
});

describe('dev', () => {
  const SERVER = `
    import { writeFileSync } from 'node:fs';
    import { setTimeout as sleep } from 'node:timers/promises';
    import { McpServer } from 'mcpwire/server';
    import { serveStdio } from 'mcpwire/server/stdio';
    import { existsSync } from 'node:fs';
    import { version } from '../lib/version.js';
    const server = new McpServer({ name: 'edited', version: '1' });
    const beside = (name: string) => new URL(name, import.meta.url);
    server.registerTool('version', {}, () => version);
    server.registerTool('slow', {}, async () => {
      while (!existsSync(beside('go'))) await sleep(20);
      return version;
    });
    writeFileSync(beside('state.json'), String(process.pid));
    console.error('running as', process.pid);
    serveStdio(server);`;

  /** Inside the repository, where tsx and the paths of tsconfig.json apply. */
  function project(version: string) {
    mkdirSync('.cache', { recursive: true });
    const folder = resolve(mkdtempSync('.cache/dev-'));
    onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
    const save = (name: string, text: string) => {
      writeFileSync(join(folder, 'swap'), text);
      renameSync(join(folder, 'swap'), join(folder, name));
    };
    for (const name of ['app', 'lib']) mkdirSync(join(folder, name));
    save('app/server.ts', SERVER);
    save('lib/version.ts', version);
    return { file: join(folder, 'app/server.ts'), save };
  }

  test('a host stays connected through an edit, a broken edit and a fix', async () => {
    const { file, save } = project("export const version = 'one';");
    const { client, seen, call } = await host(['dev', file]);
    await eventually(async () => expect(await call('version')).toBe('one'));
    const running = call('slow');
    await call('version');

    const changesBefore = seen.changes;
    save('lib/version.ts', "export const version = 'two';");
    await eventually(async () => expect(await call('version')).toBe('two'));
    expect(seen.changes).toBeGreaterThan(changesBefore);
    save('app/go', '');
    expect(await running).toBe('one');

    save('lib/version.ts', 'export const version = ;');
    await eventually(() => expect(seen.stderr).toMatch(/version\.ts:1.*Not reloaded/s));
    expect(await call('version')).toBe('two');

    save('lib/version.ts', "export const version = 'three';");
    await eventually(async () => expect(await call('version')).toBe('three'));
    expect(seen.errors).toEqual([]);
    await client.close();
    const pids = [...seen.stderr.matchAll(/running as (\d+)/g)].map(([, pid]) => pid);
    // A file that the server writes for itself causes no reload.
    expect(pids).toHaveLength(3);
    for (const pid of pids) await expectGone(pid);
  });

  test('a server that has never started does once its missing import exists', async () => {
    const { file, save } = project("export { version } from './later.js';");
    const { url, sees } = await overHttp(['dev', file]);
    await sees(/Upstream "server"/);
    save('lib/later.ts', "export const version = 'late';");
    await sees(/running as/);
    await eventually(async () => expect((await mcpwire(['call', 'version', url])).stdout).toBe('late\n'));
  });

  test('follows require() in a CommonJS server, which gets its arguments', async () => {
    const rude = readFileSync(String(RUDE[2]), 'utf8');
    const entry = "console.error('says', require('./word.json'), process.argv[2]); import('./rude.mjs');";
    const folder = folderWith({ 'server.cjs': entry, 'word.json': '"one"', 'rude.mjs': rude });
    const { sees, url } = await overHttp(['dev', join(folder, 'server.cjs'), '--', '--loud']);
    await sees(/says one --loud/);
    expect((await mcpwire(['list', url])).code).toBe(0);
    writeFileSync(join(folder, 'word.json'), '"two"');
    await sees(/says two --loud/);
  });
});
