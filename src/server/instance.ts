import { detached } from '../util/detached.js';
import type { Cluster } from './cluster/cluster.js';
import type { ServerEngine } from './engine.js';
import { InMemoryServerEventBus, type ServerEventBus } from './runtime/events.js';
import type { RuntimeLinks, RuntimeOptions, ServerRuntime } from './runtime/runtime.js';
import { runtimeFor, type ServerSource, sharedEngine } from './source.js';

/** How long running calls get to finish when a network server closes. */
export const DRAIN_MS = 5000;

/** One running copy of a network server: its runtime, its event bus and, with a backend, its place in the cluster. */
export class ServerInstance implements RuntimeLinks {
  readonly source: ServerSource;
  /** Undefined if the source is a factory. */
  readonly server: ServerEngine | undefined;
  readonly runtime: ServerRuntime;
  readonly bus: ServerEventBus;
  /** Set if there is a backend. Requests wait for it until `cluster` is set. */
  readonly joining: Promise<Cluster> | undefined;
  cluster: Cluster | undefined;
  readonly #unsubscribe: () => void;

  /** With the program's own `bus`, change events travel on that and not on the backend's. */
  constructor(source: ServerSource, options: RuntimeOptions, ownBus?: ServerEventBus) {
    this.source = source;
    this.server = sharedEngine(source);
    this.server?.clients.share();
    this.bus = ownBus ?? new InMemoryServerEventBus(options.onerror);
    this.runtime = runtimeFor(source, options, this);
    this.joining = options.backend && detached(() => this.#join(ownBus ? undefined : this.bus));
    this.#unsubscribe = this.bus.subscribe((event) => {
      this.runtime.deliver(event);
      if (!ownBus) void this.joining?.then((cluster) => cluster.announce(event));
    });
  }

  /** Stops taking queued tasks, waits for `drain`, and leaves the cluster. */
  async close(drain: () => Promise<void>): Promise<void> {
    this.cluster?.stop();
    await drain();
    this.server?.changes.delete(this.runtime);
    this.#unsubscribe();
    await (await this.joining)?.leave();
  }

  async #join(events: ServerEventBus | undefined): Promise<Cluster> {
    const { Cluster } = await import('./cluster/cluster.js');
    this.cluster = await new Cluster(this.runtime, this.source, events).join();
    return this.cluster;
  }
}
