import { channelCaller } from '../harness/callers.js';
import type { Case, Subject } from '../harness/case.js';
import { launch, type Program } from '../harness/launch.js';
import { median } from '../harness/rounds.js';
import { ALL_BUT_MCP_LITE, each, stdioChannel } from '../harness/subjects.js';
import { keepBusy } from '../programs/loop.js';
import { listTools } from '../programs/operations.js';

type Clock = 'CPU' | 'elapsed';

function startUp(program: Program, clock: Clock): Subject {
  return async (defer) => ({
    async measure(ms) {
      const times: number[] = [];
      async function startOnce(): Promise<void> {
        const started = performance.now();
        const child = await launch(program, defer);
        const list = await channelCaller(stdioChannel(child), 'legacy', listTools());
        await list();
        times.push(clock === 'CPU' ? (await child.usage()).cpuMicroseconds / 1000 : performance.now() - started);
        await child.stop();
      }
      await keepBusy([startOnce], ms);
      return median(times);
    },
  });
}

export const cases: Case[] = (['CPU', 'elapsed'] as const).map((clock) => ({
  name: 'Start to first list',
  unit: `ms ${clock}`,
  subjects: each(ALL_BUT_MCP_LITE, { face: 'stdio' }, (program) => startUp(program, clock)),
  overFloor: true,
  targets: { official: 5 },
  charted: clock === 'CPU',
}));
