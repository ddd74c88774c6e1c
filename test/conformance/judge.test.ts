import { expect, test } from 'vitest';
import { findProblems, type Outcome, score } from './judge.js';

const own = { id: 'ping', status: 'SUCCESS' } as const;

test('a scenario passes with a successful check of its own', () => {
  expect(findProblems('ping', [own, { id: 'request', status: 'INFO' }])).toEqual([]);
});

test.each(['FAILURE', 'WARNING', 'SKIPPED'] as const)('a %s check is a shortfall', (status) => {
  expect(findProblems('ping', [own, { id: 'other', status, errorMessage: 'why' }])).toEqual([`${status} other: why`]);
});

test('a scenario that tested nothing is a shortfall', () => {
  expect(findProblems('ping', undefined)).toHaveLength(1);
  expect(findProblems('ping', [])).toHaveLength(1);
  expect(findProblems('ping', [{ id: 'wire-schema-valid', status: 'SUCCESS' }])).toHaveLength(1);
});

test('a scenario counts only when it passes on every revision', () => {
  const run = { role: 'server', scenario: 'tools-list', required: true } as const;
  const outcomes: Outcome[] = [
    { ...run, revision: '2025-11-25', problems: [] },
    { ...run, revision: '2026-07-28', problems: ['failed'] },
  ];
  expect(score(outcomes)).toBe('1/1 required by 2025-11-25, 0/1 required by 2026-07-28, 0/1 scenarios in all');
});
