// The one part of the gateway that needs Node. A bundle for Workers or a browser gets `no-child-transport.ts` instead.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { killProcessTree, StdioClientTransport } from '../../client/stdio.js';
import type { JSONRPCMessage } from '../../protocol/types.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const children = new Map<ChildTransport, number>();

/** A stdio transport whose child is killed when this process exits, even if the child ignores the end of its input. */
export class ChildTransport extends StdioClientTransport {
  #turn: Promise<void> | undefined;

  /** Batches the messages of one event loop turn into one write, since requests arrive in separate ticks. */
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

/** On a signal that nothing else handles, kills the children and raises it again: no `exit` event would fire. */
function onsignal(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 0) setImmediate(watchProcess);
  else {
    killChildren();
    process.kill(process.pid, signal);
  }
}
