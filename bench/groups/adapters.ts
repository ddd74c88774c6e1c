import type { Case } from '../harness/case.js';
import { each, httpSubjects, type Load, overWebSocket } from '../harness/subjects.js';
import { callTool } from '../programs/operations.js';

const load: Load = { operation: callTool(), era: 'modern' };

export const cases: Case[] = [
  ...(['express', 'hono', 'fastify'] as const).map((face) => ({
    name: `${face} call`,
    subjects: httpSubjects(['mcpwire', 'official'], { face }, load),
  })),
  {
    name: 'WebSocket call',
    subjects: each(['mcpwire', 'floor'], { face: 'websocket' }, (program) => overWebSocket(program, load)),
  },
];
