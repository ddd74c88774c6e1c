// For runtimes with a command line: main.mjs serve | stdio | call <url> | spawn <command> <arguments...>
import process from 'node:process';

const [mode, target, ...args] = process.argv.slice(2);

async function listen(server, options) {
  if (!globalThis.Bun && !globalThis.Deno) return (await (await import('mcpwire/node')).serve(server, options)).url;
  const { fetch } = (await import('mcpwire/server')).createMcpHandler(server, options);
  const address = { hostname: '127.0.0.1', port: 0 };
  const { port } =
    globalThis.Bun?.serve({ ...address, fetch }) ?? Deno.serve({ ...address, onListen() {} }, fetch).addr;
  return `http://127.0.0.1:${port}/mcp`;
}

if (mode === 'serve' || mode === 'stdio') {
  const server = await (await import('./server.mjs')).createServer();
  if (mode === 'stdio') (await import('mcpwire/server/stdio')).serveStdio(server);
  else console.log(String(await listen(server, { port: 0, allowedOrigins: target && [target] })));
} else {
  const { exercise } = await import('./client.mjs');
  const { StdioClientTransport } = await import('mcpwire/client/stdio');
  const report = await exercise(() => (mode === 'call' ? target : new StdioClientTransport({ command: target, args })));
  console.log(JSON.stringify(report));
}
