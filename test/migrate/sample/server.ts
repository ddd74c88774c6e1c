import { McpServer, ResourceTemplate } from '@modelcontextprotocol/sdk/server/mcp.js';
import type { RequestHandlerExtra } from '@modelcontextprotocol/sdk/shared/protocol.js';
import {
  ErrorCode,
  McpError,
  type ServerNotification,
  type ServerRequest,
  SubscribeRequestSchema,
} from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';

type Extra = RequestHandlerExtra<ServerRequest, ServerNotification>;

const text = (value: unknown) => ({ content: [{ type: 'text' as const, text: JSON.stringify(value) }] });

async function halfway({ _meta, sendNotification }: Extra) {
  const progressToken = _meta?.progressToken ?? 0;
  await sendNotification({ method: 'notifications/progress', params: { progressToken, progress: 1, total: 2 } });
}

function logged<Handler>(handler: Handler): Handler {
  return handler;
}

export function createServer() {
  const server = new McpServer({ name: 'sample', version: '1' }, { capabilities: { resources: { subscribe: true } } });

  server.tool('add', 'Adds', { a: z.number(), b: z.number().default(2) }, async ({ a, b }, extra) => {
    await halfway(extra);
    await new Promise((resolve) => setTimeout(resolve, 20));
    return text([a + b, extra.signal.aborted, typeof extra.requestId]);
  });
  server.tool('who', { readOnlyHint: true }, ({ authInfo, requestInfo }) =>
    text([authInfo?.clientId, requestInfo?.headers['x-team']]),
  );
  server.tool('empty', {}, (args, extra) => text([args, extra.requestInfo?.url?.pathname]));
  server.tool(
    'wrapped',
    'Through a wrapper',
    { n: z.number() },
    // biome-ignore lint/suspicious/noExplicitAny: handlers in real projects are often untyped
    logged((args: { n: number }, more: any) => text([args.n, more.signal.aborted, more.authInfo.clientId])),
  );
  server.tool('slow', () => new Promise(() => {}));
  server.prompt('greet', 'Greets', { name: z.string() }, ({ name }, extra) => ({
    messages: [{ role: 'user', content: { type: 'text', text: `${name} ${extra.authInfo?.clientId}` } }],
  }));
  server.resource('note', new ResourceTemplate('note://n/{id}', { list: undefined }), (uri, { id }, { signal }) => ({
    contents: [{ uri: uri.href, text: `${id} ${signal.aborted}` }],
  }));
  server.server.setRequestHandler(SubscribeRequestSchema, (request) => {
    throw new McpError(ErrorCode.InvalidParams, 'Not this one', request.params.uri);
  });
  return server;
}
