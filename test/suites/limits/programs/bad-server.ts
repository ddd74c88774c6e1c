// Answers each call with the excess that its name asks for. With an argument it serves WebSocket, and prints its port.
import type { AddressInfo } from 'node:net';
import { createInterface } from 'node:readline';
import { WebSocketServer } from 'ws';

const RESULTS: Record<string, () => string> = {
  nesting: () => `{"content":[],"more":${'['.repeat(200_000)}${']'.repeat(200_000)}}`,
  values: () => `{"content":[],"more":[${'{},'.repeat(10_000_000)}0]}`,
  items: () => `{"content":[${'{},'.repeat(990_000)}{}]}`,
  size: () => `{"content":[],"more":"${'x'.repeat(70 << 20)}"}`,
  fine: () => `{"content":[],"more":"${'x'.repeat(10 << 20)}"}`,
};
const HANDSHAKE = {
  protocolVersion: '2025-11-25',
  capabilities: { tools: {} },
  serverInfo: { name: 'bad', version: '1' },
};

function answer(text: string, send: (reply: string) => void): void {
  const { id, method, params } = JSON.parse(text);
  if (id === undefined) return;
  const result = RESULTS[params?.name]?.() ?? JSON.stringify(method === 'initialize' ? HANDSHAKE : { tools: [] });
  send(`{"jsonrpc":"2.0","id":${id},"result":${result}}`);
}

if (process.argv[2]) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 }, () =>
    console.log((server.address() as AddressInfo).port),
  );
  server.on('connection', (ws) =>
    ws.on('error', () => undefined).on('message', (data) => answer(String(data), (reply) => ws.send(reply))),
  );
} else createInterface({ input: process.stdin }).on('line', (line) => answer(line, console.log));
