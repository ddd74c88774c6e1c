// Prints the CPU time of the costliest requests: each costly value, sent to each costly schema of a built server with
// 256 MB of heap. `npm run cost -- [schemas] [values]` takes a regular expression for each.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { buildSync } from 'esbuild';
import { headersFor } from '../../support/wire.js';
import { SCHEMAS } from './costly-schemas.js';
import { toolCall, VALUES } from './costly-values.js';

const PROGRAM = '.cache/cost/server.mjs';
const [schemaFilter, valueFilter] = [2, 3].map((index) => RegExp(process.argv[index] ?? '')) as [RegExp, RegExp];

buildSync({
  entryPoints: ['test/suites/limits/programs/schemas.ts'],
  outfile: PROGRAM,
  bundle: true,
  format: 'esm',
  packages: 'external',
  // Without the project's `paths`, `mcpwire` is the built package.
  tsconfigRaw: {},
});
const server = fork(PROGRAM, { execArgv: ['--max-old-space-size=256'], stdio: ['pipe', 'ignore', 'inherit', 'ipc'] });
const [url] = await once(server, 'message');

async function cpuMs(): Promise<number> {
  server.send('usage');
  return (await once(server, 'message'))[0].cpuMs;
}

const times: number[] = [];
for (const [value, make] of Object.entries(VALUES).filter(([name]) => valueFilter.test(name))) {
  const text = make();
  for (const schema of Object.keys(SCHEMAS).filter((name) => schemaFilter.test(name))) {
    const before = await cpuMs();
    const response = await fetch(url, { method: 'POST', headers: headersFor({}), body: toolCall(schema, text) });
    const { error, result } = await response.json();
    const ms = Math.round((await cpuMs()) - before);
    times.push(ms);
    console.log(
      [ms, schema, value, JSON.stringify((error?.message ?? result.content[0].text).slice(0, 100))].join('\t'),
    );
  }
}
times.sort((a, b) => a - b);
console.log(`${times.length} requests: median ${times[times.length >> 1]} ms, most ${times.at(-1)} ms`);
server.disconnect();
