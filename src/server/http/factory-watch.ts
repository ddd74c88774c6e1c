import { preparedCount } from '../../schema/prepare.js';
import { andThen } from '../../util/maybe-promise.js';
import type { McpServerFactory } from '../source.js';

/** Warn after this many consecutive runs that built schemas. A per-tenant cache is expected to fill sooner. */
const RUNS_IN_A_ROW = 200;

/** Wraps a per-request server factory, and warns once if it builds new schemas on every run, which is slow. */
export function watchFactory(factory: McpServerFactory): McpServerFactory {
  let runs = 0;
  let counted = 0;
  let fastestMs = Number.POSITIVE_INFINITY;
  return (ctx) => {
    if (runs >= RUNS_IN_A_ROW) return factory(ctx);
    const before = preparedCount();
    const startedAt = performance.now();
    return andThen(factory(ctx), (server) => {
      if (runs >= RUNS_IN_A_ROW) return server;
      const after = preparedCount();
      if (after === before) runs = 0;
      // Runs that overlap must not each count the same schemas.
      else if (after > counted) runs++;
      counted = after;
      fastestMs = runs > 0 ? Math.min(fastestMs, performance.now() - startedAt) : Number.POSITIVE_INFINITY;
      if (runs === RUNS_IN_A_ROW) warn(fastestMs);
      return server;
    });
  };
}

function warn(ms: number): void {
  // The clock of some runtimes stands still while code runs.
  const cost = ms >= 0.01 ? `, and takes at least ${ms.toFixed(2)} ms each time` : '';
  const advice = 'Define the schemas outside the factory, or pass one server in its place';
  console.warn(`mcpwire: The server factory builds new schemas for every request${cost}. ${advice}.`);
}
