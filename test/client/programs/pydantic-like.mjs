// A legacy server that treats an unknown method as the 1.x Python SDK does. It logs it, with plain logging or with Rich,
// or it crashes, as versions before 1.9.4 do.
import { createInterface } from 'node:readline';

const style = process.argv[2];
const indent = ' '.repeat(style === 'rich' ? 29 : 0);
const field = `${indent}PingRequest.method\n${indent}  Input should be 'ping' [input_value='server/discover']\n`;
const start = `${style === 'rich' ? '[01/02/27 10:00:00] WARNING  ' : 'WARNING:root:'}Failed to validate request:`;
const result = { protocolVersion: '2025-11-25', capabilities: {}, serverInfo: { name: 'python', version: '1' } };

function crash(cause) {
  process.stderr.write(`  + Exception Group Traceback (most recent call last):\n  |   File "server.py"\n${cause}`);
  process.exit(1);
}

console.error('Démarré');
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method } = JSON.parse(line);
  const isProbe = method === 'server/discover';
  if (style === 'broken') crash('    | KeyError: API_KEY\n');
  if (isProbe && style === 'crashing') crash(field.repeat(40));
  if (isProbe) process.stderr.write(`${start} 31 validation errors\n${field.repeat(128)}`);
  else if (method === 'ping') console.error(`${start} Received request before initialization was complete`);
  else console.error(`${indent}INFO ${method}`);
  const outcome = method === 'initialize' ? { result } : { error: { code: -32602, message: 'Invalid parameters' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...outcome }));
}
