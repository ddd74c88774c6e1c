import { once } from 'node:events';
import { describe, expect, it } from 'vitest';
import { initialize, legacy, modern } from '../../support/wire.js';
import { call, httpHead, httpText, MB, openSession, startCapped, textOf, times } from './support.js';

const JSON_TYPE = { 'content-type': 'application/json' };
const BABBLE = modern('tools/call', { name: 'babble', _meta: { progressToken: 1 } });

describe('a peer that is slow to send', () => {
  it('cannot fill memory with half-sent bodies, nor keep an upload out', async () => {
    const server = await startCapped();
    const half = httpHead({ ...JSON_TYPE, 'content-length': 16 * MB }) + ' '.repeat(10 * MB);
    const sockets = [];
    for (let count = 0; count < 30; count++) sockets.push(await server.raw(half));
    expect((await server.usage()).arrayBuffers).toBeLessThan(160 * MB);
    expect(String(await once(sockets[0], 'data'))).toMatch(/^HTTP\/1.1 503/);
    expect(textOf(await server.post(call('length', { text: 'x'.repeat(10 * MB) })))).toBe(String(10 * MB));
    for (const socket of sockets) socket.destroy();
    await expect.poll(async () => (await server.usage()).arrayBuffers, { timeout: 20_000 }).toBeLessThan(10 * MB);
  });

  it('cannot fill memory with half-sent WebSocket messages', async () => {
    const server = await startCapped();
    for (let count = 0; count < 30; count++) {
      const { ws } = await server.webSocket();
      await new Promise((resolve) => ws.send(' '.repeat(10 * MB), { fin: false }, resolve));
    }
    expect((await server.usage()).arrayBuffers).toBeLessThan(160 * MB);
    await server.expectToServe();
  });

  it('costs no more for sending its body a byte at a time', async () => {
    const server = await startCapped();
    const { heapUsed } = await server.usage();
    const body = JSON.stringify(legacy('ping'));
    const socket = await server.raw(httpHead({ ...JSON_TYPE, 'transfer-encoding': 'chunked' }));
    await new Promise((resolve) => socket.write('1\r\n \r\n'.repeat(MB), resolve));
    expect((await server.usage()).heapUsed - heapUsed).toBeLessThan(10 * MB);
    socket.write(`${body.length.toString(16)}\r\n${body}\r\n0\r\n\r\n`);
    expect(String(await once(socket, 'data'))).toMatch(/"result":\{\}/);
  });
});

describe('a peer that is slow to read', () => {
  it.each([
    ['many connections', () => times(40, () => httpText(call('repeat', { size: 10 * MB })))],
    ['one pipelined connection', () => [httpText(call('repeat', { size: 10 * MB })).repeat(40)]],
    ['streams', () => times(8, () => httpText(BABBLE))],
  ])('cannot fill memory over %s', async (_, requests) => {
    const server = await startCapped();
    const sockets = await Promise.all(requests().map(server.raw));
    for (let turn = 0; turn < 20; turn++) await server.usage();
    const { heapUsed, arrayBuffers } = await server.usage();
    expect(heapUsed + arrayBuffers).toBeLessThan(200 * MB);
    expect(textOf(await server.post(call('repeat', { size: 10 * MB })))).toHaveLength(10 * MB);
    for (const socket of sockets) socket.destroy();
  });

  it('cannot fill memory over a resumable stream', async () => {
    const server = await startCapped('resumable');
    const request = legacy('tools/call', { name: 'babble', _meta: { progressToken: 1 } });
    await server.raw(httpText(request, await openSession(server)));
    const running = async () => (await server.usage()).running;
    await expect.poll(running, { timeout: 20_000 }).toBe(1);
    await expect.poll(running, { timeout: 50_000, interval: 1000 }).toBe(0);
    expect((await server.usage()).heapUsed).toBeLessThan(100 * MB);
  });

  it('cannot fill memory over WebSockets', async () => {
    const server = await startCapped();
    for (const { ws, send } of await Promise.all(times(8, server.webSocket))) {
      ws.pause();
      send(BABBLE);
    }
    for (let turn = 0; turn < 20; turn++) await server.usage();
    const { heapUsed, arrayBuffers } = await server.usage();
    expect(heapUsed + arrayBuffers).toBeLessThan(200 * MB);
    await server.expectToServe();
  });

  it.each(['stdio', 'WebSocket'])(
    'is not one that asks for 100 MB at once over %s, and reads it',
    async (transport) => {
      const server = await startCapped('server', {}, 2048);
      const pipe = transport === 'stdio' ? server.stdio : await server.webSocket();
      pipe.send(initialize());
      await pipe.next();
      for (let id = 0; id < 20; id++) pipe.send(call('repeat', { size: 5 * MB }, id));
      for (let id = 0; id < 20; id++) expect(textOf(await pipe.next()).length).toBe(5 * MB);
    },
  );
});

it('aborts every call of a pipelined connection that closes', async () => {
  const server = await startCapped();
  const running = async () => (await server.usage()).running;
  const socket = await server.raw(httpText(call('hang')).repeat(50));
  await expect.poll(running, { timeout: 20_000 }).toBe(50);
  socket.destroy();
  await expect.poll(running, { timeout: 5000 }).toBe(0);
});
