import { runReported } from '../protocol/errors.js';
import { detached } from '../util/detached.js';
import type { Cluster } from './cluster/cluster.js';
import type { ServerEngine } from './engine.js';
import { InMemoryServerEventBus, type ServerEvent, type ServerEventBus, TOKEN_CALLER } from './runtime/events.js';
import { type RuntimeOptions, ServerRuntime } from './runtime/runtime.js';
import { runtimeOptionsFor, type ServerSource, sharedEngine } from './source.js';

/** How long running calls get to finish when a network server closes. */
export const DRAIN_MS = 5000;

/** One running copy of a network server: a runtime with an event bus and, with a backend, a place in the cluster. */
export class ServerInstance extends ServerRuntime {
  readonly source: ServerSource;
  /** Undefined if the source is a factory. */
  readonly server: ServerEngine | undefined;
  readonly bus: ServerEventBus;
  /** Set if there is a backend. Requests wait for it until `cluster` is set. */
  readonly joining: Promise<Cluster> | undefined;
  declare cluster: Cluster | undefined;
  readonly #unsubscribe: () => void;

  /** With the program's own `bus`, change events travel on that and not on the backend's. */
  constructor(source: ServerSource, options: RuntimeOptions, ownBus?: ServerEventBus) {
    super(runtimeOptionsFor(source, options));
    this.source = source;
    this.server = sharedEngine(source);
    this.hasFactory = !this.server;
    this.server?.clients.share();
    this.bus = ownBus ?? new InMemoryServerEventBus(options.onerror);
    this.joining = options.backend && detached(() => this.#join(ownBus ? undefined : this.bus));
    this.#unsubscribe = this.bus.subscribe((event) => {
      this.deliver(event);
      if (!ownBus) void this.joining?.then((cluster) => cluster.announce(event));
    });
    this.server?.changes.add(this);
  }

  /** Tells the listeners of every instance of a change. An event that holds a token stays in this process. */
  override publish(event: ServerEvent): void {
    if (event.callerId?.startsWith(TOKEN_CALLER)) this.deliver(event);
    else this.bus.publish(event);
  }

  /** Stops taking queued tasks, waits for `drain`, and leaves the cluster. */
  async close(drain: () => Promise<void>): Promise<void> {
    this.cluster?.stop();
    await drain();
    this.server?.changes.delete(this);
    this.#unsubscribe();
    const closing = this.closeListeners.splice(0).map((listener) => runReported(this.options, listener));
    await Promise.all([...closing, this.joining?.then((cluster) => cluster.leave())]);
  }

  async #join(events: ServerEventBus | undefined): Promise<Cluster> {
    const { Cluster } = await import('./cluster/cluster.js');
    this.cluster = await new Cluster(this, this.source, events).join();
    return this.cluster;
  }
}
