import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { root } from '../../scripts/manifest.js';
import type { Case, Subject } from '../harness/case.js';
import { compile } from '../harness/compile.js';
import { cpuPerOperation, launchFile } from '../harness/launch.js';
import { httpLoad, type Load, overHttp, serverProgram } from '../harness/subjects.js';
import { callForImage, callTool, ERAS, listTools } from '../programs/operations.js';
import type { Settings } from '../programs/workload.js';

const HOST = '127.0.0.1';
const MCP_PROXY = join(root, 'node_modules/mcp-proxy/dist/bin/mcp-proxy.mjs');

/** Both bridges run the same server, whose process is not counted. */
async function upstream(settings: Partial<Settings>): Promise<{ command: string; args: string[] }> {
  return {
    command: process.execPath,
    args: [await compile('sdk-server'), JSON.stringify({ ...settings, face: 'stdio' })],
  };
}

function gateway(load: Load, settings: Partial<Settings> = {}, length = 1): Subject {
  return async (defer) => {
    const entry = await upstream(settings);
    const mcpServers = Object.fromEntries(Array.from({ length }, (_, index) => [`upstream${index}`, entry]));
    return overHttp({ name: 'gateway', sdk: 'mcpwire', settings: { mcpServers, waitMs: 60_000 } }, load)(defer);
  };
}

function mcpProxy(load: Load, settings: Partial<Settings> = {}): Subject {
  return async (defer) => {
    const { command, args } = await upstream(settings);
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

const smallMessages: Case[] = ERAS.flatMap((era) => {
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

const image: Load = { operation: callForImage(1e6), era: 'modern', callers: 2 };
const list: Load = { operation: listTools(200), era: 'modern' };

export const cases: Case[] = [
  ...smallMessages,
  {
    name: 'Gateway result of 1 MB',
    subjects: { mcpwire: gateway(image, { imageBytes: 1e6 }), 'mcp-proxy': mcpProxy(image, { imageBytes: 1e6 }) },
    targets: { 'mcp-proxy': 4 },
  },
  {
    name: 'Gateway list of 10 upstreams',
    subjects: {
      mcpwire: gateway(list, {}, 10),
      'served locally': overHttp(serverProgram('mcpwire', { tools: 200 }), list),
    },
    targets: { 'served locally': 0.5 },
  },
];
