import { startRedis } from '../../test/suites/redis/processes.js';
import type { Case, Subject } from '../harness/case.js';
import type { Program } from '../harness/launch.js';
import { type Load, overHttp } from '../harness/subjects.js';
import { callTool, ERAS } from '../programs/operations.js';

const program: Program = { name: 'fleet-server', sdk: 'mcpwire' };

function onRedis(load: Load): Subject {
  return async (defer) => {
    const redis = await startRedis();
    defer(redis.remove);
    return overHttp({ ...program, settings: { redis: redis.url } }, load)(defer);
  };
}

export const cases: Case[] = ERAS.map((era) => {
  const load = { operation: callTool(), era };
  return {
    name: `HTTP call with a Redis backend, ${era}`,
    subjects: { mcpwire: onRedis(load), 'no backend': overHttp(program, load) },
    targets: { 'no backend': 0.95 },
  };
});
