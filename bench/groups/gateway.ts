import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { root } from '../../scripts/manifest.js';
import type { Case, Subject } from '../harness/case.js';
import { compile } from '../harness/compile.js';
import { cpuPerOperation, launchFile } from '../harness/launch.js';
import { httpLoad, type Load, overHttp } from '../harness/subjects.js';
import { callTool, ERAS, listTools } from '../programs/operations.js';

const HOST = '127.0.0.1';
const MCP_PROXY = join(root, 'node_modules/mcp-proxy/dist/bin/mcp-proxy.mjs');

/** Both bridges run the same server, whose process is not counted. */
async function upstream(): Promise<{ command: string; args: string[] }> {
  return { command: process.execPath, args: [await compile('sdk-server'), JSON.stringify({ face: 'stdio' })] };
}

function gateway(load: Load): Subject {
  return async (defer) => overHttp({ name: 'gateway', sdk: 'mcpwire', settings: await upstream() }, load)(defer);
}

function mcpProxy(load: Load): Subject {
  return async (defer) => {
    const { command, args } = await upstream();
    const port = await freePort();
    const child = await launchFile(MCP_PROXY, ['--host', HOST, '--port', String(port), '--', command, ...args], defer);
    // Asking for its usage fails if it has ended.
    while (!(await isListening(port))) await Promise.all([child.usage(), sleep(50)]);
    return cpuPerOperation(child, await httpLoad(new URL(`http://${HOST}:${port}/mcp`), load));
  };
}

/** mcp-proxy does not say which port it has taken. */
async function freePort(): Promise<number> {
  const server = createServer().listen(0, HOST);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

function isListening(port: number): Promise<boolean> {
  const socket = connect(port, HOST);
  return once(socket, 'connect').then(
    () => Boolean(socket.destroy()),
    () => false,
  );
}

export const cases: Case[] = ERAS.flatMap((era) => {
  const subjects = (load: Load): Case['subjects'] => ({ mcpwire: gateway(load), 'mcp-proxy': mcpProxy(load) });
  return [
    {
      name: `Gateway call, stdio to HTTP, ${era}`,
      subjects: subjects({ operation: callTool(), era }),
      targets: { 'mcp-proxy': 5 },
      charted: era === 'modern',
    },
    { name: `Gateway list, stdio to HTTP, ${era}`, subjects: subjects({ operation: listTools(), era }) },
  ];
});
