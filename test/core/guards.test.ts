import * as official from '@modelcontextprotocol/server';
import * as ours from 'mcpwire/server';
import { describe, expect, it } from 'vitest';
import { ZodError } from 'zod';

const VALUES = [
  null,
  'text',
  [],
  {},
  { task: 1 },
  { content: [] },
  { content: 'x' },
  { resultType: 'input_required' },
  { jsonrpc: '2.0', id: 1, method: 'ping' },
  { jsonrpc: '2.0', method: 'notifications/initialized' },
  { jsonrpc: '2.0', id: 1, result: {} },
  { jsonrpc: '2.0', error: { code: -32700, message: '' } },
  {
    method: 'initialize',
    params: { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'a', version: '1' } },
  },
];

it.each([
  'isJSONRPCRequest',
  'isJSONRPCNotification',
  'isJSONRPCResultResponse',
  'isJSONRPCErrorResponse',
  'isJSONRPCResponse',
  'isInitializeRequest',
  'isInitializedNotification',
  'isCallToolResult',
  'isInputRequiredResult',
  'isTaskAugmentedRequestParams',
])('%s picks the same values as the official guard', (guard) => {
  const picked = VALUES.filter((value) => Reflect.get(ours, guard)(value));
  expect(picked).toEqual(VALUES.filter((value) => Reflect.get(official, guard)(value)));
  expect(picked).not.toEqual([]);
});

it('parseJSONRPCMessage gives the message or throws a ZodError', () => {
  ours.preloadSchemas();
  const message = { jsonrpc: '2.0', id: 1, method: 'ping' };
  expect(ours.parseJSONRPCMessage(message)).toEqual(message);
  expect(() => ours.parseJSONRPCMessage({})).toThrow(ZodError);
});

it('the completion assertions name what they found', () => {
  const request = { method: 'completion/complete', params: { ref: { type: 'ref/prompt', name: 'a' } } };
  ours.assertCompleteRequestPrompt(request);
  expect(() => ours.assertCompleteRequestResourceTemplate(request)).toThrow(/refers to a ref\/prompt/);
});

describe('named types', () => {
  it('have guards', () => {
    expect(['user', 'system'].filter(ours.isSpecType.Role)).toEqual(['user']);
  });

  it('have Standard Schemas that answer at once', () => {
    const { validate } = ours.specTypeSchemas.CallToolResult['~standard'];
    expect(validate({})).toEqual({ value: { content: [] } });
    expect(validate({ content: 'x' })).toMatchObject({ issues: [{ path: ['content'] }] });
  });

  it('never throw', () => {
    const deep = JSON.parse(`${'['.repeat(100_000)}${']'.repeat(100_000)}`);
    const trap = {
      get name(): string {
        throw new Error('no name');
      },
    };
    expect(ours.isSpecType.JSONValue(deep)).toBe(false);
    expect(ours.specTypeSchemas.JSONValue['~standard'].validate(deep).issues).toHaveLength(1);
    expect(ours.isSpecType.Tool(trap)).toBe(false);
    expect(ours.specTypeSchemas.Tool['~standard'].validate(trap).issues[0].message).toContain('no name');
  });
});
