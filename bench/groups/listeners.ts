import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Case, Subject } from '../harness/case.js';
import type { Child, Program } from '../harness/launch.js';
import { listening } from '../harness/subjects.js';
import { type Era, HANDSHAKE, headersOf, type Operation, requestOf } from '../programs/operations.js';
import type { Usage } from '../programs/probe.js';

const LISTENERS = 10_000;
const AT_ONCE = 100;
/** In this time, each stream is sent one comment to keep it alive. */
const KEEP_ALIVE_MS = 15_000;
const LISTEN: Operation = {
  method: 'subscriptions/listen',
  params: { notifications: { toolsListChanged: true } },
  isRight: () => true,
};

const OURS: Program = { name: 'fleet-server', sdk: 'mcpwire' };
const OFFICIAL: Program = { name: 'fleet-server', sdk: 'official', settings: { factory: true } };

/** What all the listeners cost, given the usage from before they came. */
type Cost = (child: Child, before: Usage) => Promise<number>;

/** Resolves once the server says that it listens. The socket then stays open. */
async function listenOn(socket: Socket, url: URL, era: Era): Promise<void> {
  async function send(method: string, headers: object, body: string, expected: RegExp): Promise<string> {
    const lines = Object.entries({ host: url.host, 'content-length': body.length, ...headers });
    socket.write(
      `${method} ${url.pathname} HTTP/1.1\r\n${lines.map((line) => `${line.join(': ')}\r\n`).join('')}\r\n${body}`,
    );
    for (let reply = ''; ; ) {
      reply += (await once(socket, 'data'))[0];
      if (!reply.startsWith('HTTP/1.1 200')) throw new Error(`wrong reply: ${reply}`);
      if (expected.test(reply)) return reply;
    }
  }
  if (era === 'modern') {
    await send('POST', headersOf(LISTEN, era), requestOf(LISTEN, era)(1), /acknowledged.*"toolsListChanged":true/);
    return;
  }
  const reply = await send('POST', headersOf(HANDSHAKE, era), requestOf(HANDSHAKE, era)(1), /serverInfo/);
  const session = /^mcp-session-id: *(\S+)/im.exec(reply)?.[1];
  await send('GET', { accept: 'text/event-stream', 'mcp-session-id': session }, '', /event-stream/);
}

/** Measures once, and hangs up: a process may not have the sockets for two subjects at a time. */
function perListener(program: Program, era: Era, cost: Cost): Subject {
  return async (defer) => {
    const { child, url } = await listening(program, defer);
    const sockets: Socket[] = [];
    function openSome(): Promise<unknown> {
      const some = Array.from({ length: AT_ONCE }, () => connect(Number(url.port), url.hostname));
      sockets.push(...some);
      return Promise.all(some.map((socket) => listenOn(socket, url, era)));
    }
    try {
      // What the first listeners load is no cost of the later ones.
      await openSome();
      const before = await child.usage({ collect: true });
      for (let open = 0; open < LISTENERS; open += AT_ONCE) await openSome();
      const figure = (await cost(child, before)) / LISTENERS;
      if (sockets.some(({ readableEnded }) => readableEnded)) throw new Error('listeners were dropped');
      return { measure: async () => figure };
    } finally {
      for (const socket of sockets) socket.destroy();
      await child.stop();
    }
  };
}

const growthOf =
  (part: 'heapBytes' | 'peakRssBytes'): Cost =>
  async (child, before) =>
    ((await child.usage({ collect: true }))[part] - before[part]) / 1000;

const idleCpu: Cost = async (child) => {
  const before = await child.usage({ collect: true });
  await sleep(KEEP_ALIVE_MS);
  return (await child.usage()).cpuMicroseconds - before.cpuMicroseconds;
};

const beside = (cost: Cost): Case['subjects'] => ({
  mcpwire: perListener(OURS, 'modern', cost),
  official: perListener(OFFICIAL, 'modern', cost),
});

export const cases: Case[] = [
  {
    name: 'Heap for each of 10,000 idle listeners',
    unit: 'KB',
    subjects: beside(growthOf('heapBytes')),
  },
  {
    name: 'RSS for each of 10,000 idle listeners',
    unit: 'KB',
    subjects: beside(growthOf('peakRssBytes')),
    targets: { official: 2 },
  },
  {
    name: 'RSS for each of 10,000 legacy streams',
    unit: 'KB',
    subjects: { mcpwire: perListener(OURS, 'legacy', growthOf('peakRssBytes')) },
  },
  { name: 'CPU in 15 seconds for each of 10,000 idle listeners', subjects: beside(idleCpu) },
];
