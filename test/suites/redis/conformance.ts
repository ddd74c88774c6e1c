// Runs in a network namespace of its own, and so starts its own fleet.
import { checkServer, score, shortfalls } from '../../conformance/runner.js';
import { startFleet } from './processes.js';

const fleet = await startFleet();
try {
  const outcomes = [
    ...(await checkServer(fleet.url, { revision: '2025-11-25' })),
    ...(await checkServer(fleet.url, { revision: '2026-07-28' })),
    ...(await checkServer(fleet.url, { scenarios: ['tasks-*', 'server-sse-polling'] })),
  ];
  console.log([...shortfalls(outcomes), score(outcomes)].join('\n'));
  process.exitCode = shortfalls(outcomes).length > 0 ? 1 : 0;
} finally {
  await fleet.close();
}
