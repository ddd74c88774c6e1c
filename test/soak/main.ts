// `npm run soak -- [calls]`: mixed calls on both eras, over HTTP and WebSocket, with dropped connections, abandoned
// questions and restarts. It fails if a reply is lost or crossed, a handler runs twice, or anything is left behind.
import { globalAgent } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { ProtocolError, SdkErrorCode } from 'mcpwire/client';
import { Caller, type Kind, MIX } from './caller.js';
import { Service } from './service.js';
import { watchTimers } from './timers.js';

const CALLS = Number(process.argv[2] ?? 1_000_000);
/** The heap grows while code is being compiled, so a short run gets a warm-up of more than its tenth. */
const WARM_UP = Math.max(10_000, CALLS / 10);
const CALLS_AT_ONCE = { http: 8, ws: 24 };
const DROP_EVERY = 1000;
const RESTART_EVERY = Math.min(20_000, Math.ceil(Math.max(CALLS / 20, 2000)));
const HEAP_SLACK_MB = 4;
const QUESTIONS: Kind[] = ['ask', 'cancel', 'abandon'];

if (!Number.isSafeInteger(CALLS) || CALLS < 1000) throw new RangeError('Give a number of calls, 1000 or more');

const countTimers = watchTimers();
const tally = { answered: 0, cutOff: 0, drops: 0, restarts: 0, faults: 0 };
const service = new Service((error) => fault(`the server reported: ${error.stack}`));
let made = 0;
let restarting: Promise<void> | undefined;
let seed = 20260728;

function fault(what: string): void {
  if (++tally.faults <= 20) console.error(`FAULT ${what}`);
}

function nextKind(): Kind {
  seed = (seed * 48271) % 2147483647;
  return MIX[seed % MIX.length] as Kind;
}

function dropConnections(): void {
  service.dropConnections();
  tally.drops++;
}

async function restart(): Promise<void> {
  await service.stop();
  await service.start();
  tally.restarts++;
  restarting = undefined;
}

async function makeCall(caller: Caller, lane: string, isFlaky: boolean): Promise<void> {
  const kind = nextKind();
  const tag = `${lane}-${made}`;
  const { restarts } = tally;
  service.runs.set(tag, 0);
  try {
    const heard = await caller.call(kind, tag);
    if (heard.every((each) => each === tag)) tally.answered++;
    else fault(`crossed: ${kind} ${tag} heard ${JSON.stringify(heard)}`);
  } catch (error) {
    // A restart may turn a call away, end its question or answer it with an error, but not leave it unanswered.
    const isOwed = service.runs.get(tag) && !QUESTIONS.includes(kind) && !(error instanceof ProtocolError);
    const isExcused = isFlaky || ((restarting || tally.restarts > restarts) && !isOwed);
    if (isExcused && Object(error).code !== SdkErrorCode.RequestTimeout) tally.cutOff++;
    else fault(`lost: ${kind} ${tag}: ${error}`);
    // A client that is closing refuses at once, and would use up the calls without a turn of the event loop.
    await sleep(1);
  }
  if (Number(service.runs.get(tag)) > 1) fault(`doubled: ${kind} ${tag}`);
  service.runs.delete(tag);
}

/** Makes calls with a new set of clients, until so many have been made in all. */
async function runUntil(total: number, withRestarts: boolean): Promise<void> {
  const runLane = async (scheme: 'http' | 'ws', port: 'steady' | 'flaky', era: 'legacy' | 'modern'): Promise<void> => {
    const caller = new Caller(`${scheme}://127.0.0.1:${service.ports[port]}/mcp`, era);
    const work = async (): Promise<void> => {
      while (made < total) {
        made++;
        if (withRestarts && made % RESTART_EVERY === 0) restarting ??= restart();
        if (made % DROP_EVERY === 0) dropConnections();
        await makeCall(caller, `${scheme}-${port}-${era}`, port === 'flaky');
        await restarting;
      }
    };
    await Promise.all(Array.from({ length: CALLS_AT_ONCE[scheme] }, work));
    await caller.close();
  };
  const lanes = (['http', 'ws'] as const).flatMap((scheme) =>
    (['steady', 'flaky'] as const).flatMap((port) => [
      runLane(scheme, port, 'legacy'),
      runLane(scheme, port, 'modern'),
    ]),
  );
  await Promise.all(lanes);
}

/** What the process holds once the server has given up the abandoned questions. */
async function measure(): Promise<{ heapMb: number; timers: number; sockets: number }> {
  for (let waited = 0; service.asking > 0 && waited < 30_000; waited += 100) await sleep(100);
  if (service.asking > 0) fault(`${service.asking} handlers still wait for an answer`);
  globalAgent.destroy();
  await sleep(1500);
  globalThis.gc?.();
  const timers = countTimers();
  const sockets = process.getActiveResourcesInfo().filter((type) => type === 'TCPSocketWrap').length;
  const heapMb = Math.round(process.memoryUsage().heapUsed / 1e5) / 10;
  console.log(`${made} calls: ${heapMb} MB of heap, ${timers} timers, ${sockets} sockets`, JSON.stringify(tally));
  return { heapMb, timers, sockets };
}

process.on('unhandledRejection', (error) => fault(`unhandled rejection: ${Object(error).stack}`));
await service.start();
// Each measurement follows a stretch with no restart, since a restart would hide what an instance keeps.
await runUntil(WARM_UP / 2, true);
await runUntil(WARM_UP, false);
const warm = await measure();
await runUntil(WARM_UP + CALLS * 0.35, true);
for (const total of [WARM_UP + CALLS * 0.4, WARM_UP + CALLS * 0.9]) {
  await runUntil(total, false);
  const { heapMb, timers, sockets } = await measure();
  if (heapMb > warm.heapMb + HEAP_SLACK_MB) fault(`the heap grew from ${warm.heapMb} to ${heapMb} MB`);
  if (timers > warm.timers) fault(`timers grew from ${warm.timers} to ${timers}`);
  if (sockets > warm.sockets) fault(`sockets grew from ${warm.sockets} to ${sockets}`);
}
await service.stop();
if (tally.answered < made * 0.7) fault('too few of the calls were answered');
console.log(tally.faults === 0 ? 'Passed' : `Failed, with ${tally.faults} faults`);
process.exitCode = tally.faults === 0 ? 0 : 1;
