// Calls each named tool of a bad server, and prints how each call ended. It runs with a small heap.
import { Client } from 'mcpwire/client';

const [url = '', ...names] = process.argv.slice(2);
const client = new Client({ name: 'small', version: '1.0.0' });
await client.connect(url);
const outcomes: Record<string, string> = {};
for (const name of names) outcomes[name] = await client.callTool({ name }).then(() => 'resolved', String);
console.log(JSON.stringify(outcomes));
await client.close();
