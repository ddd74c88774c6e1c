import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Client as V1Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as V1Stdio } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as V1Http } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createNotes } from '../server/fixtures/notes.js';
import { INFO, listen } from '../support/wire.js';

const capabilities = { elicitation: {} };
const answer = ({ params }) => ({
  action: 'accept' as const,
  content: params.message === 'Which size?' ? { size: 'large' } : { count: 3 },
});

async function connect(kind: string, over: string) {
  const command = {
    command: process.execPath,
    args: ['--import', 'tsx', 'test/server/fixtures/stdio.ts'],
    env: { MODE: over.endsWith('factory') ? 'factory' : '' },
  };
  const url = over.startsWith('HTTP') && (await listen(over.endsWith('factory') ? createNotes : createNotes())).url;
  if (kind === 'v1') {
    const client = new V1Client(INFO, { capabilities });
    client.setRequestHandler(ElicitRequestSchema, answer);
    await client.connect(url ? new V1Http(url) : new V1Stdio(command));
    onTestFinished(() => client.close());
    return client;
  }
  const client = new Client(INFO, {
    capabilities,
    versionNegotiation: { mode: kind === 'modern' ? 'auto' : 'legacy' },
  });
  client.setRequestHandler('elicitation/create', answer);
  await client.connect(url ? new StreamableHTTPClientTransport(url) : new StdioClientTransport(command));
  onTestFinished(() => client.close());
  expect(client.getProtocolEra()).toBe(kind);
  return client;
}

describe.each(['v1', 'legacy', 'modern'])('the official %s client', (kind) => {
  it.each(['stdio', 'stdio with a factory', 'HTTP', 'HTTP with a factory'])(
    'lists, calls and answers over %s',
    async (over) => {
      const client = await connect(kind, over);

      expect((await client.listTools()).tools.map(({ name }) => name)).toContain('add');
      expect(await client.callTool({ name: 'add', arguments: { a: 2, b: 3 } })).toMatchObject({
        structuredContent: { sum: 5 },
        content: [{ type: 'text', text: '{"sum":5}' }],
      });
      expect((await client.readResource({ uri: 'note://n/7' })).contents).toMatchObject([{ text: 'note 7' }]);
      const { messages } = await client.getPrompt({ name: 'greet', arguments: { name: 'you' } });
      expect(messages).toMatchObject([{ content: { text: 'Hello, you' } }]);

      expect((await client.callTool({ name: 'order' })).content).toEqual([{ type: 'text', text: '3 large' }]);
      // A factory over HTTP makes a new counter for every request.
      const effects = over === 'HTTP with a factory' ? '0' : '1';
      expect((await client.callTool({ name: 'effects' })).content).toEqual([{ type: 'text', text: effects }]);
    },
  );
});
