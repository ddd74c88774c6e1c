import type fc from 'fast-check';

/** Options for `fc.assert`: a fixed seed and few runs, unless `npm run fuzz` asks for more. */
export function seeded(runs = 200): fc.Parameters<unknown> {
  return {
    seed: Number(process.env.FUZZ_SEED ?? 20260728),
    numRuns: runs * Number(process.env.FUZZ_FACTOR ?? 1),
  };
}
