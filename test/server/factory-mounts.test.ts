// A factory makes a server for each request, and each of them mounts one server that they share.
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from 'mcpwire/client';
import { mount } from 'mcpwire/gateway';
import { McpServer, memoryBackend, prefixed, providedResource } from 'mcpwire/server';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { INFO, type Json, listen } from '../support/wire.js';
import { instance, soon } from '../tasks/support.js';

function notes() {
  const server = new McpServer({ ...INFO, name: 'notes' });
  const hooks: string[] = [];
  server.registerResource('a', 'x:a', {}, () => ({ contents: [] }));
  server.use('*', ({ method }, _ctx, next) => {
    if (method.endsWith('subscribe')) hooks.push(method);
    return next();
  });
  return { server, hooks };
}

const factoryOver = (inner: McpServer) => () => {
  const outer = new McpServer(INFO);
  mount(outer, inner);
  return outer;
};

async function connect(era: string, handlerFor: (method: string) => Json) {
  const client = new Client(INFO, era === 'legacy' ? { versionNegotiation: { mode: 'legacy' } } : {});
  const [updated, listChanged] = [vi.fn(), vi.fn()];
  client.setNotificationHandler('notifications/resources/updated', updated);
  client.setNotificationHandler('notifications/resources/list_changed', listChanged);
  onTestFinished(() => client.close());
  let streams = 0;
  const fetch = async (url: Json, init: Json) => {
    const response = await handlerFor(init.method).fetch(new Request(url, init));
    if (init.method === 'GET') streams++;
    return response;
  };
  await client.connect('http://localhost/mcp', { fetch });
  await soon(() => (era === 'modern' ? client.ping() : expect(streams).toBe(1)));
  return { client, updated, listChanged };
}

async function heardOnce(...handlers: Json[]): Promise<void> {
  for (const handler of handlers) await soon(() => expect(handler).toHaveBeenCalled());
  await sleep(20);
  for (const handler of handlers) expect(handler).toHaveBeenCalledOnce();
}

describe.each(['modern', 'legacy'])('%s clients of a factory', (era) => {
  it('hear each change of a shared mounted server once', async () => {
    const { server, hooks } = notes();
    const { handler } = instance(factoryOver(server));
    const [first, second] = [await connect(era, () => handler), await connect(era, () => handler)];
    for (const { client } of [first, first, second]) await client.subscribeResource({ uri: 'x:a' });
    await server.sendResourceUpdated({ uri: 'x:a' });
    server.sendResourceListChanged();
    await heardOnce(first.updated, second.updated, first.listChanged, second.listChanged);
    await first.client.unsubscribeResource({ uri: 'x:a' });
    await soon(() => expect(hooks).toEqual(['resources/subscribe', 'resources/subscribe', 'resources/unsubscribe']));
  });

  it("hear a shared gateway's upstream, on whichever instance their stream is", async () => {
    const { server } = notes();
    const gateway = new McpServer(INFO);
    onTestFinished(() => gateway.close());
    mount(gateway, { url: (await listen(server)).url });
    const backend = memoryBackend();
    const [a, b] = [1, 2].map(() => instance(factoryOver(gateway), { backend }).handler);
    const { client, updated } = await connect(era, (method) => (method === 'GET' ? a : b));
    await client.subscribeResource({ uri: 'x:a' });
    await server.sendResourceUpdated({ uri: 'x:a' });
    await soon(() => expect(updated).toHaveBeenCalled());
  });

  it('leave no listener on a shared provider', async () => {
    const listeners = new Set<(event: Json) => void>();
    const item = { ...providedResource('a', 'x:a', {}, () => ({ contents: [] })), watch: () => undefined };
    const shared = {
      resources: { list: () => [item] },
      onChange: (listener: Json) => listeners.add(listener) && (() => void listeners.delete(listener)),
    };
    const { handler } = instance(() => new McpServer(INFO, { providers: [prefixed(shared, 'p')] }));
    const { client, updated } = await connect(era, () => handler);
    await client.subscribeResource({ uri: 'x:a' });
    for (const listener of listeners) listener({ kind: 'resource_updated', uri: 'x:a' });
    await heardOnce(updated);
    await client.close();
    await soon(() => expect(listeners.size).toBe(0));
  });
});
