import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { build } from 'esbuild';
import { onTestFinished } from 'vitest';
import { install } from './install.js';

export type Command = [program: string, ...args: string[]];

export interface Started {
  url: string;
  /** What it has written to stderr. */
  complaints(): string;
}

/** Runs a server until the test ends. The first line that it prints is its `url`. */
export function start([program, ...args]: Command, cwd: string): Promise<Started> {
  // A group of its own, since some of the programs are scripts that start the real one.
  const child = spawn(program, args, { cwd, env: { ...process.env, PWD: cwd }, detached: true });
  onTestFinished(() => void (child.exitCode === null && process.kill(-Number(child.pid), 'SIGKILL')));
  let stderr = '';
  child.stderr.on('data', (chunk) => {
    stderr += chunk;
  });
  return new Promise((resolve, reject) => {
    createInterface(child.stdout).once('line', (url) => resolve({ url, complaints: () => stderr }));
    child.on('error', reject).on('close', () => reject(new Error(`${program} ended early:\n${stderr}`)));
  });
}

/** One file with no module of Node in it: the build fails on any that is not optional. */
export async function bundle(file: string, conditions: string[] = []): Promise<string> {
  const options = { bundle: true, write: false, format: 'esm', platform: 'browser', logLevel: 'silent' } as const;
  const { outputFiles } = await build({ ...options, entryPoints: [file], conditions, external: ['cloudflare:*'] });
  return String(outputFiles[0]?.text);
}

/** No compatibility flag, and no network but this machine's own. */
const WORKERD_CONFIG = `
using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "internet", network = (allow = ["local"])),
    (name = "main", worker = (
      compatibilityDate = "2026-01-01",
      modules = [(name = "worker.js", esModule = embed "worker.js")],
      durableObjectNamespaces = [(className = "Durable", uniqueKey = "durable")],
      durableObjectStorage = (inMemory = void),
      bindings = [(name = "DURABLE", durableObjectNamespace = "Durable")],
    )),
  ],
  sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
);`;

export async function startWorker(project: string, main = 'worker.mjs'): Promise<Started> {
  writeFileSync(join(project, 'worker.js'), await bundle(join(project, main), ['workerd', 'worker']));
  writeFileSync(join(project, 'worker.capnp'), WORKERD_CONFIG);
  const command: Command = [await install('workerd'), 'serve', 'worker.capnp', '--verbose', '--control-fd', '1'];
  const { url: event, complaints } = await start(command, project);
  return { url: `http://127.0.0.1:${JSON.parse(event).port}`, complaints };
}
