// Runs on mcpwire and, with its imports renamed, on the official SDK.
import { Client, StreamableHTTPClientTransport } from 'mcpwire/client';
import { StdioClientTransport } from 'mcpwire/client/stdio';
import { workOnRequest } from './loop.js';
import { callTool, type Era } from './operations.js';

export interface ClientSettings {
  era: Era;
  /** A URL, or the arguments that make Node run a stdio server. */
  server: string | string[];
}

const { era, server }: ClientSettings = JSON.parse(String(process.argv[2]));

const client = new Client(
  { name: 'bench', version: '1.0.0' },
  { versionNegotiation: { mode: era === 'modern' ? 'auto' : 'legacy' } },
);
await client.connect(
  typeof server === 'string'
    ? new StreamableHTTPClientTransport(new URL(server))
    : new StdioClientTransport({ command: process.execPath, args: server }),
);
if (client.getProtocolEra() !== era) throw new Error(`The client negotiated ${client.getProtocolEra()}, not ${era}`);
await client.listTools();

const { params, isRight } = callTool();
workOnRequest(async () => {
  const result = await client.callTool({ name: String(params.name), arguments: params.arguments });
  if (!isRight(result)) throw new Error(`wrong result: ${JSON.stringify(result)}`);
});
