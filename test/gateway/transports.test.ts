import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { Client, ClientCredentialsProvider } from 'mcpwire/client';
import { McpServer } from 'mcpwire/server';
import { serveWebSocket } from 'mcpwire/websocket';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startIssuer } from '../support/issuer.js';
import { INFO, type Json, legacy, listen, MODERN } from '../support/wire.js';
import { ERAS, fixture, gatewayOf, heard, json, remote, SOON, text, toolNames } from './support.js';

const RESOURCE = 'https://gateway.example.com/mcp';

function asking(): McpServer {
  const server = new McpServer(INFO);
  server.registerTool('ask', {}, async (ctx) => {
    await ctx.progress(1);
    await ctx.mcpReq.log('info', 'asking');
    return (await ctx.ask('Go?', { type: 'object', properties: {} })).action;
  });
  server.registerTool('whoami', {}, (ctx) => String(ctx.http?.authInfo?.clientId));
  return server;
}

async function urlOf(listener: Json): Promise<string> {
  const http = createServer(listener).listen(0, '127.0.0.1');
  await once(http, 'listening');
  onTestFinished(() => void http.close().closeAllConnections());
  return `http://127.0.0.1:${(http.address() as AddressInfo).port}/`;
}

const UPSTREAMS = {
  async SSE(server: McpServer) {
    const sessions = new Map<string, SSEServerTransport>();
    return urlOf(async (req, res) => {
      const session = sessions.get(req.url.split('sessionId=')[1]);
      if (session) return session.handlePostMessage(req, res);
      if (req.method !== 'GET') return res.writeHead(405).end();
      const transport = new SSEServerTransport('/messages', res);
      sessions.set(transport.sessionId, transport);
      await server.connect(transport as Json);
    });
  },
  async WebSocket(server: McpServer) {
    const sockets = await serveWebSocket(server, { port: 0, auth: false });
    onTestFinished(() => sockets.close());
    return sockets.url;
  },
};

describe.each(ERAS)('a %s caller', (era) => {
  it.each(Object.entries(UPSTREAMS))('gets progress, logs, questions and changes over %s', async (_name, serve) => {
    const server = asking();
    const gateway = gatewayOf({ up: { url: await serve(server) } });
    const client = await remote((await listen(gateway)).url, era, (each) =>
      each.setRequestHandler('elicitation/create', () => ({ action: 'decline' })),
    );
    const [logs, changes] = [heard(client, 'message'), heard(client, 'tools/list_changed')];
    const onprogress = vi.fn();
    expect(await client.callTool({ name: 'ask' }, { onprogress })).toMatchObject({ content: [{ text: 'decline' }] });
    expect([onprogress.mock.calls, logs]).toMatchObject([[[{ progress: 1 }]], [{ data: 'asking' }]]);
    server.registerTool('grown', {}, () => 'grown');
    await vi.waitFor(() => expect(changes).not.toEqual([]), SOON);
    expect(await toolNames(client)).toContain('grown');
    expect(gateway.errors).toEqual([]);
  });

  it('needs a token, which stays at the gateway, and keeps its own process of a legacy server', async () => {
    const issuer = await startIssuer();
    onTestFinished(() => issuer.close());
    let upstreamUrl = '';
    issuer.metadata.token_endpoint = await urlOf(async (_req, res) => {
      const access_token = await issuer.token({ aud: upstreamUrl, client_id: 'gateway' });
      res.writeHead(200, { 'content-type': 'application/json' });
      res.end(JSON.stringify({ access_token, token_type: 'Bearer' }));
    });
    const spare = await listen(asking());
    upstreamUrl = spare.url.href;
    await spare.close();
    await listen(asking(), { port: spare.port, auth: { issuer: issuer.url, resource: upstreamUrl } });

    const authProvider = new ClientCredentialsProvider({ clientId: 'gateway', clientSecret: 'secret' });
    const gateway = gatewayOf({ oauth: { url: upstreamUrl, authProvider }, old: fixture('legacy') });
    const { url, post } = await listen(gateway, { auth: { issuer: issuer.url, resource: RESOURCE } });
    expect((await post(legacy('tools/list'))).status).toBe(401);

    const connect = async (sub: string) => {
      const token = await issuer.token({ aud: RESOURCE, sub });
      const client = new Client(INFO, { versionNegotiation: { mode: era === 'modern' ? { pin: MODERN } : 'legacy' } });
      client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { word: sub } }));
      await client.connect(url, { authProvider: { token: () => token } });
      onTestFinished(() => client.close());
      return client;
    };
    const [ada, bob] = [await connect('ada'), await connect('bob')];
    expect(await text(ada, 'oauth_whoami')).toBe('gateway');
    const pids = await json(ada, 'old_pids');
    expect(await json(bob, 'old_pids')).not.toEqual(pids);
    const answers = await Promise.all([ada, bob].map((client) => json(client, 'old_ask', { secret: '' })));
    expect(answers).toEqual([{ word: 'ada' }, { word: 'bob' }]);
    expect(await json(ada, 'old_pids')).toEqual(pids);
    expect(gateway.errors).toEqual([]);
  });
});
