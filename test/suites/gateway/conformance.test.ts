import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { runIsolated } from '../../conformance/runner.js';

const program = fileURLToPath(new URL('conformance.ts', import.meta.url));

test('the required server scenarios of both revisions pass through the gateway', { timeout: 300_000 }, async () => {
  expect(await runIsolated(program)).toBe(0);
});
