// The least that any server must do: parse the request, validate the arguments and reply. It is not a valid MCP server.
import type { WebSocket } from 'ws';
import * as z from 'zod';
import { driveFetch, driveMessages, listen, listenOnBun, start } from './faces.js';
import { explain, read, search, tools, topicSchema } from './workload.js';

interface Call {
  id?: number;
  method: string;
  params: { name: string; uri: string; arguments: unknown; protocolVersion: string };
}

const schemas = new Map(tools.map(({ name, schema }) => [name, schema]));
let listed: object[] | undefined;

function resultOf({ method, params }: Call): Promise<object> | object | undefined {
  switch (method) {
    case 'tools/call': {
      const schema = schemas.get(params.name);
      return schema && search(schema.parse(params.arguments));
    }
    case 'tools/list':
      listed ??= tools.map(({ schema, ...tool }) => ({
        ...tool,
        inputSchema: z.toJSONSchema(schema, { io: 'input' }),
      }));
      return { tools: listed };
    case 'resources/read':
      return read(params.uri);
    case 'prompts/get':
      return explain(topicSchema.parse(params.arguments));
    default:
      return { protocolVersion: params.protocolVersion };
  }
}

let listText: string | undefined;

async function answer(text: string): Promise<string> {
  const call: Call = JSON.parse(text);
  if (call.id === undefined) return '';
  if (call.method === 'tools/list') listText ??= JSON.stringify(resultOf(call));
  return `{"jsonrpc":"2.0","id":${call.id},"result":${call.method === 'tools/list' ? listText : JSON.stringify(await resultOf(call))}}`;
}

const headers = { 'content-type': 'application/json' };

async function respond(request: Request): Promise<Response> {
  const body = await answer(await request.text());
  return new Response(body, { status: body ? 200 : 202, headers });
}

const ready: (() => void)[] = [];

/** Serves requests in a row once all ready sockets have been read, as mcpwire does. That keeps the caches warm. */
function afterAllReads(callback: () => void): void {
  if (ready.push(callback) > 1) return;
  setImmediate(() => {
    for (const each of ready.splice(0)) each();
  });
}

await start({
  http: () =>
    listen((req, res) => {
      const chunks: Buffer[] = [];
      req.on('data', (chunk) => chunks.push(chunk));
      const reply = async (): Promise<void> => {
        const body = await answer(Buffer.concat(chunks).toString());
        res
          .writeHead(body ? 200 : 202, {
            'content-type': 'application/json',
            'content-length': Buffer.byteLength(body),
          })
          .end(body);
      };
      req.on('end', () => afterAllReads(reply));
    }),

  stdio() {
    let partial = '';
    process.stdin.setEncoding('utf8').on('data', async (chunk: string) => {
      const lines = chunk.split('\n');
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? '';
      const replies = (await Promise.all(lines.map(answer))).filter(Boolean);
      if (replies.length > 0) process.stdout.write(`${replies.join('\n')}\n`);
    });
  },

  bun: () => listenOnBun(respond),
  fetch: () => driveFetch(respond),
  message: () => driveMessages(async (call: Call) => ({ jsonrpc: '2.0', id: call.id, result: await resultOf(call) })),

  async websocket() {
    const { WebSocketServer } = await import('ws');
    const serveSocket = (socket: WebSocket): void => {
      socket.on('message', async (data) => {
        const reply = await answer(String(data));
        if (reply) socket.send(reply);
      });
    };
    await listen(undefined, (server) => new WebSocketServer({ server }).on('connection', serveSocket));
  },
});
