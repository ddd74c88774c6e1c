// Calls a tool at a URL, prints how that ended, and closes twice. The process must then end by itself.
import { Client } from 'mcpwire/client';

const client = new Client({ name: 'once', version: '1.0.0' }, { versionNegotiation: { mode: 'legacy' } });
await client.connect(String(process.argv[2]));
console.log(await client.callTool({ name: 'work' }, { timeout: 200 }).then(() => 'resolved', String));
await client.close();
await client.close();
