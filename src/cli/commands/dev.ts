import { realpathSync, statSync } from 'node:fs';
import { createGateway } from '../../gateway/index.js';
import { cannotRead } from '../../host/config/error.js';
import { withStderrShown } from '../child-output.js';
import { identity, readCommandLine, usageError } from '../command-line.js';
import { loaderFor } from '../project/loader.js';
import { readHttpOptions, SERVING_OPTIONS, serveGateway, trace } from '../serving.js';
import { watchSources } from '../source-watcher.js';
import { commandEntry } from '../target.js';
import { note, warn } from '../terminal.js';

/** `mcpwire dev`: serves a stdio server through a gateway, and replaces its process when a source file changes. */
export async function run(line: string[]): Promise<void> {
  const { flags, words, rest } = readCommandLine(line, SERVING_OPTIONS, 1);
  const http = readHttpOptions(flags);
  if (!words[0]) throw usageError("Name the server's file: mcpwire dev server.ts");
  const file = realFile(words[0]);
  const loader = loaderFor(file);

  const isLocal = !(flags.public || flags.issuer || flags['allow-host']);
  let isBroken = false;
  const reload = async (): Promise<void> => {
    try {
      // The developer expects a reload to reset the server. Callers from other machines do not, and are told.
      await gateway.upstreams.server?.replace(undefined, { tellCallers: !isLocal });
      isBroken = false;
      note(['green', `Reloaded at ${new Date().toLocaleTimeString()}`]);
    } catch (error) {
      isBroken = true;
      warn(`Not reloaded, so the last version that worked stays. ${(error as Error).message}`);
    }
  };
  const reporting = watchSources(file, reload, () => isBroken);
  const server = commandEntry(process.execPath, [...loader, ...reporting, file, ...rest]);
  const gateway = createGateway({
    mcpServers: { server: withStderrShown({ ...server, ontraffic: flags.trace ? trace('server') : undefined }) },
    info: identity(),
    // Show exceptions to the developer, unless callers from other machines can reach the server.
    exposeErrors: isLocal,
    onerror(error) {
      isBroken = true;
      warn(error);
    },
  });
  await serveGateway(gateway, http);
}

function realFile(name: string): string {
  try {
    if (!statSync(name).isFile()) throw new Error('it is not a file');
    return realpathSync(name);
  } catch (error) {
    throw cannotRead(name, error);
  }
}
