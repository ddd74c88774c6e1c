import { McpServer } from 'mcpwire/server';
import { MockTransport, testClient } from 'mcpwire/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';

function build(): McpServer {
  const server = new McpServer({ name: 'shop', version: '1.0.0' });
  server.registerTool('kind', { inputSchema: z.object({ value: z.unknown() }) }, ({ value }) => typeof value);
  server.registerTool('whoami', { scopes: ['read'] }, (ctx) => `${ctx.http?.authInfo?.subject}`);
  server.registerTool('order', {}, async (ctx) => {
    const requestedSchema = { type: 'object', properties: { size: { type: 'string' } } } as const;
    const first = await ctx.mcpReq.elicitInput({ message: 'Size?', requestedSchema });
    const second = await ctx.mcpReq.elicitInput({ message: 'Another?', requestedSchema });
    return `${first.content?.size} ${second.action}`;
  });
  server.registerTool('think', {}, async (ctx) => {
    const { content } = await ctx.mcpReq.requestSampling({ messages: [], maxTokens: 5 });
    return `${Object(content).text} ${(await ctx.mcpReq.listRoots()).roots[0].uri}`;
  });
  return server;
}

describe.each(['modern', 'legacy'] as const)('testClient on the %s era', (era) => {
  async function say(name: string, options = {}, args = {}, source: unknown = build()) {
    const client = await testClient(source, { era, ...options });
    onTestFinished(() => client.close());
    expect(client.getProtocolEra()).toBe(era);
    return Object((await client.callTool({ name, arguments: args })).content[0]).text;
  }

  test('serialises for real', async () => {
    expect(await say('kind', {}, { value: new Date() })).toBe('string');
  });

  test('calls as the given user', async () => {
    expect(await say('whoami', { authInfo: { subject: 'ada', scopes: ['read'] } })).toBe('ada');
    await expect(say('whoami')).rejects.toThrow();
  });

  test('plays answers from a list, a value or a function', async () => {
    expect(await say('order', { answers: [{ size: 'L' }, 'decline'] })).toBe('L decline');
    expect(await say('order', { answers: { elicitation: { action: 'accept', content: { size: 'S' } } } })).toBe(
      'S accept',
    );
    expect(await say('order', { answers: { elicitation: ({ message }) => ({ size: message }) } })).toBe('Size? accept');
    expect(await say('think', { answers: { sampling: 'Yes', roots: [{ uri: 'file:///a' }] } })).toBe('Yes file:///a');
  });

  test('names the question that has no answer', async () => {
    expect(await say('order', { answers: [{ size: 'L' }] }).catch(String)).toMatch(
      /no elicitation answer left.*Another/,
    );
  });

  test('takes a factory', async () => {
    const factory = vi.fn(build);
    expect(await say('whoami', { authInfo: { subject: 'bob', scopes: ['read'] } }, {}, factory)).toBe('bob');
    expect(factory).toHaveBeenCalledExactlyOnceWith({ era, authInfo: expect.objectContaining({ subject: 'bob' }) });
  });
});

test('MockTransport records what is sent, and plays the other end', async () => {
  const transport = new MockTransport();
  await build().connect(transport);
  transport.deliver({ jsonrpc: '2.0', id: 1, method: 'ping' });
  expect(await transport.next()).toEqual({ jsonrpc: '2.0', id: 1, result: {} });
  transport.deliver('not JSON');
  expect(await transport.next()).toMatchObject({ error: { code: -32700 } });
  const waiting = transport.next();
  await transport.close();
  await expect(waiting).rejects.toThrow('closed');
  expect(transport.sent).toHaveLength(2);
});
