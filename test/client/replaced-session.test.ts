// A call can outlast its session's renewal. Each session numbers its questions from 0, as many servers do.
import { StreamableHTTPClientTransport as V2Http } from '@modelcontextprotocol/client';
import { StreamableHTTPClientTransport as V1Http } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { type ClientContext, StreamableHTTPClientTransport } from 'mcpwire/client';
import { describe, expect, test, vi } from 'vitest';
import {
  connected,
  DISCOVERED,
  failureOf,
  INITIALIZED,
  newClient,
  QUICK,
  scripted,
  sessionOf,
  textOf,
  textResult,
} from './support.js';

const REPLAYED = { id: 7, result: textResult('resumed') };
const question = (message: string) => ({
  id: 0,
  method: 'elicitation/create',
  params: { message, requestedSchema: { type: 'object', properties: {} } },
});

async function setUp(
  script = {},
  transportTo = (url: string): unknown => new StreamableHTTPClientTransport(url, QUICK),
) {
  let current = 0;
  let isLost = false;
  const server = await scripted('legacy', {
    initialize(hit) {
      isLost = false;
      hit.result(INITIALIZED, { 'mcp-session-id': `s${++current}` });
    },
    ping: (hit) => (isLost ? hit.status(404) : hit.result({})),
    'tools/call': () => undefined,
    GET: (hit) => hit.stream(),
    ...script,
  });
  const client = newClient();
  const asked = new Map<string, { answer(result: object): void; ctx: ClientContext }>();
  client.setRequestHandler(
    'elicitation/create',
    ({ params }, ctx) => new Promise((answer) => asked.set(params.message, { answer, ctx })),
  );
  await client.connect(transportTo(server.url));
  return {
    ...server,
    client,
    asked: (message: string) => vi.waitFor(() => asked.get(message) ?? expect.fail()),
    answers: () => server.seen('POST').map((hit) => [sessionOf(hit), hit.body.result?.action]),
    async call(options = {}) {
      const count = server.seen('tools/call').length;
      const result = client.callTool({ name: 'work' }, options);
      result.catch(() => undefined);
      return { result, hit: await vi.waitFor(() => server.seen('tools/call')[count] ?? expect.fail()) };
    },
    async renew() {
      isLost = true;
      await client.ping();
    },
  };
}

test.each(['before', 'after'])('a question asked %s the renewal is answered in its own session', async (when) => {
  const { call, renew, asked, answers } = await setUp();
  const old = await call();
  if (when === 'after') await renew();
  old.hit.stream().event(question('Save the draft?'));
  const save = await asked('Save the draft?');
  if (when === 'before') await renew();
  (await call()).hit.stream().event(question('Delete everything?'));
  const remove = await asked('Delete everything?');

  save.answer({ action: 'accept' });
  await vi.waitFor(() => expect(answers()).toEqual([['s1', 'accept']]));
  remove.answer({ action: 'decline' });
  await vi.waitFor(() => expect(answers()[1]).toEqual(['s2', 'decline']));
});

test('a question from the stream of the old session is answered in that session', async () => {
  const { seen, renew, asked, answers } = await setUp();
  seen('GET')[0].event(question('Save the draft?'));
  const save = await asked('Save the draft?');
  await renew();
  save.answer({ action: 'accept' });
  await vi.waitFor(() => expect(answers()).toEqual([['s1', 'accept']]));
});

