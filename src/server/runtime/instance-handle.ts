import { memoize } from '../../util/memo.js';
import type { ServerContext } from '../context.js';
import { invocationOf } from '../request/invocation.js';
import type { ServerEvent } from './events.js';
import type { Peers } from './peers.js';
import type { ServerRuntime } from './runtime.js';

/** One HTTP handler, WebSocket endpoint, worker or stdio host, as a provider that keeps connections needs to know it. */
export interface InstanceHandle {
  /** Names it among the instances that share a backend. It is new after each restart. */
  readonly id: string;
  /** It serves a network with a factory, so a server may last for just one request or socket. */
  readonly hasFactory: boolean;
  /** Undefined unless it was given a `backend`. */
  readonly peers: Peers | undefined;
  /** Announces a change to clients, also when the server that it concerns has ended. */
  publish(event: ServerEvent): void;
  /** Runs when a handler, endpoint or worker closes, after its drain. The close waits for the listener's promise. */
  onClose(listener: () => unknown): void;
}

const handleOf = /* @__PURE__ */ memoize(
  (runtime: ServerRuntime): InstanceHandle => ({
    get id(): string {
      return runtime.instanceId;
    },
    hasFactory: runtime.hasFactory,
    get peers(): Peers | undefined {
      return runtime.cluster?.peers;
    },
    publish: (event) => runtime.publish(event),
    onClose: (listener) => void runtime.closeListeners.push(listener),
  }),
);

/**
 * The instance that serves a request. It is the same object for all of its requests, and outlives a factory's servers.
 *
 * @example
 * instanceOf(ctx).peers?.notify('prices:stale', { sku });
 */
export function instanceOf(ctx: ServerContext): InstanceHandle {
  return handleOf(invocationOf(ctx).runtime);
}
