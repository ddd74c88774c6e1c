// Calls the bad server, at a URL or else as a child, and prints how each call ended.
import { fileURLToPath } from 'node:url';
import { Client } from 'mcpwire/client';
import { StdioClientTransport } from 'mcpwire/client/stdio';

const args = ['--import', 'tsx', fileURLToPath(new URL('bad-server.ts', import.meta.url))];
const client = new Client({ name: 'capped', version: '1.0.0' }, { versionNegotiation: { mode: 'legacy' } });
client.onerror = () => undefined;
await client.connect(process.argv[2] ?? new StdioClientTransport({ command: process.execPath, args }));
const outcomes: Record<string, string> = {};
for (const name of ['nesting', 'values', 'items', 'fine', 'size']) {
  outcomes[name] = await client.callTool({ name }).then(() => 'resolved', String);
}
console.log(JSON.stringify(outcomes));
await client.close();
