import { Ajv2020 } from 'ajv/dist/2020.js';
import { anthropicTools, geminiTools, openAiChatTools, openAiTools } from 'mcpwire/host';
import { afterAll, describe, expect, test } from 'vitest';
import { CASES, echoClient } from './tools.js';

const client = await echoClient();
afterAll(() => client.close());
const ajv = new Ajv2020({ strict: false, validateFormats: false });

test.each(Object.entries(CASES))(
  'the arguments of "%s" survive strict mode',
  async (name, [, sent, received = sent]) => {
    const { tools, run } = await openAiTools(client, { strict: true });
    const tool = tools.find((each) => each.name === name);
    expect(tool.strict).toBe(true);
    expect(ajv.validate(tool.parameters, sent), JSON.stringify([ajv.errors, tool])).toBe(true);
    const [{ output }] = await run([{ type: 'function_call', call_id: '1', name, arguments: JSON.stringify(sent) }]);
    expect(JSON.parse(output)).toEqual(received);
  },
);

/** Another server, with tools as they are found in the wild. */
function peer(tools, result?) {
  const calls = [];
  const callTool = async (params) => {
    calls.push(params);
    if (result instanceof Error) throw result;
    return result ?? { content: [] };
  };
  const listed = tools.map((tool) => ({ inputSchema: { type: 'object' }, ...tool }));
  return { calls, callTool, listTools: async () => ({ tools: listed }) };
}

test('names that an API refuses are changed, and changed back', async () => {
  const names = ['files.read', 'files_read', '3d', '天气', 'x'.repeat(100)];
  const server = peer(names.map((name) => ({ name })));
  const { tools, run } = await anthropicTools(server);
  for (const { name } of tools) expect(name).toMatch(/^[a-z_][\w-]{0,63}$/i);
  expect(tools[1].name).toBe('files_read');
  await run(tools.map(({ name }) => ({ type: 'tool_use', id: name, name, input: {} })));
  expect(server.calls.map(({ name }) => name)).toEqual(names);
});

test('a broken schema becomes a valid one, and one with open arguments is not strict', async () => {
  const properties = {
    a: { type: 'string', required: true },
    b: { $ref: '#/nowhere' },
    c: { type: 'array', items: [{}] },
    d: true,
  };
  const server = peer([
    { name: 'broken', inputSchema: { type: 'object', properties, $schema: 'http://json-schema.org/draft-04/schema#' } },
    { name: 'open', inputSchema: { type: 'object', additionalProperties: { type: 'string' } } },
  ]);
  for (const { input_schema } of (await anthropicTools(server)).tools)
    expect(ajv.validateSchema(input_schema)).toBe(true);
  expect((await openAiTools(server, { strict: true })).tools.map(({ strict }) => strict)).toEqual([true, false]);
});

const FORMATS = {
  anthropic: async (server, options?) =>
    (await anthropicTools(server)).run(
      [{ type: 'text' }, { type: 'tool_use', id: '1', name: 't', input: {} }],
      options,
    ),
  openAi: async (server) =>
    (await openAiTools(server)).run([
      { type: 'reasoning' },
      { type: 'function_call', call_id: '1', name: 't', arguments: '' },
    ]),
  chat: async (server) =>
    (await openAiChatTools(server)).run({ tool_calls: [{ id: '1', function: { name: 't', arguments: '{}' } }] }),
  gemini: async (server) =>
    (await geminiTools(server)).run({ parts: [{ text: 'a' }, { functionCall: { id: '1', name: 't' } }] }),
};