describe.each([
  ['1', V1Http],
  ['2', V2Http],
])('over the transport of version %s of the official SDK', (_, Transport) => {
  const overOfficial = () => setUp({}, (url) => new Transport(new URL(url)));

  test('an answer is not sent into the new session', async () => {
    const { client, call, renew, asked, answers } = await overOfficial();
    (await call()).hit.stream().event(question('Save the draft?'));
    const save = await asked('Save the draft?');
    await renew();
    const reported = new Promise((resolve) => Object.assign(client, { onerror: resolve }));
    save.answer({ action: 'accept' });
    expect(String(await reported)).toMatch(/forgotten the session/);
    expect(answers()).toEqual([]);
  });

  test('a call of the old session fails, and the new session can ask', async () => {
    const { call, renew, asked, answers } = await overOfficial();
    const old = await call();
    old.hit.stream().event(question('Save the draft?'));
    await asked('Save the draft?');
    await renew();
    expect((await failureOf(old.result)).message).toMatch(/forgotten the session/);
    (await call()).hit.stream().event(question('Delete everything?'));
    (await asked('Delete everything?')).answer({ action: 'decline' });
    await vi.waitFor(() => expect(answers()).toEqual([['s2', 'decline']]));
  });

  test('a question on a stream of the old session does not answer one with its id in the new session', async () => {
    const { call, renew, asked, seen } = await overOfficial();
    const oldStream = await vi.waitFor(() => seen('GET')[0] ?? expect.fail());
    await renew();
    oldStream.event(question('Save the draft?'));
    const save = await asked('Save the draft?');
    (await call()).hit.stream().event(question('Delete everything?'));
    await vi.waitFor(() => expect(save.ctx.mcpReq.signal.aborted).toBe(true));
    save.answer({ action: 'accept' });
    await vi.waitFor(() => expect(seen('POST').map(({ body }) => body.error?.code)).toEqual([-32600]));
  });

  test('a call whose refusal comes after the renewal is sent again', async () => {
    const { call, renew, seen } = await overOfficial();
    const { hit, result } = await call();
    await renew();
    hit.status(404);
    (await vi.waitFor(() => seen('tools/call')[1] ?? expect.fail())).result(textResult('done'));
    expect(textOf(await result)).toBe('done');
  });
});

test('after a renewal into the modern era, a call is still answered and cancelled in its session', async () => {
  let isNew = false;
  const error = { code: -32022, message: 'No', data: { supported: ['2026-07-28'] } };
  const { client, call, asked, seen } = await setUp({
    'server/discover': (hit) => (isNew ? hit.result(DISCOVERED) : hit.status(400)),
    initialize: (hit) => (isNew ? hit.json({ error }, 400) : hit.result(INITIALIZED, { 'mcp-session-id': 's1' })),
    'prompts/get': (hit) => (sessionOf(hit) ? hit.status(404) : hit.result({ messages: [] })),
  });
  const abort = new AbortController();
  const { hit } = await call({ signal: abort.signal });
  isNew = true;
  await client.getPrompt({ name: 'any' });
  hit.stream().event(question('Save the draft?'));
  (await asked('Save the draft?')).answer({ action: 'accept' });
  abort.abort();
  for (const method of ['POST', 'notifications/cancelled']) {
    const { req } = await vi.waitFor(() => seen(method)[0] ?? expect.fail());
    expect(req.headers).toMatchObject({ 'mcp-session-id': 's1', 'mcp-protocol-version': '2025-11-25' });
  }
});

test('a call that is sent again to a server without sessions is answered without one', async () => {
  let handshakes = 0;
  const { client, asked, answers } = await setUp({
    initialize: (hit) => hit.result(INITIALIZED, handshakes++ ? {} : { 'mcp-session-id': 's1' }),
    'tools/call': (hit) => (sessionOf(hit) ? hit.status(404) : hit.stream().event(question('Save the draft?'))),
  });
  client.callTool({ name: 'work' }).catch(() => undefined);
  (await asked('Save the draft?')).answer({ action: 'accept' });
  await vi.waitFor(() => expect(answers()).toEqual([[undefined, 'accept']]));
});

test('progress on a question of the old session is not sent to the new one', async () => {
  const { call, renew, asked, seen } = await setUp();
  const old = await call();
  await renew();
  old.hit.stream().event(question('Old?'));
  (await call()).hit.stream().event(question('New?'));
  for (const message of ['Old?', 'New?']) {
    const { ctx } = await asked(message);
    const params = { progressToken: 0, progress: 1, message: ctx.sessionId };
    await ctx.mcpReq.notify({ method: 'notifications/progress', params });
  }
  expect(seen('notifications/progress').map((hit) => [sessionOf(hit), hit.body.params.message])).toEqual([
    ['s2', 's2'],
  ]);
});

test('a resumption token of a forgotten session is not sent to a new one', async () => {
  const { client, seen } = await setUp({ GET: (hit) => hit.status(hit.req.headers['last-event-id'] ? 404 : 405) });
  expect(await failureOf(client.callTool({ name: 'work' }, { resumptionToken: 'e1' }))).toMatchObject({ status: 404 });
  expect(
    seen('GET')
      .filter(({ req }) => req.headers['last-event-id'])
      .map(sessionOf),
  ).toEqual(['s1']);
});

