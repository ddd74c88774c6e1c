import { once } from 'node:events';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CONTROL, folderWith, mcpwire, start } from './support.js';

const frame = (fields: object) => ({ jsonrpc: '2.0', ...fields });
const request = (id: unknown, method: string, params?: object) => frame({ id, method, params });
const reply = (id: unknown, result: object) => frame({ id, result });
const call = (id: unknown, _meta?: object) => request(id, 'tools/call', { name: 'a', _meta });
const ask = (id: unknown) =>
  request(id, 'elicitation/create', { message: '?', requestedSchema: { type: 'object', properties: {} } });
const lines = (...values: unknown[]) =>
  values.map((value) => (typeof value === 'string' ? value : JSON.stringify(value))).join('\n');
const MODERN = {
  'io.modelcontextprotocol/protocolVersion': '2026-07-28',
  'io.modelcontextprotocol/clientCapabilities': {},
};

/** Each problem as `line path`. */
async function problems(input: string | Buffer, ...flags: string[]) {
  const { code, stdout } = await mcpwire(['check', '--json', ...flags], { input });
  const found = stdout
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  expect(code).toBe(found.length > 0 ? 1 : 0);
  return found.map(({ line, path }) => `${line} ${path.join('.')}`.trim());
}

test('gives file, line, path and cause, and goes on after a broken line', async () => {
  const log = lines(
    request(1, 'tools/list'),
    '',
    '{"jsonrpc":"2.0","params":[',
    reply(1, { tools: [{ name: 1 }] }),
    '\u009b2J',
  );
  const file = join(folderWith({ 'a.log': `\ufeff${log.replaceAll('\n', '\r\n')}` }), 'a.log');
  const { code, stdout, stderr } = await mcpwire(['check', file]);
  expect(code).toBe(1);
  expect(stdout).toContain(`${file}:3: Not JSON`);
  expect(stdout).toContain(`${file}:4: result.tools.0.name: Invalid input: expected string, received number\n`);
  expect(stdout).toContain(`${file}:5: Not JSON`);
  expect(stdout).not.toMatch(CONTROL);
  expect(stderr).toBe('4 problems in 4 values.\n');
});

test('says what it could not check, and fails on empty input', async () => {
  const { code, stderr } = await mcpwire(['check'], { input: lines(reply(9, {}), request(1, 'acme/x')) });
  expect([code, stderr]).toEqual([0, expect.stringContaining('Only the envelope was checked of 2 messages')]);
  expect(await mcpwire(['check'])).toMatchObject({ code: 1, stderr: expect.stringContaining('no JSON') });
});

test('finds the line in pretty-printed values, in a row or in a list', async () => {
  const frames = [request(1, 'tools/list'), reply(1, { tools: 5 })];
  expect(await problems(frames.map((each) => JSON.stringify(each, undefined, 2)).join('\n'))).toEqual([
    '10 result.tools',
  ]);
  expect(await problems(JSON.stringify(frames, undefined, 2))).toEqual(['11 1.result.tools']);
  expect(await problems('{\n "jsonrpc": "2.0"\n "method": "ping"\n}')).toEqual(['3']);
});

test('--type checks other data', async () => {
  expect(await problems('{\n"resource": 5\n}', '--type', 'OAuthProtectedResourceMetadata')).toEqual(['2 resource']);
  const tools = [{ name: 'a', inputSchema: { type: 'object' } }, { name: 'b' }];
  expect(await problems(lines(tools), '--type', 'Tool')).toEqual(['1 1.inputSchema']);
});

test('names an encoding other than UTF-8', async () => {
  const { stderr } = await mcpwire(['check'], { input: Buffer.from('\ufeff{}', 'utf16le') });
  expect(stderr).toContain('Save it again as UTF-8');
  expect(await problems(Buffer.from(lines(call(1), call('é')), 'latin1'))).toEqual(['2']);
});

describe('an id that both sides use', () => {
  const [content, accept] = [{ content: [] }, { action: 'accept', content: { a: 1 } }];
  const error = (id: number) => frame({ id, error: { code: -32603, message: 'no' } });

  test('finds its own request in any order', async () => {
    const log = lines(
      ...[call(1), ask(1), reply(1, accept), reply(1, content)],
      ...[call(2), ask(2), reply(2, content), reply(2, accept)],
      ...[call(3), ask(3), error(3), reply(3, { action: 'cancel' })],
      ...[ask(4), request(4, 'ping'), reply(4, {}), reply(4, accept)],
      ...[request(5, 'tools/list'), ask('5'), reply(5, { tools: [] })],
    );
    expect(await problems(log)).toEqual([]);
  });

  test('has the fault laid on the response that has it', async () => {
    const log = lines(
      ...[call(1), ask(1), reply(1, { action: 'maybe' }), reply(1, content)],
      ...[request(2, 'tools/list'), request(2, 'ping'), reply(2, { tools: 1 }), reply(2, {})],
    );
    expect(await problems(log)).toEqual(['3 result.action', '7 result.tools']);
  });
});

describe('--revision', () => {
  const link = { content: [{ type: 'resource_link', name: 'a', uri: 'a:b' }] };

  test('knows what an older revision lacks', async () => {
    const log = lines(call(1), reply(1, link), [call(2)], request(3, 'subscriptions/listen'), call(4, MODERN));
    const always = ['4 method', '5 params._meta.io.modelcontextprotocol/protocolVersion'];
    expect(await problems(log, '--revision', '2025-03-26')).toEqual(['2 result.content.0.type', ...always]);
    expect(await problems(log, '--revision', '2025-06-18')).toEqual(['3', ...always]);
  });

  test('knows what the modern one requires', async () => {
    const log = lines(
      ...[call(1, MODERN), reply(1, { resultType: 'input_required', requestState: 's' })],
      ...[request(2, 'tools/list', { _meta: MODERN }), reply(2, { tools: [], ttlMs: '5', cacheScope: 'public' })],
      ask(3),
    );
    expect(await problems(log)).toEqual([]);
    expect(await problems(log, '--revision', '2026-07-28')).toEqual([
      '4 result.resultType',
      '4 result.ttlMs',
      '5 method',
    ]);
  });
});

test('a log far larger than the heap passes, although no request in it is answered', async () => {
  const run = start(['check'], { nodeOptions: ['--max-old-space-size=64'] });
  for (let block = 0; block < 400; block++) {
    const requests = Array.from({ length: 1000 }, (_, index) => call(`${block}-${index}`.padEnd(index % 2 ? 60 : 600)));
    if (!run.child.stdin.write(`${lines(...requests)}\n`)) await once(run.child.stdin, 'drain');
  }
  run.child.stdin.end();
  expect(await run.ended).toEqual({ code: 0, stdout: '', stderr: '0 problems in 400,000 values.\n' });
});

test("a logger's prefix is named as the cause", async () => {
  const { code, stdout } = await mcpwire(['check'], { input: `10:00 [info] sent: ${lines(call(1))}` });
  expect([code, stdout]).toEqual([1, expect.stringMatching(/^stdin:1: Not JSON: text stands before the message/)]);
});
