import { rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Client } from 'mcpwire/client';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { run } from '../../project/run.js';
import { startIssuer } from '../../support/issuer.js';
import { launchChromium } from '../browser/user.js';
import { createProject, install, VERSIONS } from './install.js';
import { bundle, type Command, start, startWorker } from './launch.js';

const STEPS = {
  jsonSchema: ['CAFÉ', 'B', { error: expect.stringMatching(/word.*pattern/) }],
  tools: 10,
  sum: 120,
  progress: [1, 2, 3, 'counted'],
  skill: 'Boil water.',
  inputRequired: 'large',
  ask: ['large', 'large'],
  task: 'brewed',
  cancel: true,
  cancelSilent: true,
  change: ['changed', true],
};
const EVERYTHING = { modern: { era: 'modern', ...STEPS }, legacy: { era: 'legacy', ...STEPS } };

const node = async (): Promise<Command> => [process.execPath];
const COMMANDS: Record<string, () => Promise<Command>> = {
  [`Node ${process.versions.node}`]: node,
  [`Node ${VERSIONS.node}`]: async () => [await install('node')],
  [`Bun ${VERSIONS.bun}`]: async () => [await install('bun'), '--no-install'],
  [`Deno ${VERSIONS.deno}`]: async () => [await install('deno'), 'run', '--allow-all', '--cached-only'],
};
/** `AsyncLocalStorage` is built on async hooks in the first, and on context frames in the second. */
const LTS_NODES: typeof COMMANDS = Object.fromEntries(
  ['22.22.3', '24.16.0'].map((version) => [`Node ${version}`, async () => [await install('node', version)]]),
);

let project: string;

beforeAll(async () => {
  process.env.DENO_NO_UPDATE_CHECK = '1';
  project = await createProject();
}, 300_000);
afterAll(() => project && rmSync(project, { recursive: true }));

async function report([program, ...args]: Command, ...rest: string[]): Promise<unknown> {
  return JSON.parse(await run(program, [...args, 'main.mjs', ...rest], { cwd: project, timeout: 50_000 }));
}

/** The tests of `auth`, for a server that `launch` starts. */
function testAuth(launch: () => Promise<string>): void {
  async function setUp(isOpaque = false) {
    const [issuer, url] = await Promise.all([startIssuer(), launch()]);
    onTestFinished(issuer.close);
    const claims = { aud: 'https://mcp.test/mcp', scope: 'read' };
    const newToken = async () => (isOpaque ? issuer.opaqueToken(claims) : issuer.token(claims));
    async function call(token: string, more = {}): Promise<string | number> {
      const settings = { issuer: issuer.url, introspection: isOpaque ? issuer.credentials : undefined, ...more };
      const response = await fetch(url, {
        method: 'POST',
        headers: {
          authorization: `Bearer ${token}`,
          'content-type': 'application/json',
          accept: 'application/json',
          'x-test': JSON.stringify(settings),
        },
        body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'whoami' } }),
      });
      const text = await response.text();
      return response.ok ? JSON.parse(text).result.content[0].text : response.status;
    }
    return { issuer, newToken, call };
  }

  describe.each(['signed', 'opaque'])('with %s tokens', (kind) => {
    test('shares the work for concurrent first calls, and refuses a bad token', async () => {
      const { issuer, newToken, call } = await setUp(kind === 'opaque');
      const token = await newToken();
      expect(await Promise.all([call(token), call(token), call(token)])).toEqual(['alice', 'alice', 'alice']);
      expect(issuer.requests).toHaveLength(2);
      expect(await call(`${token}x`)).toBe(401);
    });

    test('serves everyone after a caller has hung up', async () => {
      const { newToken, call } = await setUp(kind === 'opaque');
      const [token, other] = [await newToken(), await newToken()];
      expect(await call(token, { hangUp: true })).toBe(499);
      expect(await Promise.all([call(token), call(other)])).toEqual(['alice', 'alice']);
    });
  });

  test('refuses a withdrawn key after a refresh has failed', async () => {
    const { issuer, newToken, call } = await setUp();
    const token = await newToken();
    expect(await call(token)).toBe('alice');
    issuer.down = true;
    expect(await call(token, { aheadMs: 400_000 })).toBe('alice');
    await issuer.rotate();
    issuer.keys.shift();
    issuer.down = false;
    expect(await call(token, { aheadMs: 500_000 })).toBe(401);
  });
}

