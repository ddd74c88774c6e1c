import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

/** The program that serves the fixture: over HTTP, or over stdio when given `--stdio`. */
export const FIXTURE_PROGRAM = fileURLToPath(new URL('server.ts', import.meta.url));

/** Serves the fixture over HTTP in a process of its own. */
export async function startFixture(): Promise<{ url: URL; close(): Promise<void> }> {
  const child = spawn(process.execPath, ['--import', 'tsx', FIXTURE_PROGRAM], { stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  for await (const line of createInterface(child.stdout)) {
    return {
      url: new URL(line),
      async close() {
        child.kill();
        await exited;
      },
    };
  }
  throw new Error('The fixture server ended before it listened');
}