describe('a result', () => {
  const each = (result) => Promise.all(Object.values(FORMATS).map((run) => run(peer([{ name: 't' }], result))));

  test('carries its image', async () => {
    const url = 'data:image/png;base64,AAAA';
    const [anthropic, openAi, chat, gemini] = await each({
      content: [
        { type: 'text', text: 'A cat' },
        { type: 'image', mimeType: 'image/png', data: 'AAAA' },
      ],
    });
    expect(anthropic[0].content[1]).toEqual({
      type: 'image',
      source: { type: 'base64', media_type: 'image/png', data: 'AAAA' },
    });
    expect(openAi[0].output).toEqual([
      { type: 'input_text', text: 'A cat' },
      { type: 'input_image', image_url: url },
    ]);
    expect(chat).toMatchObject([
      { role: 'tool', tool_call_id: '1' },
      { role: 'user', content: [{}, { image_url: { url } }] },
    ]);
    expect(gemini[0].functionResponse).toEqual({
      id: '1',
      name: 't',
      response: { output: 'A cat' },
      parts: [{ inlineData: { mimeType: 'image/png', data: 'AAAA' } }],
    });
  });

  test.each([new Error('Gone'), { isError: true, content: [{ type: 'text', text: 'Gone' }] }])(
    'says that the call failed',
    async (result) => {
      const [anthropic, openAi, chat, gemini] = await each(result);
      expect(anthropic).toEqual([
        { type: 'tool_result', tool_use_id: '1', is_error: true, content: [{ type: 'text', text: 'Gone' }] },
      ]);
      expect([openAi[0].output, chat[0].content]).toEqual(['Error:\nGone', 'Error:\nGone']);
      expect(gemini[0].functionResponse.response).toEqual({ error: 'Gone' });
    },
  );

  test.each([
    [{ content: [{ type: 'text', text: '' }] }, 'no output'],
    [{ content: [], structuredContent: { n: 12 } }, '12'],
    [{ content: [{ type: 'image', mimeType: 'image/svg+xml', data: 'AAAA' }] }, 'cannot be shown'],
    [{ content: [{ type: 'resource', resource: { uri: 'note://a', text: 'Milk' } }] }, 'Milk'],
    [{ content: [{ type: 'resource_link', name: 'a', uri: 'note://a' }] }, 'note://a'],
    [{ content: [{ type: 'text', text: 'Secret', annotations: { audience: ['user'] } }] }, 'no output'],
  ])('%j is told as text', async (result, text) => {
    for (const converted of await each(result)) expect(JSON.stringify(converted)).toContain(text);
  });
});

test('a tool that the model was not given, or arguments that are no JSON, reach no server', async () => {
  const server = peer([{ name: 'read' }, { name: 'erase' }]);
  const { run } = await openAiTools(server, { tools: (await server.listTools()).tools.slice(0, 1) });
  const calls = [
    ['erase', '{}'],
    ['read', '{"a":'],
    ['read', '[]'],
  ];
  const outputs = await run(
    calls.map(([name, args]) => ({ type: 'function_call', call_id: name, name, arguments: args })),
  );
  expect(outputs.map(({ output }) => output).join()).toMatch(/no tool named erase.*not valid JSON.*not an object/s);
  expect(server.calls).toEqual([]);
});

test('a run that is aborted rejects', async () => {
  await expect(
    FORMATS.anthropic(peer([{ name: 't' }], new Error('Gone')), { signal: AbortSignal.abort() }),
  ).rejects.toThrow('aborted');
});

test('what an API refuses is moved to the description, or gives up strict mode', async () => {
  const toolOf = (field) => ({ tools: [{ name: 't', inputSchema: { type: 'object', properties: { field } } }] });
  const choices = (count, length) => ({ enum: Array.from({ length: count }, (_, n) => String(n).padEnd(length, 'x')) });
  const declare = async (field, strict) => (await openAiTools(undefined, { ...toolOf(field), strict })).tools[0];
  expect((await declare(choices(250, 100), true)).strict).toBe(true);
  expect((await declare(choices(251, 100), true)).strict).toBe(false);
  expect((await declare(choices(200, 601), true)).strict).toBe(false);
  const { parameters } = await declare({ type: 'string', pattern: '^(?!x)' }, false);
  expect(parameters.properties.field).toEqual({ type: 'string', description: 'Must match /^(?!x)/' });
  const { tools } = await geminiTools(undefined, toolOf({ type: 'array', items: { type: 'string' }, maxItems: 1000 }));
  const { field } = tools[0].functionDeclarations[0].parametersJsonSchema.properties;
  expect(field).toEqual({ type: 'array', items: { type: 'string' }, description: '{"maxItems":1000}' });
});
