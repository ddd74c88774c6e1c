import type { Store } from '../../backend/backend.js';
import type { InstanceHandle } from '../../server/index.js';
import { digest, randomId } from '../../util/bytes.js';
import { FairMap } from '../../util/fair-map.js';
import { directIdOf } from '../pseudonyms.js';
import { MAX_UNTOLD_CALLERS } from '../upstream/upstream.js';
import type { UpstreamIdentity } from './identity.js';
import { type Claim, HolderRecord } from './record.js';
import type { Requester } from './requester.js';

/** This instance's hold on one caller's connection. It lasts until the session ends or another instance takes over. */
export interface Lease {
  readonly callerId: string;
  readonly record: HolderRecord;
  /** Aborted when it ends. */
  readonly ended: AbortController;
  /** What this instance wrote to the record before the connection's first call. */
  stateId?: string;
}

export interface PlacementOptions {
  /** Claims the connection if nobody holds it. */
  claims: boolean;
  /** A claim whose instance no longer serves the connection, and is to be taken over. */
  stale?: Claim;
  /** The request may leave state at the upstream. */
  isCall?: boolean;
}

/** Why a caller's state is not on this connection: it was on another, or at an upstream with another entry. */
export type Loss = 'connection' | 'entry';

/** Where a caller's connection is. With neither `lease` nor `elsewhere`, nobody holds one. */
export interface Placement {
  lease?: Lease;
  elsewhere?: Claim;
  /** Set for one call only, which then fails with the error that tells the caller. */
  loss?: Loss;
}

export interface LeaseOptions {
  readonly store: Store;
  readonly instance: InstanceHandle;
  readonly upstream: UpstreamIdentity;
  /** Closes a connection whose state its caller must not see again. Without `evenIfBusy`, only an idle one. */
  discard(callerId: string, evenIfBusy: boolean): void;
}

/** The callers whose connections to one upstream this instance holds. It keeps them in step with the backend's records. */
export class Leases {
  readonly #options: LeaseOptions;
  /** A caller that is evicted from here is told of its loss, since its record names a state that nobody has. */
  readonly #byCaller = new FairMap<string, Lease>(MAX_UNTOLD_CALLERS, ({ ended }) => ended.abort());
  readonly #queues = new Map<string, Promise<unknown>>();

  constructor(options: LeaseOptions) {
    this.#options = options;
  }

  get(callerId: string): Lease | undefined {
    return this.#byCaller.peek(callerId);
  }

  /** Reads the caller's record, which every request does, so that an instance never uses a connection that it has lost. */
  place(requester: Requester, { claims, stale, isCall }: PlacementOptions): Promise<Placement> {
    const { id } = requester.caller;
    return this.#serialized(id, async () => {
      const { id: instance, peers } = this.#options.instance;
      const known = this.#byCaller.get(id);
      const record = known?.record ?? (await this.#recordOf(requester));
      let { claim, stateId } = await record.read();
      // If the backend has just lost its data, let the holder write its claim again first.
      if (!claim && claims && !known) await peers?.whenReconnected();
      const isStale = claim?.number === stale?.number && claim?.instance === stale?.instance;
      if (claim ? isStale : claims || known) ({ claim, stateId } = await record.claim(instance, claim));
      if (claim?.instance !== instance) {
        this.#giveUp(known);
        return { elsewhere: claim };
      }
      const lease = known ?? this.#begin(requester, record);
      return { lease, loss: isCall ? await this.#recordState(lease, stateId, requester) : undefined };
    });
  }

  /** Renews one record, writes it again if the backend has lost it, and ends a lease that another has taken over. */
  renew(callerId: string): Promise<void> {
    return this.#serialized(callerId, async () => {
      const lease = this.get(callerId);
      if (!lease) return;
      const { id: instance } = this.#options.instance;
      const stored = await lease.record.read();
      const { claim, stateId } = stored.claim ? stored : await lease.record.claim(instance, undefined);
      if (claim?.instance !== instance) this.#giveUp(lease);
      else await (lease.stateId && !stateId ? lease.record.setState(lease.stateId) : lease.record.renew());
    });
  }

  async renewAll(): Promise<void> {
    for (const callerId of [...this.#byCaller.keys()]) await this.renew(callerId);
  }

  /** Ends every lease. The records stay, so that the callers are told of their loss, unless `forget` is set. */
  endAll(forget: boolean): void {
    for (const callerId of [...this.#byCaller.keys()]) this.#end(this.get(callerId) as Lease, forget);
  }

  async #recordOf({ caller, owner }: Requester): Promise<HolderRecord> {
    const { store, upstream } = this.#options;
    return new HolderRecord(store, await digest(upstream.name + caller.id), upstream.entryId, owner);
  }

  #begin({ caller }: Requester, record: HolderRecord): Lease {
    const lease: Lease = { callerId: caller.id, record, ended: new AbortController() };
    if (caller.isSession) {
      const removeListener = caller.onSessionEnd(() => this.#end(lease, true));
      lease.ended.signal.addEventListener('abort', removeListener);
    }
    this.#byCaller.set(caller.id, lease, directIdOf(caller.id));
    return lease;
  }

  /** Records that this connection has the caller's state from now on, and finds out whether that was elsewhere. */
  async #recordState(lease: Lease, recorded: string | undefined, requester: Requester): Promise<Loss | undefined> {
    const { record, callerId } = lease;
    const { caller, signal } = requester;
    const isCurrent = recorded !== undefined && recorded === lease.stateId;
    const { upstream, instance } = this.#options;
    if (isCurrent && upstream.allowsSeveralEntries) return undefined;
    // Callers that nothing identifies share an id, so in a factory another entry most likely means another person.
    const followsEntry = !instance.hasFactory || caller.isSession || caller.credential !== '';
    const hasMoved = followsEntry && (await record.hasOtherEntry());
    if (isCurrent && !hasMoved) return undefined;
    // Keep the notice for the next request if this one was cancelled, since its error would reach nobody.
    signal.throwIfAborted();
    const loss = hasMoved ? 'entry' : recorded && 'connection';
    const stateId = (!loss && lease.stateId) || randomId(9);
    await record.setState(stateId);
    lease.stateId = stateId;
    if (loss) this.#options.discard(callerId, true);
    return loss || undefined;
  }

  #giveUp(lease: Lease | undefined): void {
    if (!lease) return;
    this.#end(lease, false);
    this.#options.discard(lease.callerId, false);
  }

  #end({ callerId, record, ended }: Lease, forget: boolean): void {
    this.#byCaller.delete(callerId);
    if (forget) record.remove().catch(() => undefined);
    ended.abort();
  }

  /** Runs one caller's steps one after the other, so that none acts on a record that another is changing. */
  #serialized<T>(callerId: string, step: () => Promise<T>): Promise<T> {
    const result = (this.#queues.get(callerId) ?? Promise.resolve()).then(step);
    const done: Promise<unknown> = Promise.allSettled([result]).then(
      () => this.#queues.get(callerId) === done && this.#queues.delete(callerId),
    );
    this.#queues.set(callerId, done);
    return result;
  }
}
