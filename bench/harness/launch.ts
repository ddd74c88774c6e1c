import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { Readable, Writable } from 'node:stream';
import { pathToFileURL } from 'node:url';
import type { Usage } from '../programs/probe.js';
import type { Defer, Session } from './case.js';
import { compile, type Sdk } from './compile.js';

export interface Program {
  /** A file of bench/programs, without its extension. */
  name: string;
  sdk?: Sdk;
  /** Handed to the program as JSON, in its first argument. */
  settings?: object;
  /** Resolves to the runtime's program, if that is not this Node. */
  runtime?: () => Promise<string>;
}

export interface Child {
  stdin: Writable;
  stdout: Readable;
  /** Sends `message`, if any, and resolves to the child's next one. Rejects if the child ends first. */
  ask<T>(message?: object): Promise<T>;
  usage(options?: { collect: boolean }): Promise<Usage>;
  stop(): Promise<unknown>;
}

/** With a folder, each program that runs on our package writes a CPU profile there. */
export const profiling: { folder?: string } = {};

export async function launch({ name, sdk, settings = {}, runtime }: Program, defer: Defer): Promise<Child> {
  const profile = profiling.folder && sdk === 'mcpwire' ? ['--cpu-prof', `--cpu-prof-dir=${profiling.folder}`] : [];
  return launchFile(await compile(name, sdk), [JSON.stringify(settings)], defer, profile, await runtime?.());
}

/** Starts any JavaScript file, a peer's command for one, with the probe that reports what the process has used. */
export async function launchFile(
  file: string,
  args: string[],
  defer: Defer,
  flags: string[] = [],
  execPath?: string,
): Promise<Child> {
  const execArgv = [...flags, '--expose-gc', '--import', pathToFileURL(await compile('probe')).href];
  const child = fork(file, args, { execPath, execArgv, silent: true });
  const { stdin, stdout, stderr } = child;
  if (!stdin || !stdout || !stderr) throw new Error(`${file} did not start`);
  let log = '';
  stderr.on('data', (chunk) => {
    log = (log + chunk).slice(-4000);
  });
  // A child that ends is reported by `ask`, and by the end of its stdout.
  stdin.on('error', () => {});
  const ended = once(child, 'exit');
  const failure = async (): Promise<never> => {
    await ended;
    throw new Error(`the process ended: ${/^\w*Error\b.*/m.exec(log)?.[0] ?? log}`);
  };

  async function ask<T>(message?: object): Promise<T> {
    if (message) child.send(message, () => {});
    const [answer] = await Promise.race([once(child, 'message'), failure()]);
    return answer;
  }

  function stop(): Promise<unknown> {
    // Asked to exit, it writes its profile first.
    if (child.connected) child.disconnect();
    setTimeout(() => child.kill('SIGKILL'), 10_000).unref();
    return ended;
  }

  defer(stop);
  return { stdin, stdout, ask, stop, usage: (options) => ask({ usage: true, ...options }) };
}

/** Measures the CPU that `child` spends on each operation. `work` resolves to how many it made. */
export function cpuPerOperation(child: Child, work: (ms: number) => Promise<number>): Session {
  return {
    async measure(ms) {
      const before = await child.usage();
      const operations = await work(ms);
      return ((await child.usage()).cpuMicroseconds - before.cpuMicroseconds) / operations;
    },
  };
}
