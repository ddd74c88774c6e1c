import type { Case } from '../harness/case.js';
import { each, overStdio } from '../harness/subjects.js';
import { callTool } from '../programs/operations.js';

const LIBRARIES = [
  ['Zod', 'zod'],
  ['Valibot', 'valibot'],
  ['JSON Schema', 'json'],
] as const;

// Over stdio, where the transport hides least of the validator's cost.
export const cases: Case[] = LIBRARIES.map(([library, schemas]) => ({
  name: `stdio call checked by ${library}`,
  subjects: each(['mcpwire', 'official'], { face: 'stdio', schemas }, (program) =>
    overStdio(program, { operation: callTool(), era: 'modern' }),
  ),
}));
