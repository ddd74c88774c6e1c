import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import {
  CLIENT_CAPABILITIES_META_KEY,
  LOG_LEVEL_META_KEY,
  PROTOCOL_VERSION_META_KEY,
  SdkErrorCode,
} from 'mcpwire/client';
import { MockTransport } from 'mcpwire/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { seeded } from '../support/property.js';
import {
  connected,
  DISCOVERED,
  failureOf,
  type Hit,
  INITIALIZED,
  newClient,
  scripted,
  textOf,
  textResult,
} from './support.js';

const call = { name: 'work' };
const question = {
  method: 'elicitation/create',
  params: { message: 'Sure?', requestedSchema: { type: 'object', properties: {} } },
};
const asking = { resultType: 'input_required', inputRequests: { sure: question }, requestState: 'state' };
const askOnce = (hit: Hit) =>
  hit.result(hit.body.params.inputResponses ? textResult(JSON.stringify(hit.body.params)) : asking);

async function mocked(options = {}) {
  const transport = new MockTransport();
  const client = await connected(transport, options, { prior: { kind: 'modern', discover: DISCOVERED } });
  return { client, transport };
}

describe('timeouts', () => {
  function useFakeTime(): void {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
  }

  test('maxTotalTimeout alone ends a silent call on time, and the server is told', async () => {
    const { client, transport } = await mocked();
    useFakeTime();
    const onfailure = vi.fn();
    client.callTool(call, { maxTotalTimeout: 300 }).catch(onfailure);
    await vi.advanceTimersByTimeAsync(299);
    expect(onfailure).not.toHaveBeenCalled();
    await vi.advanceTimersByTimeAsync(1);
    expect(onfailure).toHaveBeenCalledWith(expect.objectContaining({ code: SdkErrorCode.RequestTimeout }));
    expect(transport.sent.at(-1)).toMatchObject({ method: 'notifications/cancelled' });
  });

  test('resetTimeoutOnProgress needs no callback, and a long timeout has no hidden limit', async () => {
    const { client, transport } = await mocked();
    useFakeTime();
    const calling = client.callTool(call, { timeout: 20 * 60_000, resetTimeoutOnProgress: true });
    const { id, params } = Object(await transport.next());
    await vi.advanceTimersByTimeAsync(19 * 60_000);
    const { progressToken } = params._meta;
    transport.deliver({ jsonrpc: '2.0', method: 'notifications/progress', params: { progressToken, progress: 1 } });
    await vi.advanceTimersByTimeAsync(19 * 60_000);
    transport.deliver({ jsonrpc: '2.0', id, result: textResult('done') });
    expect(textOf(await calling)).toBe('done');
  });

  test('a call outlives the idle time of its socket', async () => {
    const { url } = await scripted('modern', {
      'tools/call': (hit) => setTimeout(() => hit.result(textResult('late')), 4500),
    });
    expect(textOf(await (await connected(url)).callTool(call))).toBe('late');
  });
});

