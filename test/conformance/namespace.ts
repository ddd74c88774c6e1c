import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';

/** Whether loopback is all the network that this process has. */
export function isIsolated(): boolean {
  return Object.values(networkInterfaces()).every((addresses) => addresses?.every(({ internal }) => internal));
}

/**
 * Runs a TypeScript program in a network namespace of its own, with loopback only, and resolves to its exit code.
 * The suite needs one: its mock servers listen on every interface, and some scenarios hand out outside URLs.
 */
export async function runIsolated(program: string, args: string[] = []): Promise<number> {
  const asRoot = process.getuid?.() === 0 ? [] : ['--map-root-user'];
  const command = [process.execPath, '--import', 'tsx', program, ...args];
  const script = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"';
  const child = spawn('unshare', ['--net', ...asRoot, 'sh', '-c', script, 'sh', ...command], { stdio: 'inherit' });
  const [code] = await once(child, 'exit').catch((cause) => {
    throw new Error('The conformance suite needs Linux, with `unshare` (util-linux) and `ip` (iproute2)', { cause });
  });
  return code ?? 1;
}
