import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { INFO, listen } from '../support/wire.js';
import { ERAS, fixture, gatewayOf, isRunning, json, PATIENT, SOON, scratchFile, text, toolNames } from './support.js';

describe.each(ERAS)('the official %s client', (era) => {
  it.each(['stdio', 'HTTP'])('uses a published server and a legacy one that asks, over %s', async (over) => {
    const memory = {
      command: process.execPath,
      args: ['node_modules/@modelcontextprotocol/server-memory/dist/index.js'],
      env: { MEMORY_FILE_PATH: scratchFile() },
      waitMs: PATIENT,
    };
    const mcpServers = { memory, old: fixture('legacy') };
    const gateway = over === 'HTTP' ? gatewayOf(mcpServers) : undefined;
    const client = new Client(INFO, {
      capabilities: { elicitation: {}, sampling: {} },
      versionNegotiation: { mode: era === 'modern' ? 'auto' : 'legacy' },
    });
    client.setRequestHandler('elicitation/create', ({ params }) => ({
      action: 'accept',
      content: { word: `${params.message}!` },
    }));
    client.setRequestHandler('sampling/createMessage', () => ({
      role: 'assistant',
      model: 'test',
      content: { type: 'text', text: 'Sampled' },
    }));
    await client.connect(
      gateway
        ? new StreamableHTTPClientTransport((await listen(gateway)).url)
        : new StdioClientTransport(fixture('gateway', {}, JSON.stringify(mcpServers))),
    );
    onTestFinished(() => client.close());
    expect(client.getProtocolEra()).toBe(era);

    expect(await toolNames(client)).toEqual(expect.arrayContaining(['memory_read_graph', 'old_ask']));
    const entities = [{ name: 'tea', entityType: 'drink', observations: ['hot'] }];
    await text(client, 'memory_create_entities', { entities });
    const graph = await client.callTool({ name: 'memory_read_graph', arguments: {} });
    expect(graph.structuredContent).toMatchObject({ entities });
    expect(await json(client, 'old_ask', { secret: 'Tea' })).toEqual({ word: 'Tea!' });
    expect(await json(client, 'old_sample')).toMatchObject({ text: 'Sampled' });

    const [pid] = await json(client, 'old_pids');
    await client.close();
    await gateway?.close();
    await vi.waitFor(() => expect(isRunning(pid)).toBe(false), SOON);
  });
});
