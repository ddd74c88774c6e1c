import type { Case } from '../harness/case.js';
import { ALL, httpSubjects } from '../harness/subjects.js';
import { callWithProgress, getPrompt, type Operation, PROGRESS_STEPS, readResource } from '../programs/operations.js';

function feature(name: string, operation: Operation, servers = ALL): Case {
  return { name, subjects: httpSubjects(servers, { templates: 5 }, { operation, era: 'modern' }) };
}

export const cases: Case[] = [
  feature('HTTP resource read', readResource('docs://site/readme')),
  feature('HTTP template read', readResource('db://tables/t3/42')),
  feature('HTTP prompt', getPrompt()),
  // mcp-lite reports progress only when it is given a session store.
  feature(`HTTP call with ${PROGRESS_STEPS} progress notifications`, callWithProgress(), [
    'mcpwire',
    'official',
    'tmcp',
  ]),
];
