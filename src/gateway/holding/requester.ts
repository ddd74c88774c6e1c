// Lets the instance that holds a connection reach a caller whose request is on another instance.

import type { OutgoingRequest } from '../../protocol/rpc/connection.js';
import type { Notification, Result } from '../../protocol/types.js';
import { type Caller, type PeerRequest, type Peers, type ServerContext, startTask } from '../../server/index.js';
import { randomId } from '../../util/bytes.js';
import { directIdOf } from '../pseudonyms.js';
import type { CallContext, ForwardedContext, TaskOptions } from '../upstream/upstream.js';

/** The caller of an operation, with the callbacks that reach its client. */
export interface Requester<Context extends CallContext = CallContext> {
  readonly ctx: Context;
  /** Its id holds no token. */
  readonly caller: Caller;
  /** The user whose share of the store its record takes. */
  readonly owner: string;
  readonly signal: AbortSignal;
  onsubscribed?(): void;
  onupdate?(): void;
}

/** A requester as JSON, with no credentials. */
export interface PackedRequester {
  /** The service on its instance that takes the callbacks. */
  address: string;
  owner: string;
  caller: Pick<Caller, 'id' | 'isSession' | 'capabilities' | 'masked' | 'logLevel'>;
  isAuthenticated: boolean;
  client: CallContext['client'];
  method: string;
  progressToken: string | number | undefined;
}

type Callback =
  | { kind: 'ask'; question: OutgoingRequest }
  | { kind: 'notify'; notification: Notification }
  | { kind: 'progress'; done: number; total?: number; message?: string }
  | { kind: 'task'; options: TaskOptions }
  | { kind: 'subscribed' | 'updated' };

/** Takes another instance's callbacks for a requester, until `stop` is called. */
export function exposeRequester(
  requester: Requester<ServerContext>,
  peers: Peers,
): { packed: PackedRequester; stop(): void } {
  const { ctx, caller, owner } = requester;
  const address = `mcpwire/requester ${randomId(9)}`;
  const stop = peers.serve(address, (callback: Callback, { signal }) => {
    if (callback.kind === 'ask') return caller.ask(callback.question, signal);
    if (callback.kind === 'notify') return ctx.mcpReq.notify(callback.notification);
    if (callback.kind === 'progress') return ctx.progress(callback.done, callback.total, callback.message);
    if (callback.kind === 'task') return startTask(ctx, callback.options);
    return callback.kind === 'subscribed' ? requester.onsubscribed?.() : requester.onupdate?.();
  });
  const { id, isSession, capabilities, masked, logLevel } = caller;
  const packed: PackedRequester = {
    address,
    owner,
    caller: { id, isSession, capabilities, masked, logLevel },
    isAuthenticated: caller.credential !== '',
    client: { era: ctx.client.era, capabilities: ctx.client.capabilities },
    method: ctx.mcpReq.method,
    progressToken: ctx.mcpReq._meta?.progressToken,
  };
  return { packed, stop };
}

/** A requester that passes everything back to the instance that has the request. */
export function unpackRequester(packed: PackedRequester, { from, signal }: PeerRequest, peers: Peers): Requester {
  const { address, owner, client, method, progressToken } = packed;
  const notify = async (callback: Callback): Promise<void> => peers.notify(address, callback, from);
  const call = async <Value>(callback: Callback, signal?: AbortSignal): Promise<Value> => {
    const outcome = await peers.call<Value>(from, address, callback, { signal });
    if (outcome.status !== 'answered') throw new Error('The caller cannot be reached');
    return outcome.value;
  };
  const ctx: ForwardedContext = {
    client,
    mcpReq: {
      method,
      signal,
      _meta: { progressToken },
      notify: (notification) => notify({ kind: 'notify', notification }),
    },
    progress: (done, total, message) => notify({ kind: 'progress', done, total, message }),
    startTask: (options) => call({ kind: 'task', options }),
  };
  const { id, isSession } = packed.caller;
  const caller: Caller = {
    ...packed.caller,
    credential: packed.isAuthenticated ? id : '',
    report: ({ message }) => message,
    ask: (question, signal) => call<Result>({ kind: 'ask', question }, signal),
    onSessionEnd: (listener) => (isSession ? peers.onSessionEnd(directIdOf(id), listener) : () => undefined),
  };
  return {
    ctx,
    caller,
    owner,
    signal,
    onsubscribed: () => call({ kind: 'subscribed' }),
    onupdate: () => notify({ kind: 'updated' }),
  };
}
