import type { Backend } from '../../backend/backend.js';
import { debugLog } from '../../protocol/debug.js';
import { reportTo } from '../../protocol/errors.js';
import { LIMITS, type Limits } from '../../protocol/limits.js';
import type { Connection, RunningCall } from '../../protocol/rpc/connection.js';
import { randomId } from '../../util/bytes.js';
import { detached } from '../../util/detached.js';
import { LinkedList } from '../../util/linked-list.js';
import { Quota } from '../../util/share.js';
import { startIdleTimer } from '../../util/timers.js';
import type { ServerContext } from '../context.js';
import type { ServingOptions } from '../options.js';
import type { ServerEvent } from './events.js';
import { Listeners } from './listeners.js';
import type { Peers } from './peers.js';

/** How long a shutdown waits for an aborted handler, which may ignore its signal. */
const STOP_MS = 1000;

export interface RuntimeOptions extends ServingOptions {
  backend?: Backend;
  rejectsLegacy?: boolean;
}

/** What the core needs from the other instances that share its backend. */
export interface ClusterLink {
  readonly closed: boolean;
  /** `isBusy` says that it serves another instance's call, which a shutdown waits for. */
  readonly peers: Peers & { readonly isBusy: boolean };
  /** Passes a retry to the instance that holds its parked call. Resolves when it has been answered or given up. */
  forwardRetry(instance: string, retry: ServerContext): Promise<void>;
  /** Starts to run queued tasks, unless it does so already. */
  work(): void;
  /** Makes a shutdown wait a moment for a write that is under way. */
  finishBeforeLeaving(write: Promise<unknown>): void;
}

/** The listeners, parked calls, limits and backend of one handler or stdio host. It outlives a factory's servers. */
export class ServerRuntime {
  readonly options: RuntimeOptions;
  readonly limits: Limits;
  readonly listeners: Listeners;
  readonly debug = debugLog('server');
  /** Requests that belong to no connection. */
  readonly running: LinkedList<RunningCall> = new LinkedList();
  /** The running and parked calls of each authenticated user, over all connections. */
  readonly calls = new Quota();
  /** The calls that wait for a modern client's answer with no request open, and the connection that each has asked on. */
  readonly parked = new Map<{ abandon(reason: Error): void }, Connection | undefined>();
  /** How many of those each caller has. */
  readonly parkedCalls = new Quota();
  /** During a drain, the tasks whose outcome has not been fetched, by id, with the time when their poll is overdue. */
  readonly awaitedPolls = new Map<unknown, number>();
  /** Handlers that were aborted a moment ago and have not returned yet. */
  readonly stopping = new Set<Promise<void>>();
  /** Tells this process's listeners of a change, outside the async context of the request that made it. */
  readonly deliver = (event: ServerEvent): void => detached(() => this.listeners.deliver(event));
  /** Passes an error that has no caller to `onerror`. */
  readonly report = (error: unknown): void => reportTo(this.options.onerror, error);
  /** Set once it has joined the other instances that share its backend. */
  cluster: ClusterLink | undefined;
  /** Set if callers may be anonymous: the headers of a 401 that asks one to log in for these scopes. */
  loginChallenge: ((scopes: readonly string[]) => Record<string, string>) | undefined;
  /** Set once a server with `openTelemetry` has served here. Connections then record what belongs to no request. */
  isTraced = false;
  /** Set if it serves a network with a factory. */
  hasFactory = false;
  /** What providers want to run when a network server has closed. */
  readonly closeListeners: (() => unknown)[] = [];
  /** Set once a factory has made a server with providers. */
  hasFactoryProviders = false;
  #instanceId: string | undefined;

  constructor(options: RuntimeOptions) {
    this.options = options;
    this.limits = { ...LIMITS, ...options.limits };
    this.listeners = new Listeners(options.maxSubscriptions ?? LIMITS.listeners);
  }

  /** Names this runtime among those that share a backend. Lazy, since Workers give no random values at start-up. */
  get instanceId(): string {
    this.#instanceId ??= randomId(9);
    return this.#instanceId;
  }

  /** Tells the listeners of a change. */
  publish(event: ServerEvent): void {
    this.deliver(event);
  }

  /** Makes a shutdown wait for an aborted handler, so that its `finally` blocks and those of its middleware run. */
  expectStop(work: Promise<void>): void {
    const forget = (): void => {
      clearTimeout(timer);
      this.stopping.delete(work);
    };
    const timer = startIdleTimer(forget, STOP_MS);
    this.stopping.add(work);
    void work.then(forget);
  }
}
