import type { Case, Defer, Subject } from '../harness/case.js';
import { compile, type Sdk } from '../harness/compile.js';
import { listening, selfDriven, serverProgram } from '../harness/subjects.js';
import { ERAS, type Era } from '../programs/operations.js';
import type { ClientSettings } from '../programs/sdk-client.js';

/** Both clients call the same server, whose process is not counted. */
const SERVERS = {
  HTTP: async (defer: Defer) => (await listening(serverProgram('mcpwire', {}), defer)).url.href,
  stdio: async () => [await compile('sdk-server'), JSON.stringify({ face: 'stdio' })],
};

function client(sdk: Sdk, transport: keyof typeof SERVERS, era: Era): Subject {
  return async (defer) => {
    const settings: ClientSettings = { era, server: await SERVERS[transport](defer) };
    return selfDriven({ name: 'sdk-client', sdk, settings })(defer);
  };
}

export const cases: Case[] = (['HTTP', 'stdio'] as const).flatMap((transport) =>
  ERAS.map((era) => ({
    name: `Client call over ${transport}, ${era}`,
    subjects: { mcpwire: client('mcpwire', transport, era), official: client('official', transport, era) },
    targets: { official: transport === 'HTTP' ? 5 : 3 },
    charted: transport === 'HTTP' && era === 'modern',
  })),
);
