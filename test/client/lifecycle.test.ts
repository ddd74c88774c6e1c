import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { SdkErrorCode, SSEClientTransport, WebSocketClientTransport } from 'mcpwire/client';
import { MockTransport } from 'mcpwire/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connected, failureOf, type Hit, INITIALIZED, listen, newClient, programPath, scripted } from './support.js';

const never = () => undefined;

describe.each([
  ['SSE with no answer', async () => new SSEClientTransport((await listen(never)).url)],
  [
    'SSE with no endpoint',
    async () => new SSEClientTransport((await scripted('legacy', { GET: (hit) => hit.stream() })).url),
  ],
  ['a silent WebSocket', async () => new WebSocketClientTransport((await listen(never)).url)],
  ['a start that hangs', async () => Object.assign(new MockTransport(), { start: () => new Promise(never) })],
  ['a handshake left open', async () => (await scripted('legacy', { 'notifications/initialized': never })).url],
])('connecting to %s', (_name, target) => {
  test.each([
    ['timeout', () => ({ timeout: 300 }), SdkErrorCode.RequestTimeout],
    ['maxTotalTimeout', () => ({ maxTotalTimeout: 50 }), SdkErrorCode.RequestTimeout],
    ['signal', () => ({ signal: AbortSignal.timeout(50) }), SdkErrorCode.RequestAborted],
  ])('ends by its %s', { timeout: 5000 }, async (_option, limit, code) => {
    expect(await failureOf(connected(await target(), {}, limit()))).toMatchObject({ code });
  });
});

test('a WebSocket that is closed while it waits for its token never opens', async () => {
  const requests = vi.fn();
  const { url } = await listen(requests);
  const client = newClient();
  const authProvider = { token: () => sleep(20, 'late') };
  const connecting = failureOf(client.connect(new WebSocketClientTransport(url, { authProvider })));
  await client.close();
  await sleep(300);
  expect(requests).not.toHaveBeenCalled();
  expect((await connecting).code).toBe(SdkErrorCode.ConnectionClosed);
});

describe('over SSE', () => {
  async function serve(script) {
    const server = await scripted('legacy', {
      GET: (hit) => hit.stream('event: endpoint\ndata: /messages\n\n'),
      initialize: (hit) => reply(hit, INITIALIZED),
      ...script,
    });
    const reply = (hit: Hit, result: object) => {
      hit.status(202);
      server.seen('GET').at(-1)?.event({ id: hit.body.id, result });
    };
    return { ...server, reply };
  }

  test('a call that was given up is not sent again after Retry-After', async () => {
    const controller = new AbortController();
    const { url, seen } = await serve({
      'tools/call'(hit) {
        hit.status(429, { 'retry-after': '0.2' });
        controller.abort();
      },
    });
    const client = await connected(new SSEClientTransport(url));
    await failureOf(client.callTool({ name: 'work' }, { signal: controller.signal }));
    await sleep(400);
    expect(seen('tools/call')).toHaveLength(1);
  });

  test.each(['GET', 'initialize'])('a login for %s is no timeout', async (method) => {
    let token: string | undefined;
    const admit = (hit: Hit) =>
      method === 'GET' ? hit.stream('event: endpoint\ndata: /messages\n\n') : reply(hit, INITIALIZED);
    const { url, reply } = await serve({ [method]: (hit) => (token ? admit(hit) : hit.status(401)) });
    const onUnauthorized = async () => {
      token = await sleep(1200, 'token');
    };
    const transport = new SSEClientTransport(url, { authProvider: { token: () => token, onUnauthorized } });
    expect((await connected(transport, {}, { timeout: 1000 })).getProtocolEra()).toBe('legacy');
  });
});

describe('the process ends after close()', () => {
  async function run(url: string): Promise<string> {
    const args = ['--import', 'tsx', programPath('one-call.ts'), url];
    return (await promisify(execFile)(process.execPath, args, { timeout: 25_000 })).stdout;
  }

  test('when an HTTP server has gone silent', { timeout: 30_000 }, async () => {
    const script = { GET: (hit) => hit.stream(), 'tools/call': never, 'notifications/cancelled': never, DELETE: never };
    expect(await run((await scripted('legacy', script)).url)).toContain('timed out');
  });

  test('when a WebSocket server has gone silent', { timeout: 30_000 }, async () => {
    const { server, url } = await listen();
    server.on('upgrade', ({ headers }, socket) => {
      onTestFinished(() => void socket.destroy());
      const key = `${headers['sec-websocket-key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
      const accept = `Sec-WebSocket-Accept: ${createHash('sha1').update(key).digest('base64')}`;
      const lines = ['HTTP/1.1 101 OK', 'Upgrade: websocket', 'Connection: Upgrade', 'Sec-WebSocket-Protocol: mcp'];
      socket.on('error', never).write(`${[...lines, accept].join('\r\n')}\r\n\r\n`);
      const reply = Buffer.from(
        JSON.stringify({ jsonrpc: '2.0', id: 0, result: { ...INITIALIZED, capabilities: {} } }),
      );
      socket.once('data', () => socket.write(Buffer.concat([Buffer.of(0x81, 126, 0, reply.length), reply])));
    });
    expect(await run(url.replace('http', 'ws'))).toContain('timed out');
  });
});
