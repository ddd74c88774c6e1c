// A transport of your own: MCP over a MessagePort, which reaches a worker or a frame. It serves both ends.
// Run: node --import tsx examples/custom-transport.ts
import { Client } from 'mcpwire/client';
import { type JSONRPCMessage, McpServer, type Transport } from 'mcpwire/server';

class PortTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  readonly #port: MessagePort;

  constructor(port: MessagePort) {
    this.#port = port;
  }

  async start(): Promise<void> {
    this.#port.onmessage = ({ data }) => this.onmessage?.(data);
    this.#port.addEventListener('close', () => this.onclose?.());
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#port.postMessage(message);
  }

  async close(): Promise<void> {
    this.#port.close();
  }
}

const server = new McpServer({ name: 'greeter', version: '1.0.0' });
server.registerTool('greet', {}, () => 'Hello over a port');
const client = new Client({ name: 'caller', version: '1.0.0' });

const { port1, port2 } = new MessageChannel();
await server.connect(new PortTransport(port1));
await client.connect(new PortTransport(port2));
console.log((await client.callTool({ name: 'greet' })).content);
await client.close();