test.each([
  ['our transport', undefined],
  ['the official transport', (url: string) => new V1Http(new URL(url))],
])('over %s, a resumption token works only in its own session, though event ids repeat', async (_, transportTo) => {
  const { client, call, renew, seen, hits } = await setUp({}, transportTo);
  async function firstToken(): Promise<string> {
    const tokens: string[] = [];
    (await call({ onresumptiontoken: (token) => tokens.push(token) })).hit.stream('id: e1\ndata: \n\n');
    return vi.waitFor(() => tokens[0] ?? expect.fail());
  }
  const tokens = [await firstToken()];
  await renew();
  tokens.push(await firstToken());
  await renew();
  const current = await firstToken();
  for (const resumptionToken of tokens) {
    const error = await failureOf(client.callTool({ name: 'work' }, { resumptionToken, timeout: 5000 }));
    expect(error.message).toMatch(/forgotten the session/);
  }
  client.callTool({ name: 'work' }, { resumptionToken: current }).catch(() => undefined);
  const resumptions = () => hits.filter(({ req }) => req.headers['last-event-id']);
  await vi.waitFor(() => expect(resumptions().map(sessionOf)).toEqual(['s3']));
  expect(resumptions()[0].req.headers['last-event-id']).toBe('e1');
  expect(seen('tools/call')).toHaveLength(3);
});

test('a resumption token of a renewed session works in another client that resumes that session', async () => {
  const { url, call, renew } = await setUp({
    GET: (hit) => (hit.req.headers['last-event-id'] === 'e1' ? hit.stream().event(REPLAYED) : hit.status(405)),
  });
  await renew();
  const tokens: string[] = [];
  (await call({ onresumptiontoken: (token) => tokens.push(token) })).hit.stream('id: e1\ndata: \n\n');
  const resumptionToken = await vi.waitFor(() => tokens[0] ?? expect.fail());
  const resumeIn = async (sessionId: string) =>
    (await connected(new StreamableHTTPClientTransport(url, { sessionId }))).callTool(
      { name: 'work' },
      { resumptionToken },
    );
  expect(textOf(await resumeIn('s2'))).toBe('resumed');
  expect((await failureOf(resumeIn('s1'))).message).toMatch(/forgotten the session/);
});

test('a call goes on if only the answer to a ping finds that the session is gone', async () => {
  const { client, call } = await setUp({ POST: (hit) => hit.status(404) });
  const reported = new Promise((resolve) => Object.assign(client, { onerror: resolve }));
  const { hit, result } = await call();
  hit.stream().event({ id: 0, method: 'ping' });
  await reported;
  hit.event({ id: hit.body.id, result: textResult('done') });
  expect(textOf(await result)).toBe('done');
});

test('a call fails at once if its answer finds that the session is gone', async () => {
  const { call, asked, seen } = await setUp({ POST: (hit) => hit.status(404) });
  const { hit, result } = await call();
  hit.stream().event(question('Save the draft?'));
  (await asked('Save the draft?')).answer({ action: 'accept' });
  expect(await failureOf(result)).toMatchObject({ status: 404 });
  expect(seen('tools/call')).toHaveLength(1);
});

test('the server withdraws only the question of its own session', async () => {
  const { call, renew, asked } = await setUp();
  const old = await call();
  old.hit.stream().event(question('Old?'));
  await renew();
  (await call()).hit.stream().event(question('New?'));
  const [first, second] = [await asked('Old?'), await asked('New?')];
  old.hit.event({ method: 'notifications/cancelled', params: { requestId: 0 } });
  await vi.waitFor(() => expect(first.ctx.mcpReq.signal.aborted).toBe(true));
  expect(second.ctx.mcpReq.signal.aborted).toBe(false);
});

test('a call is cancelled in the session that runs it', async () => {
  const { call, renew, seen } = await setUp();
  const abort = new AbortController();
  await call({ signal: abort.signal });
  await renew();
  abort.abort();
  await vi.waitFor(() => expect(seen('notifications/cancelled').map(sessionOf)).toEqual(['s1']));
});

test('a reply stream is resumed in the session that began it', async () => {
  const { call, renew, seen } = await setUp();
  const { hit, result } = await call();
  await renew();
  hit.stream('id: e1\nretry: 10\ndata: \n\n').res.end();
  const resumed = await vi.waitFor(() => seen('GET').find(({ req }) => req.headers['last-event-id']) ?? expect.fail());
  expect(sessionOf(resumed)).toBe('s1');
  resumed.event({ id: hit.body.id, result: textResult('resumed') });
  expect(textOf(await result)).toBe('resumed');
});
