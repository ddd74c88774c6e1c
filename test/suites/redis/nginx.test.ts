import { fileURLToPath } from 'node:url';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { runIsolated } from '../../conformance/runner.js';
import { collect, headersFor, INFO, modern } from '../../support/wire.js';
import { soon, textOf } from '../../tasks/support.js';
import { startFleet } from './processes.js';

test('three instances behind nginx pass the required server conformance, and that of tasks', async () => {
  expect(await runIsolated(fileURLToPath(new URL('conformance.ts', import.meta.url)))).toBe(0);
}, 600_000);

describe('behind nginx', () => {
  let fleet: Awaited<ReturnType<typeof startFleet>>;
  beforeAll(async () => {
    fleet = await startFleet();
  });
  afterAll(() => fleet.close());

  test('requests take turns among the instances', async () => {
    const message = modern('tools/call', { name: 'pid' });
    const pids = [];
    for (const _ of fleet.instances) {
      const [reply] = await collect(
        fetch(fleet.url, { method: 'POST', headers: headersFor(message), body: JSON.stringify(message) }),
      );
      pids.push(Number(textOf(reply.result)));
    }
    expect(new Set(pids)).toEqual(new Set(fleet.instances.map(({ pid }) => pid)));
  });

  describe.each(['modern', 'legacy'] as const)('the official %s client', (era) => {
    async function connect() {
      const mode = era === 'modern' ? { pin: '2026-07-28' } : 'legacy';
      const client = new Client(INFO, { capabilities: { elicitation: {} }, versionNegotiation: { mode } });
      const heard: unknown[] = [];
      client.setRequestHandler('elicitation/create', ({ params }) => ({
        action: 'accept',
        content: { name: params.message },
      }));
      client.setNotificationHandler('notifications/tools/list_changed', () => void heard.push('tools'));
      client.setNotificationHandler('notifications/resources/updated', ({ params }) => void heard.push(params.uri));
      onTestFinished(() => client.close());
      await client.connect(new StreamableHTTPClientTransport(fleet.url));
      expect(client.getProtocolEra()).toBe(era);
      const uri = 'test://watched-resource';
      if (era === 'modern') await client.listen({ toolsListChanged: true, resourceSubscriptions: [uri] });
      else await client.subscribeResource({ uri });
      const touch = () => client.callTool({ name: 'touch', arguments: { uri } });
      // A legacy client opens its stream in the background.
      await soon(async () => expect(heard.length > 0 || (await touch().then(() => false))).toBe(true));
      return { client, heard, uri, touch };
    }

    test('answers questions', async () => {
      const { client } = await connect();
      for (const _ of fleet.instances)
        expect(textOf(await client.callTool({ name: 'interview' }))).toBe('First? Second?');
    });

    test('cancels a call', async () => {
      const { client, heard } = await connect();
      const controller = new AbortController();
      const options = {
        signal: controller.signal,
        onprogress: ({ progress, total }: { progress: number; total?: number }) =>
          progress === 1 && total === undefined && setTimeout(() => controller.abort(), 500),
      };
      await expect(client.callTool({ name: 'hang' }, options)).rejects.toThrow();
      await soon(() => expect(heard).toContain('tools'));
    });

    test('hears of a change on each instance, once', async () => {
      const { client, heard, uri, touch } = await connect();
      const markEnd = async () => {
        await client.callTool({ name: 'test_trigger_tool_change' });
        await soon(() => expect(heard.at(-1)).toBe('tools'));
      };
      await markEnd();
      heard.length = 0;
      for (const _ of fleet.instances) await touch();
      await markEnd();
      expect(heard.filter((what) => what === uri)).toHaveLength(3);
    });
  });
});
