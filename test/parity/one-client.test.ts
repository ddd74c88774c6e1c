import { Client } from 'mcpwire/client';
import { InMemoryTransport, McpServer } from 'mcpwire/server';
import { expect, onTestFinished, test } from 'vitest';

const info = { name: 'one', version: '1.0.0' };

/** The official SDK would keep this client on the handshake, where `server.listRoots()` needs no request to ride on. */
async function connectModern(mcp: McpServer) {
  const client = new Client(info);
  let asked = 0;
  client.setRequestHandler('roots/list', () => ({ roots: [{ uri: `file:///${++asked}` }] }));
  const [near, far] = InMemoryTransport.createLinkedPair();
  await Promise.all([mcp.connect(far), client.connect(near)]);
  onTestFinished(() => client.close());
  expect(client.getProtocolEra()).toBe('modern');
  return client;
}

test('a connected server asks its modern client through the running call, as often as it likes', async () => {
  const mcp = new McpServer(info);
  const firstRoot = async () => (await mcp.server.listRoots()).roots[0]?.uri;
  mcp.registerTool('twice', {}, async () => `${await firstRoot()} ${await firstRoot()}`);
  const client = await connectModern(mcp);
  expect((await client.callTool({ name: 'twice' })).content).toEqual([{ type: 'text', text: 'file:///1 file:///2' }]);
  await expect(firstRoot()).rejects.toThrow('ctx.mcpReq.listRoots()');
});

test('among several calls it needs to be told which', async () => {
  const mcp = new McpServer(info, { onerror: () => {} });
  mcp.registerTool('hang', {}, () => new Promise<string>(() => {}));
  mcp.registerTool('guess', {}, async () => `${(await mcp.server.listRoots()).roots.length}`);
  mcp.registerTool('tell', {}, async ({ mcpReq }) => {
    return `${(await mcp.server.listRoots(undefined, { relatedRequestId: mcpReq.id })).roots.length}`;
  });
  const client = await connectModern(mcp);
  client.callTool({ name: 'hang' }).catch(() => {});
  expect(await client.callTool({ name: 'guess' })).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining('ctx.mcpReq.listRoots()') }],
  });
  expect((await client.callTool({ name: 'tell' })).content).toEqual([{ type: 'text', text: '1' }]);
});
