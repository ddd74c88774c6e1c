// Runs server scenarios through a gateway whose one upstream is the conformance fixture, over stdio.
import { createGateway } from 'mcpwire/gateway';
import { serve } from 'mcpwire/node';
import { checkServer, type Outcome, score, shortfalls } from '../../conformance/runner.js';
import { FIXTURE_PROGRAM } from '../../conformance/start-fixture.js';
import { REVISIONS } from '../../conformance/suite.js';

const fixture = { command: process.execPath, args: ['--import', 'tsx', FIXTURE_PROGRAM, '--stdio'] };
const gateway = createGateway({ mcpServers: { fixture } });
const running = await serve(gateway, { port: 0 });
await gateway.upstreams.fixture?.start();

const scenarios = process.argv.slice(2);
const selections = scenarios.length > 0 ? [{ scenarios }] : REVISIONS.map((revision) => ({ revision }));
const outcomes: Outcome[] = [];
for (const selection of selections) outcomes.push(...(await checkServer(running.url, selection)));
await running.close();
await gateway.close();

console.log([...shortfalls(outcomes), `through the gateway: ${score(outcomes)}`].join('\n'));
process.exitCode = outcomes.length > 0 && shortfalls(outcomes).length === 0 ? 0 : 1;
