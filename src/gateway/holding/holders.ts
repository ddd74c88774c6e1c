import type { InstanceHandle } from '../../server/index.js';
import { FairMap } from '../../util/fair-map.js';
import { memoize } from '../../util/memo.js';
import { waitWhile } from '../../util/timers.js';
import type { Holder } from './holder.js';
import type { UpstreamIdentity } from './identity.js';

/** The holders of one instance. They outlive a factory's gateways, and the next gateway with the same entry uses them. */
export class Holders {
  /** By the upstream's name, and then by service. A name has several only if a factory varies its entry. */
  readonly #byName = new Map<string, FairMap<string, Holder>>();
  readonly #evicted = new Set<Holder>();
  isClosed = false;

  constructor(instance: InstanceHandle) {
    instance.onClose(() => this.#close(instance.hasFactory));
  }

  find({ name, service }: UpstreamIdentity): Holder | undefined {
    return this.#byName.get(name)?.get(service);
  }

  /** Adds a holder. If its name has `maxConnections` entries already, one of those is closed when it is idle. */
  add(holder: Holder, owner: string): void {
    const { upstream, pool } = holder.options;
    const holders = this.#byName.get(upstream.name) ?? new FairMap(pool.maxConnections, (old) => void this.#evict(old));
    this.#byName.set(upstream.name, holders);
    holders.set(upstream.service, holder, owner);
  }

  remove(holder: Holder, forget: boolean): void {
    const { name, service } = holder.options.upstream;
    const holders = this.#byName.get(name);
    if (holders?.peek(service) === holder) holders.delete(service);
    if (holders?.size === 0) this.#byName.delete(name);
    holder.retire(forget);
  }

  /** Retires a holder, and ends its connections once its calls have finished. */
  async #evict(holder: Holder): Promise<void> {
    holder.retire();
    this.#evicted.add(holder);
    await waitWhile(() => holder.running > 0 && !this.isClosed);
    if (this.#evicted.delete(holder)) await holder.options.pool.stop();
  }

  /** Ends the connections of a pool that another gateway has made. */
  release(holder: Holder, forget: boolean): void {
    this.remove(holder, forget);
    void this.#evict(holder);
  }

  /** Retires all holders. It ends their connections only behind a factory, since any other gateway can still be closed. */
  #close(hasFactory: boolean): Promise<unknown> {
    this.isClosed = true;
    const kept = [...this.#byName.values()].flatMap((each) =>
      Array.from(each.keys(), (key) => each.peek(key) as Holder),
    );
    const holders = [...kept, ...this.#evicted];
    this.#evicted.clear();
    for (const holder of holders) this.remove(holder, false);
    return Promise.all(holders.map(({ options }) => hasFactory && options.pool.stop()));
  }
}

export const holdersOf = /* @__PURE__ */ memoize((instance: InstanceHandle): Holders => new Holders(instance));
