import { install } from '../../test/suites/runtimes/install.js';
import type { Case } from '../harness/case.js';
import { ALL, each, overHttp } from '../harness/subjects.js';
import { callTool } from '../programs/operations.js';

export const cases: Case[] = [
  {
    name: 'HTTP call on Bun',
    subjects: each(ALL, { face: 'bun' }, (program) =>
      overHttp(
        { ...program, runtime: () => install('bun') },
        { operation: callTool(), era: program.name === 'mcp-lite-server' ? 'legacy' : 'modern' },
      ),
    ),
  },
];
