import type { Client } from '../client/client.js';
import { connectToUrl } from '../client/connect-url.js';
import { SSEClientTransport } from '../client/http/sse.js';
import { StdioClientTransport } from '../client/process/transport.js';
import { killProcessTree } from '../client/process/tree.js';
import type { ClientTransport } from '../client/transport.js';
import { type DebugLog, MASK_ERRORS_VARIABLE } from '../protocol/debug.js';
import type { UpstreamEntry } from './types.js';

/** Connects a client to the server of an entry. Nothing of any caller's goes with it. */
export function dial(client: Client, entry: UpstreamEntry, masked: boolean): Promise<void> {
  const connect = (transport: ClientTransport): Promise<void> => client.connect(tapped(transport, entry.ontraffic));
  if ('command' in entry) {
    const { command, args, cwd } = entry;
    const env = masked ? { ...entry.env, [MASK_ERRORS_VARIABLE]: '1' } : entry.env;
    return connect(new ChildTransport({ command, args, cwd, env }));
  }
  const { url, type, headers, authProvider } = entry;
  const options = { authProvider, requestInit: headers && { headers } };
  if (type === 'sse') return connect(new SSEClientTransport(url, options));
  return connectToUrl(type === 'ws' ? String(url).replace(/^http/i, 'ws') : url, options, connect);
}

function tapped(transport: ClientTransport, ontraffic: DebugLog | undefined): ClientTransport {
  if (!ontraffic) return transport;
  const send = transport.send.bind(transport);
  transport.onmessage = (message) => ontraffic('in', message);
  transport.send = (message, options) => {
    ontraffic('out', message);
    return send(message, options);
  };
  return transport;
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const children = new Map<ChildTransport, number>();

/** A child that does not outlive this process, even if it ignores the end of its input. */
class ChildTransport extends StdioClientTransport {
  override async start(): Promise<void> {
    const starting = super.start();
    if (children.size === 0) watchProcess('prependListener');
    if (this.pid !== null) children.set(this, this.pid);
    await starting;
  }

  override async close(): Promise<void> {
    await super.close();
    children.delete(this);
    if (children.size === 0) watchProcess('off');
  }
}

function watchProcess(how: 'prependListener' | 'off'): void {
  process[how]('exit', killChildren);
  for (const signal of SIGNALS) process[how](signal, onsignal);
}

function killChildren(): void {
  for (const pid of children.values()) killProcessTree(pid);
}

/** A signal that nobody handles ends the process with no `exit` event. */
function onsignal(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 1) return;
  killChildren();
  watchProcess('off');
  process.kill(process.pid, signal);
}
