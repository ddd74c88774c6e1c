import type { Case } from '../harness/case.js';
import { ALL, ALL_BUT_MCP_LITE, each, selfDriven } from '../harness/subjects.js';

export const cases: Case[] = [
  { name: 'fetch handler call', subjects: each(ALL, { face: 'fetch' }, selfDriven) },
  { name: 'handleMessage call', subjects: each(ALL_BUT_MCP_LITE, { face: 'message' }, selfDriven) },
];
