// Serves the weather example and calls it once. At a terminal it then serves on.
import { Client } from 'mcpwire/client';
import { serve } from 'mcpwire/node';
import { server } from './weather.js';

const running = await serve(server, { port: Number(process.env.PORT ?? 0) });
console.log(`Serving ${running.url}`);

const client = new Client({ name: 'example', version: '1.0.0' });
await client.connect(running.url);
const { tools } = await client.listTools();
const result = await client.callTool({ name: 'to_fahrenheit', arguments: { celsius: 20 } });
console.log(`Revision ${client.getNegotiatedProtocolVersion()}, tools: ${tools.map(({ name }) => name).join(', ')}`);
console.log('to_fahrenheit({ celsius: 20 }) gives', result.structuredContent);
await client.close();

if (process.stdout.isTTY) console.log('Point any MCP client at that URL. Ctrl+C stops it.');
else await running.close();
