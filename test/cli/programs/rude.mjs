// A legacy server that puts control characters wherever it can, and does not exit when its input ends.
import { createInterface } from 'node:readline';

const BAD = '\u001b]0;title\u0007\u001b[2J\u009b31m\u0090\b\r\u202e\u2066\u007f!';
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const tool = (name) => ({
  name,
  description: BAD,
  inputSchema: { type: 'object', properties: { [BAD]: { type: BAD } } },
});
const field = { type: 'string', title: BAD, description: BAD, enum: [BAD] };
let callId;

console.error(`rude is ${process.pid} ${BAD}`);
setInterval(() => {}, 1000);
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (method === 'initialize') {
    const serverInfo = { name: BAD, version: BAD };
    send({ id, result: { protocolVersion: '2025-11-25', capabilities: { tools: {}, logging: {} }, serverInfo } });
  } else if (method === 'tools/list') send({ id, result: { tools: [tool('shout'), tool('fail'), tool(BAD)] } });
  else if (params?.name === 'shout') {
    callId = id;
    send({ method: 'notifications/progress', params: { ...params._meta, progress: 1, message: BAD } });
    send({ method: 'notifications/message', params: { level: 'info', data: BAD } });
    const requestedSchema = { type: 'object', properties: { field } };
    send({ id: 'q', method: 'elicitation/create', params: { message: BAD, requestedSchema } });
  } else if (id === 'q') send({ id: callId, result: { content: [{ type: 'text', text: BAD }] } });
  else if (id !== undefined) send({ id, error: { code: -32601, message: BAD } });
}
