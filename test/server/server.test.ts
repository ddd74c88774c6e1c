import fc from 'fast-check';
import { JSONRPCResponseSchema } from 'mcpwire/core';
import { InMemoryTransport, ProtocolError, ResourceNotFoundError, Server } from 'mcpwire/server';
import { describe, expect, it, vi } from 'vitest';
import * as z from 'zod';
import { seeded } from '../support/property.js';
import { gate, INFO, initialize, type Json, legacy, modern, notification } from '../support/wire.js';
import { createNotes } from './fixtures/notes.js';

const quiet = { onerror: () => undefined };

/** A peer on a linked pair that keeps all that it is sent. */
async function attach(server: Server) {
  const [ours, theirs] = InMemoryTransport.createLinkedPair();
  const inbox: Json[] = [];
  ours.onmessage = (message) => void inbox.push(message);
  await server.connect(theirs);
  const next = () => vi.waitUntil(() => inbox.shift(), { interval: 2 });
  const call = async (message: Json) => {
    await ours.send(message);
    return next();
  };
  return { send: (message: Json) => ours.send(message), call, next, inbox, close: () => ours.close() };
}

describe('handleMessage', () => {
  it('needs no handshake, and takes the era from _meta', async () => {
    const server = new Server(INFO);
    server.setRequestHandler('tools/call', ({ params }, ctx) => ({
      content: [{ type: 'text', text: `${ctx.client.revision} ${JSON.stringify(params.arguments)}` }],
    }));
    expect(await server.handleMessage(legacy('tools/call', { name: 'a' }))).toEqual({
      jsonrpc: '2.0',
      id: 1,
      result: { content: [{ type: 'text', text: '2025-11-25 {}' }] },
    });
    expect((await server.handleMessage(modern('tools/call', { name: 'a' })))?.result).toEqual({
      content: [{ type: 'text', text: '2026-07-28 {}' }],
      resultType: 'complete',
      _meta: { 'io.modelcontextprotocol/serverInfo': INFO },
    });
    expect(await server.handleMessage(notification('notifications/initialized'))).toBeUndefined();
    expect(server.getCapabilities()).toEqual({ tools: {} });
  });

  it.each([
    ['an unknown method', legacy('constructor'), -32601],
    ['a legacy method from a modern client', modern('ping'), -32601],
    ['a modern method from a legacy client', legacy('subscriptions/listen', { notifications: {} }), -32601],
    ['bad params', legacy('tools/call', { name: 7 }), -32602],
    [
      'an unknown revision',
      modern('tools/list', { _meta: { 'io.modelcontextprotocol/protocolVersion': '1' } }),
      -32022,
    ],
    ['an unknown log level', modern('tools/list', { _meta: { 'io.modelcontextprotocol/logLevel': 'loud' } }), -32602],
    ['deep nesting', legacy('ping', { deep: JSON.parse(`${'['.repeat(127)}${']'.repeat(127)}`) }), -32600],
    ['too many values', legacy('ping', { many: Array(1_000_000).fill(0) }), -32600],
  ])('refuses %s', async (_, message, code) => {
    expect(await createNotes().handleMessage(message)).toMatchObject({ id: 1, error: { code } });
  });

  it('turns what a handler throws into an error, and tells the operator of the unexpected', async () => {
    const onerror = vi.fn();
    const server = new Server(INFO, { onerror });
    const unexpected = new Error('boom');
    const thrown = {
      a: new ProtocolError(7, 'seven', { n: 7 }),
      b: unexpected,
      c: new ResourceNotFoundError('x:c'),
      d: null,
    };
    server.setRequestHandler('resources/read', ({ params }) => Promise.reject(thrown[params.uri]));
    const read = async (uri) => ((await server.handleMessage(legacy('resources/read', { uri }))) as Json).error;
    expect(await read('a')).toEqual({ code: 7, message: 'seven', data: { n: 7 } });
    expect(await read('b')).toEqual({ code: -32603, message: 'boom' });
    expect(await read('c')).toMatchObject({ code: -32602, data: { uri: 'x:c' } });
    expect(onerror.mock.calls).toEqual([[unexpected]]);
    expect(await read('d')).toMatchObject({ code: -32603 });
  });

  it('sends a modern client no retired code', async () => {
    const server = new Server(INFO);
    server.setRequestHandler('resources/read', (_, ctx) => ctx.sendError({ code: -32002, message: 'Gone' }) as never);
    const replies = [legacy, modern].map((era) => server.handleMessage(era('resources/read', { uri: 'x:a' })));
    expect(await Promise.all(replies)).toMatchObject([{ error: { code: -32002 } }, { error: { code: -32602 } }]);
  });

  it('serves custom methods with their schemas', async () => {
    const server = new Server(INFO);
    const heard = vi.fn();
    const params = z.strictObject({ n: z.number() });
    server.setRequestHandler('acme/double', { params }, ({ n }) => ({ n: n * 2 }));
    server.setNotificationHandler('acme/poke', { params }, heard);
    expect((await server.handleMessage(modern('acme/double', { n: 2 })))?.result).toMatchObject({ n: 4 });
    expect((await server.handleMessage(legacy('acme/double', { n: 'x' })))?.error).toMatchObject({ code: -32602 });
    await server.handleMessage(notification('acme/poke', { n: 1 }));
    expect(heard.mock.calls[0][0]).toEqual({ n: 1 });
  });

  it('keeps the handshake on a lasting connection', async () => {
    const server = new Server(INFO);
    const heard = vi.fn();
    server.setNotificationHandler('notifications/initialized', ({ params }, ctx) => heard(params, ctx.client));
    const connection = server.createConnection();
    await server.handleMessage(initialize('2025-06-18', { roots: {} }), { connection });
    await server.handleMessage(notification('notifications/initialized'), { connection });
    await server.handleMessage(notification('notifications/initialized'));
    expect(heard.mock.calls).toMatchObject([
      [{ clientInfo: INFO }, { info: INFO, capabilities: { roots: {} }, revision: '2025-06-18' }],
      [{}, { info: undefined, revision: '2025-11-25' }],
    ]);
  });

  it('aborts the handler when its signal fires, and never after it completes', async () => {
    const server = new Server(INFO);
    const signals: AbortSignal[] = [];
    server.setRequestHandler('tools/call', ({ params }, ctx) => {
      signals.push(ctx.mcpReq.signal);
      return params.name === 'quick' ? { content: [] } : new Promise(() => undefined);
    });
    const controller = new AbortController();
    const { signal } = controller;
    await server.handleMessage(legacy('tools/call', { name: 'quick' }), { signal });
    const hanging = server.handleMessage(legacy('tools/call', { name: 'hang' }), { signal });
    controller.abort();
    expect(await hanging).toBeUndefined();
    await server.close();
    expect(signals.map(({ aborted }) => aborted)).toEqual([false, true]);
  });

  it('gives any JSON value a valid reply or none', async () => {
    const server = createNotes();
    server.server.onerror = quiet.onerror;
    const methods = [
      'initialize',
      'ping',
      'tools/call',
      'tools/list',
      'resources/read',
      'resources/subscribe',
      'prompts/get',
    ];
    const fields = { name: fc.constantFrom('add', 'greet', 'crash'), uri: fc.string(), cursor: fc.string() };
    const loose = Object.fromEntries(
      ['arguments', '_meta', 'requestState', 'inputResponses'].map((key) => [key, fc.jsonValue()]),
    );
    const params = fc.record({ ...fields, ...loose }, { requiredKeys: [] });
    const method = fc.constantFrom(...methods, 'server/discover', 'subscriptions/listen', 'notifications/cancelled');
    const message = fc.oneof(
      fc.jsonValue(),
      fc.record(
        { jsonrpc: fc.constant('2.0'), id: fc.jsonValue(), method, params, result: fc.jsonValue() },
        { requiredKeys: ['jsonrpc'] },
      ),
      fc.tuple(method, params).map(([name, given]) => legacy(name, given)),
      fc.tuple(method, params).map(([name, given]) => modern(name, given)),
    );
    await fc.assert(
      fc.asyncProperty(message, async (value: Json) => {
        const reply = await server.handleMessage(value);
        if (value?.id === 1 && value.method) expect(reply?.id).toBe(1);
        if (reply) JSONRPCResponseSchema.parse(JSON.parse(JSON.stringify(reply)));
      }),
      seeded(1000),
    );
  });
});

