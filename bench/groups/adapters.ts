import type { Case } from '../harness/case.js';
import { each, httpSubjects, type Load, overWebSocket } from '../harness/subjects.js';
import { callTool } from '../programs/operations.js';

const FRAMEWORKS = [
  ['Express', 'express'],
  ['Hono', 'hono'],
  ['Fastify', 'fastify'],
] as const;
const load: Load = { operation: callTool(), era: 'modern' };

export const cases: Case[] = [
  ...FRAMEWORKS.flatMap(([framework, face]) => [
    { name: `${framework} call`, subjects: httpSubjects(['mcpwire', 'official'], { face, mounted: true }, load) },
    { name: `${framework} call through a route`, subjects: httpSubjects(['mcpwire', 'official'], { face }, load) },
  ]),
  {
    name: 'WebSocket call',
    subjects: each(['mcpwire', 'floor'], { face: 'websocket' }, (program) => overWebSocket(program, load)),
  },
];
