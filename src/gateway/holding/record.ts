// The record in the backend's store that says which instance holds a caller's connection to one upstream.

import type { RecordChanges, RecordShare, Store, StoredRecord } from '../../backend/backend.js';

/** The holder renews a record, so this is how long a caller can still be told of its state after the holder has gone. */
const RECORD_TTL_MS = 24 * 3600 * 1000;
const CLAIM_FIELD = 'holder ';

/** An instance's claim to a connection. Each takeover has the next number, and the highest one counts. */
export interface Claim {
  readonly number: number;
  readonly instance: string;
}

export interface Holding {
  readonly claim: Claim | undefined;
  /** Identifies the connection that has served the caller's calls. Undefined before its first call. */
  readonly stateId: string | undefined;
}

/** One caller's record for one upstream, in format 1. */
export class HolderRecord {
  readonly #store: Store;
  readonly #key: string;
  /** The key of a second record, which names the entry at which the caller has its latest state. */
  readonly #latestKey: string;
  readonly #entryId: string;
  readonly #share: RecordShare;

  /** `hash` stands for the upstream's name and the caller. */
  constructor(store: Store, hash: string, entryId: string, owner: string) {
    this.#store = store;
    this.#key = `v1:holder:${hash}:${entryId}`;
    this.#latestKey = `v1:entry:${hash}`;
    this.#entryId = entryId;
    this.#share = { kind: 'holder', owner };
  }

  async read(): Promise<Holding> {
    return holdingIn(await this.#store.read(this.#key));
  }

  /** Tries to succeed `previous`. Resolves with the record as it then is, in which another instance may have won. */
  async claim(instance: string, previous: Claim | undefined): Promise<Holding> {
    const number = (previous?.number ?? 0) + 1;
    await this.#store.claim(this.#key, CLAIM_FIELD + number, instance, RECORD_TTL_MS, this.#share);
    // Read it again: a slow instance can win a number that has been superseded and removed.
    const fields = await this.#store.read(this.#key);
    const holding = holdingIn(fields);
    const superseded = claimsIn(fields).slice(1);
    if (superseded.length > 0)
      await this.#write(Object.fromEntries(superseded.map((claim) => [CLAIM_FIELD + claim.number, undefined])));
    return holding;
  }

  /** Whether the caller's latest state is at an upstream of this name with another entry. */
  async hasOtherEntry(): Promise<boolean> {
    const { entry = this.#entryId } = await this.#store.read(this.#latestKey);
    return entry !== this.#entryId;
  }

  async setState(stateId: string): Promise<void> {
    await this.#write({ state: stateId });
    await this.#store.write(this.#latestKey, { entry: this.#entryId }, RECORD_TTL_MS, this.#share);
  }

  async renew(): Promise<void> {
    await this.#write({});
    await this.#store.write(this.#latestKey, {}, RECORD_TTL_MS, this.#share);
  }

  async remove(): Promise<void> {
    await Promise.all([this.#store.remove(this.#key), this.#store.remove(this.#latestKey)]);
  }

  #write(changes: RecordChanges): Promise<void> {
    return this.#store.write(this.#key, changes, RECORD_TTL_MS, this.#share);
  }
}

/** Newest first. */
function claimsIn(fields: StoredRecord): Claim[] {
  return Object.entries(fields)
    .filter(([field]) => field.startsWith(CLAIM_FIELD))
    .map(([field, instance]) => ({ number: Number(field.slice(CLAIM_FIELD.length)), instance }))
    .sort((a, b) => b.number - a.number);
}

function holdingIn(fields: StoredRecord): Holding {
  return { claim: claimsIn(fields)[0], stateId: fields.state };
}