describe('connect', () => {
  it('never crosses the replies, cancellations or disconnects of callers that use the same ids', async () => {
    const step = fc.record({
      peer: fc.nat(2),
      id: fc.nat(1),
      action: fc.constantFrom('call', 'call', 'cancel', 'finish', 'close'),
    });
    await fc.assert(
      fc.asyncProperty(fc.array(step, { maxLength: 30 }), async (steps) => {
        const server = new Server(INFO);
        const calls: Json[] = [];
        server.setRequestHandler('tools/call', async ({ params }, ctx) => {
          calls[params.name].signal = ctx.mcpReq.signal;
          await calls[params.name].opened;
          return { content: [{ type: 'text', text: params.name }] };
        });
        const peers = await Promise.all([0, 1, 2].map(() => attach(server)));
        const closed = new Set();
        for (const { peer, id, action } of steps) {
          if (closed.has(peer)) continue;
          const mine = calls.filter(
            (call) => call.peer === peer && !call.fate && (action === 'close' || call.id === id),
          );
          if (action === 'call') {
            calls.push({ peer, id, ...gate() });
            await peers[peer].send(legacy('tools/call', { name: String(calls.length - 1) }, id));
            continue;
          }
          for (const call of mine) call.fate = action;
          if (action === 'cancel') await peers[peer].send(notification('notifications/cancelled', { requestId: id }));
          if (action === 'close') await peers[peer].close().then(() => closed.add(peer));
          for (const call of mine) call.open();
          await new Promise(setImmediate);
        }
        peers.forEach(({ inbox }, peer) => {
          const due = calls.flatMap((call, name) =>
            call.peer === peer && call.fate === 'finish' ? [`${call.id} ${name}`] : [],
          );
          expect(inbox.map(({ id, result }) => `${id} ${result.content[0].text}`).sort()).toEqual(due.sort());
        });
        for (const { signal, fate } of calls) expect(signal.aborted).toBe(fate === 'cancel' || fate === 'close');
      }),
      seeded(100),
    );
  });

  it('ties a self-driven transport to close, and leaves starting it to its owner', async () => {
    const server = new Server(INFO);
    const transport = { start: vi.fn(), close: vi.fn() };
    await server.connect(transport);
    await server.close();
    expect([transport.start.mock.calls.length, transport.close.mock.calls.length]).toEqual([0, 1]);
  });

  it('ends a running request with sendError, once', async () => {
    const server = new Server(INFO);
    const started = gate<AbortSignal>();
    server.setRequestHandler('tools/call', async (_, ctx) => {
      started.open(ctx.mcpReq.signal);
      await new Promise((resolve) => ctx.mcpReq.signal.addEventListener('abort', resolve));
      return { content: [] };
    });
    const peer = await attach(server);
    await peer.send(legacy('tools/call', { name: 'a' }, 5));
    await server.sendError(5, { code: 42, message: 'Over quota' });
    expect((await started.opened).aborted).toBe(true);
    await new Promise(setImmediate);
    expect(peer.inbox).toEqual([{ jsonrpc: '2.0', id: 5, error: { code: 42, message: 'Over quota' } }]);
  });

  it('lets a server with one legacy peer ask it, and names the ctx form otherwise', async () => {
    const server = new Server(INFO);
    const peer = await attach(server);
    await peer.call(initialize('2025-11-25', { roots: {} }));
    expect(server.getClientVersion()).toEqual(INFO);
    const roots = server.listRoots();
    await peer.send({ jsonrpc: '2.0', id: (await peer.next()).id, result: { roots: [{ uri: 'file:///a' }] } });
    expect(await roots).toEqual({ roots: [{ uri: 'file:///a' }] });

    await attach(server);
    expect(() => server.getClientCapabilities()).toThrow('ctx.client.capabilities');
    await expect(server.listRoots()).rejects.toThrow('ctx.mcpReq.listRoots()');
  });

  it('offers only legacy revisions once the handshake is hooked', async () => {
    const server = new Server(INFO);
    const peer = await attach(server);
    server.oninitialized = vi.fn();
    expect((await peer.call(modern('server/discover'))).error.code).toBe(-32601);
    await peer.call(initialize());
    await peer.send(notification('notifications/initialized'));
    expect(server.oninitialized).toHaveBeenCalledOnce();
  });

  it('tells each peer only of what it listens to, and ends a listener gracefully', async () => {
    const server = new Server(INFO, { capabilities: { tools: { listChanged: true }, resources: { subscribe: true } } });
    const [old, young] = [await attach(server), await attach(server)];
    await old.call(initialize());
    await old.call(legacy('resources/subscribe', { uri: 'x:old' }));
    const filter = { promptsListChanged: true, resourceSubscriptions: ['x:young'] };
    const ack = await young.call(modern('subscriptions/listen', { notifications: filter }, {}, 'L'));
    expect(ack.params.notifications).toEqual({ resourceSubscriptions: ['x:young'] });

    await server.sendToolListChanged();
    for (const uri of ['x:old', 'x:young']) await server.sendResourceUpdated({ uri });
    await server.close();
    const _meta = { 'io.modelcontextprotocol/subscriptionId': 'L' };
    expect(old.inbox).toMatchObject([{ method: 'notifications/tools/list_changed' }, { params: { uri: 'x:old' } }]);
    expect(young.inbox).toMatchObject([{ params: { uri: 'x:young', _meta } }, { id: 'L', result: { _meta } }]);
  });

  it('runs the subscribe handlers of an older server for a modern listener too', async () => {
    const server = new Server(INFO);
    const watched = new Set();
    server.setRequestHandler('resources/subscribe', ({ params }) => void watched.add(params.uri) ?? {});
    server.setRequestHandler('resources/unsubscribe', ({ params }) => void watched.delete(params.uri) ?? {});
    const peer = await attach(server);
    await peer.call(modern('subscriptions/listen', { notifications: { resourceSubscriptions: ['x:a'] } }));
    expect([...watched]).toEqual(['x:a']);
    await peer.send(notification('notifications/cancelled', { requestId: 1 }));
    await vi.waitFor(() => expect(watched.size).toBe(0));
  });

  it('refuses requests beyond the number that may run at once', async () => {
    const server = new Server(INFO, { limits: { runningCalls: 2 } });
    server.setRequestHandler('tools/call', () => new Promise(() => undefined));
    const peer = await attach(server);
    for (const id of [1, 2, 3]) await peer.send(legacy('tools/call', { name: 'a' }, id));
    expect(peer.inbox).toMatchObject([{ id: 3, error: { message: expect.stringContaining('limits.runningCalls') } }]);
  });
});
