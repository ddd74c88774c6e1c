// Bridges the stdio server that its settings name to HTTP.
import { createGateway } from 'mcpwire/gateway';
import { serve } from 'mcpwire/node';

const { command, args } = JSON.parse(process.argv[2] ?? '{}');
const { url } = await serve(createGateway({ mcpServers: { upstream: { command, args } } }), { port: 0 });
process.send?.({ url: url.href });
