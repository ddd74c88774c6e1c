import { withOAuth } from 'mcpwire/client';
import { interactiveLogin } from 'mcpwire/node';

// A second process on a shared token file. It prints the status of one authorized request.
const [url, tokenFile] = process.argv.slice(2);
const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'read' } });
const response = await withOAuth(interactiveLogin({ tokenFile, timeoutMs: 20_000 }))(fetch)(url, {
  method: 'POST',
  body,
});
console.log(response.status);
