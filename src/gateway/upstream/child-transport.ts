// The one part of the gateway that needs Node. A bundle for Workers or a browser gets `no-child-transport.ts` instead.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { killProcessTree, StdioClientTransport } from '../../client/stdio.js';
import type { JSONRPCMessage } from '../../protocol/types.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const children = new Map<ChildTransport, number>();

/** A child that does not outlive this process, even if it ignores the end of its input. */
export class ChildTransport extends StdioClientTransport {
  #turn: Promise<void> | undefined;

  /** Requests arrive on many sockets, each in a tick of its own. Those of one turn of the loop share a write. */
  override send(message: JSONRPCMessage): Promise<void> {
    this.#turn ??= nextTurn().then(() => {
      this.#turn = undefined;
    });
    return this.#turn.then(() => super.send(message));
  }

  override start(): Promise<void> {
    const starting = super.start();
    if (this.pid !== null) children.set(this, this.pid);
    watchProcess();
    return starting;
  }

  override async close(): Promise<void> {
    await super.close();
    children.delete(this);
    watchProcess();
  }
}

/** Listens for the end of this process for as long as it has children. */
function watchProcess(): void {
  process.off('exit', killChildren);
  for (const signal of SIGNALS) process.off(signal, onsignal);
  if (children.size === 0) return;
  process.on('exit', killChildren);
  for (const signal of SIGNALS) process.prependOnceListener(signal, onsignal);
}

function killChildren(): void {
  for (const pid of children.values()) killProcessTree(pid);
}

/** A signal that nobody handles ends the process with no `exit` event. Other listeners never see this one. */
function onsignal(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 0) setImmediate(watchProcess);
  else {
    killChildren();
    process.kill(process.pid, signal);
  }
}