describe.each(Object.entries(COMMANDS))('%s', (_, find) => {
  let runtime: Command;
  beforeAll(async () => {
    runtime = await find();
  }, 300_000);

  test('serves and calls over HTTP', async () => {
    const server = await start([...runtime, 'main.mjs', 'serve'], project);
    expect(await report(runtime, 'call', server.url)).toEqual(EVERYTHING);
    // Deno prints this once to whoever reads a request's signal.
    expect(server.complaints().replace(/^Deno\.serve: request\.signal aborts.*\n/, '')).toBe('');
  });

  testAuth(async () => (await start([...runtime, 'main.mjs', 'auth'], project)).url);

  test('serves and calls over stdio', async () => {
    expect(await report(runtime, 'spawn', ...runtime, 'main.mjs', 'stdio')).toEqual(EVERYTHING);
  });
});

describe.each(Object.entries({ ...COMMANDS, ...LTS_NODES }))('the async context on %s', (_, find) => {
  test('does not pass from a request to work that serves other callers', async () => {
    const [program, ...args] = await find();
    const { seen, publishers } = JSON.parse(await run(program, [...args, 'context.mjs'], { cwd: project }));
    expect(seen).toEqual(Array(4).fill([null, null]));
    expect(publishers).toEqual(['bob', 'carol'].map((name) => [name, 7]));
  }, 300_000);
});

test('Bun, which closes idle connections, lets a silent call finish', async () => {
  const server = await start([await install('bun'), 'main.mjs', 'serve'], project);
  const client = new Client({ name: 'patient', version: '1' });
  await client.connect(server.url);
  onTestFinished(() => client.close());
  const { content } = await client.callTool({ name: 'sleep', arguments: { ms: 14_000 } }, { onprogress() {} });
  expect(content).toMatchObject([{ text: 'awake' }]);
});

describe(`workerd ${VERSIONS.workerd}`, () => {
  beforeAll(async () => void (await install('workerd')), 300_000);

  test.each([
    ['a Durable Object', 'durable'],
    ['a Worker that outlives its requests', 'lingering'],
  ])('serves from %s', async (_, path) => {
    const worker = await startWorker(project);
    expect(await report(await node(), 'call', `${worker.url}/${path}`)).toEqual(EVERYTHING);
    expect(worker.complaints()).toBe('');
  });

  test('serves from a plain Worker, and says why nothing can outlive a request there', async () => {
    const worker = await startWorker(project);
    const refusal = { error: expect.stringContaining('Durable Object') };
    const modern = { ...EVERYTHING.modern, ask: [refusal, refusal], task: refusal };
    expect(await report(await node(), 'call', worker.url)).toEqual({ ...EVERYTHING, modern });
  });

  testAuth(async () => `${(await startWorker(project)).url}/auth`);

  test.each(['auto', 'legacy'] as const)(
    'mounts servers and URLs through the gateway, for a client in %s mode',
    async (mode) => {
      const upstream = await start([process.execPath, 'main.mjs', 'serve'], project);
      writeFileSync(join(project, 'upstream-url.mjs'), `export const url = ${JSON.stringify(upstream.url)};`);
      const worker = await startWorker(project, 'gateway.mjs');
      const client = new Client({ name: 'caller', version: '1.0.0' }, { versionNegotiation: { mode } });
      onTestFinished(() => client.close());
      await client.connect(worker.url);
      // The later calls use a connection that an earlier request has opened.
      for (let round = 0; round < 3; round++) {
        expect((await client.listTools()).tools).toHaveLength(STEPS.tools + 1);
        expect(await client.tools.local_greet?.()).toBe('Hello');
        expect(await client.tools.remote_add?.({ a: 1, b: 2 })).toBe('3');
      }
      expect(worker.complaints()).toContain('This runtime cannot start the command "node"');
    },
  );

  test('calls', async () => {
    const server = await start([process.execPath, 'main.mjs', 'serve'], project);
    const worker = await startWorker(project);
    const response = await fetch(`${worker.url}/call?url=${server.url}`);
    expect(worker.complaints()).toBe('');
    expect(await response.json()).toEqual(EVERYTHING);
  });
});

test('Chromium calls a server of another origin, if that allows it', async () => {
  const script = await bundle(join(project, 'client.mjs'));
  const site = createServer((request, response) => {
    const isScript = request.url === '/client.js';
    // As in an extension or a careful site, there is no eval.
    response.setHeader('content-security-policy', "script-src 'self'");
    response.setHeader('content-type', isScript ? 'text/javascript' : 'text/html');
    response.end(isScript ? script : '<!doctype html><title>Client</title>');
  });
  await new Promise<void>((resolve) => site.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void site.close());
  const origin = `http://127.0.0.1:${(site.address() as AddressInfo).port}`;
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(origin);

  async function exercise(...allowedOrigins: string[]): Promise<unknown> {
    const { url } = await start([process.execPath, 'main.mjs', 'serve', ...allowedOrigins], project);
    return page.evaluate(`import('/client.js').then(({ exercise }) => exercise(() => ${JSON.stringify(url)}))`);
  }
  expect(await exercise(origin)).toEqual(EVERYTHING);
  await expect(exercise()).rejects.toThrow(/fetch/i);
});