describe('questions', () => {
  test('maxTotalTimeout, an abort and a close each end the wait for an answer', async () => {
    const { url } = await scripted('modern', { 'tools/call': askOnce });
    const client = await connected(url);
    const signals: AbortSignal[] = [];
    let onasked = () => {};
    client.setRequestHandler('elicitation/create', (_request, ctx) => {
      signals.push(ctx.mcpReq.signal);
      onasked();
      return new Promise(() => undefined);
    });
    expect((await failureOf(client.callTool(call, { maxTotalTimeout: 1000 }))).code).toBe(SdkErrorCode.RequestTimeout);
    const controller = new AbortController();
    onasked = () => controller.abort();
    expect((await failureOf(client.callTool(call, controller))).code).toBe(SdkErrorCode.RequestAborted);
    onasked = () => void client.close();
    expect((await failureOf(client.callTool(call))).code).toBe(SdkErrorCode.ConnectionClosed);
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true, true]);
  });

  test('a server that never stops asking is given up', async () => {
    const { url, seen } = await scripted('modern', { 'tools/call': (hit) => hit.result(asking) });
    const client = await connected(url, { inputRequired: { maxRounds: 3 } });
    client.setRequestHandler('elicitation/create', () => ({ action: 'decline' }));
    expect((await failureOf(client.callTool(call))).code).toBe(SdkErrorCode.InputRequiredRoundsExceeded);
    expect(seen('tools/call')).toHaveLength(4);
  });

  test("a legacy question stops its call's clock, and a handler's exception stays private", async () => {
    const { url, seen } = await scripted('legacy', {
      'tools/call': (hit) => hit.stream().event({ id: 'q', ...question }),
      POST(hit) {
        hit.status(202);
        const [waiting] = seen('tools/call');
        waiting.event({ id: waiting.body.id, result: textResult(hit.body.error.message) }).res.end();
      },
    });
    const client = await connected(url);
    client.onerror = vi.fn();
    client.setRequestHandler('elicitation/create', () =>
      sleep(1200).then(() => Promise.reject(new Error('db-7 is down'))),
    );
    expect(textOf(await client.callTool(call, { timeout: 1000 }))).toBe('The client failed to answer');
    expect(client.onerror).toHaveBeenCalledWith(new Error('db-7 is down'));
  });
});

describe('for a proxy', () => {
  const _meta = {
    [PROTOCOL_VERSION_META_KEY]: 'theirs',
    [CLIENT_CAPABILITIES_META_KEY]: { roots: {} },
    [LOG_LEVEL_META_KEY]: 'debug',
    mine: 1,
  };

  test("a caller's envelope is replaced for a modern server and removed for a legacy one", async () => {
    const [modern, legacy] = [await scripted('modern'), await scripted('legacy')];
    await (await connected(modern.url)).callTool({ ...call, _meta });
    await (await connected(legacy.url)).callTool({ ...call, _meta });
    const sent = modern.seen('tools/call')[0].body.params._meta;
    expect([
      sent[PROTOCOL_VERSION_META_KEY],
      sent[CLIENT_CAPABILITIES_META_KEY].roots,
      sent[LOG_LEVEL_META_KEY],
      sent.mine,
    ]).toEqual(['2026-07-28', undefined, undefined, 1]);
    expect(legacy.seen('tools/call')[0].body.params._meta).toEqual({ mine: 1 });
  });

  test('capabilities, log level, questions and answers pass through', async () => {
    const client = await connected((await scripted('modern', { 'tools/call': askOnce })).url);
    const options = { allowInputRequired: true, clientCapabilities: { elicitation: {} }, logLevel: 'info' } as const;
    expect(await client.callTool(call, options)).toEqual(asking);
    const retry = { ...call, inputResponses: { sure: { action: 'accept' } }, requestState: 'state' };
    expect(JSON.parse(textOf(await client.callTool(retry, options)))).toMatchObject({
      ...retry,
      _meta: { [CLIENT_CAPABILITIES_META_KEY]: { elicitation: {} }, [LOG_LEVEL_META_KEY]: 'info' },
    });
  });

  test('logs and legacy questions go to the request on whose stream they came', async () => {
    const { url, seen } = await scripted('legacy', {
      'tools/call'(hit) {
        const { name } = hit.body.params;
        hit.stream().event({ method: 'notifications/message', params: { level: 'info', data: name } });
        hit.event({ id: name, ...question });
      },
      POST(hit) {
        hit.status(202);
        const waiting = seen('tools/call').find(({ body }) => body.params.name === hit.body.id);
        waiting?.event({ id: waiting.body.id, result: textResult(hit.body.result.by) }).res.end();
      },
    });
    const client = await connected(url);
    const outcomes = ['a', 'b'].map(async (name) => {
      const logs: unknown[] = [];
      const onnotification = ({ params }) => logs.push(params.data);
      return [textOf(await client.callTool({ name }, { onnotification, onquestion: () => ({ by: name }) })), logs];
    });
    expect(await Promise.all(outcomes)).toEqual([
      ['a', ['a']],
      ['b', ['b']],
    ]);
  });

  test('unknown fields of results and errors are kept', async () => {
    const result = { content: [{ type: 'text', text: 'a', extra: 1 }], vendor: { a: 1 }, _meta: { b: 2 } };
    const error = { code: 4711, message: 'No', data: { why: [1] } };
    const { url } = await scripted('modern', {
      'tools/call': (hit) => hit.result(result),
      'prompts/get': (hit) => hit.json({ error }),
    });
    const client = await connected(url);
    expect(await client.callTool(call)).toEqual(result);
    expect(await failureOf(client.getPrompt(call))).toMatchObject(error);
  });
});

test('an extension advertises itself and accepts its own result type', async () => {
  const { url, hits } = await scripted('modern', {
    'tools/call': (hit) => hit.result({ resultType: 'ticket', ticket: 7 }),
  });
  const request = { method: 'tools/call', params: call };
  const schema = z.object({ ticket: z.number() });
  expect((await failureOf((await connected(url)).request(request, schema))).code).toBe(
    SdkErrorCode.UnsupportedResultType,
  );
  async function setup(ctx) {
    await sleep(5);
    ctx.capability({ level: 2 });
    ctx.acceptResultType('tools/call', 'ticket');
  }
  const client = await connected(url, { extensions: [{ id: 'com.example/tickets', setup }] });
  expect(hits.at(-1)?.body.params._meta[CLIENT_CAPABILITIES_META_KEY]).toEqual({
    extensions: { 'com.example/tickets': { level: 2 } },
  });
  expect(await client.request(request, schema)).toEqual({ ticket: 7 });
  expect((await failureOf(client.callTool(call))).code).toBe(SdkErrorCode.UnsupportedResultType);
  expect(() => newClient({ extensions: [{ id: 'a/b', setup: (ctx) => ctx.require('c/d') }] })).toThrow(
    'needs the extension c/d',
  );
});

test('a flood of requests from a server that takes no answers is bounded', async () => {
  const transport = new MockTransport();
  transport.onsend = ({ id }) => id !== undefined && transport.deliver({ jsonrpc: '2.0', id, result: INITIALIZED });
  await connected(transport, { versionNegotiation: { mode: 'legacy' } });
  const send = vi.spyOn(transport, 'send').mockReturnValue(new Promise(() => undefined));
  for (let id = 0; id < 5000; id++) {
    transport.deliver({ jsonrpc: '2.0', id, method: 'ping' });
    if (id % 100 === 0) await sleep(0);
  }
  expect(send.mock.calls.length).toBeGreaterThan(0);
  expect(send.mock.calls.length).toBeLessThan(1200);
});

test('no frame from a server crashes the client or settles the wrong call', async () => {
  const method = fc.constantFrom(
    'ping',
    'elicitation/create',
    ...['progress', 'cancelled', 'subscriptions/acknowledged', 'resources/updated', 'tools/list_changed'].map(
      (name) => `notifications/${name}`,
    ),
  );
  const members = {
    jsonrpc: fc.constant('2.0'),
    id: fc.constantFrom(null, 'x', 99, 1.5),
    method,
    params: fc.jsonValue(),
    result: fc.jsonValue(),
    error: fc.jsonValue(),
  };
  const frame = fc.oneof(fc.jsonValue(), fc.record(members, { requiredKeys: ['jsonrpc'] }));
  await fc.assert(
    fc.asyncProperty(fc.array(frame), async (frames) => {
      const { client, transport } = await mocked();
      const calling = client.callTool(call);
      const { id } = Object(await transport.next());
      for (const each of frames) transport.deliver(JSON.stringify(each));
      transport.deliver({ jsonrpc: '2.0', id, result: textResult('done') });
      expect(textOf(await calling)).toBe('done');
    }),
    seeded(),
  );
});
