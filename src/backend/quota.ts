import { addTo } from '../util/record.js';
import { ShareRule } from '../util/share.js';
import type { BackendQuota, Charge, Store } from './backend.js';

const SWEEP_EVERY_MS = 1000;

/** The bytes that a text takes in memory: two for each character, unless all are Latin-1. */
export function bytesOf(text: string): number {
  return /[\u0100-\uffff]/.test(text) ? 2 * text.length : text.length;
}

export function checkTaskBytes(maxTaskBytes: number | undefined): void {
  if (maxTaskBytes === undefined || (Number.isSafeInteger(maxTaskBytes) && maxTaskBytes > 0)) return;
  throw new RangeError('maxTaskBytes must be a whole number above 0');
}

interface Holding {
  owner: string;
  amount: number;
  expiresAt: number;
}

/** An in-memory quota, which evicts records from `store` when full. `redis/quota.ts` has the same rules in Lua. */
export class MemoryQuota implements BackendQuota {
  readonly #max: () => number;
  readonly #store: Store;
  readonly #held = new Map<string, Holding>();
  /** Oldest first. */
  readonly #evictable = new Map<string, Holding>();
  readonly #heldBy = new Map<string, number>();
  readonly #rule = new ShareRule();
  #heldTotal = 0;
  #evictableTotal = 0;
  #sweptAt = 0;

  constructor(max: () => number, store: Store) {
    this.#max = max;
    this.#store = store;
  }

  async charge(key: string, { owner, amount, ttlMs, headroom }: Charge): Promise<boolean> {
    const now = Date.now();
    const max = this.#max();
    this.#sweep(now);
    const own = this.#heldBy.get(owner) ?? 0;
    if (!this.#rule.allows(owner, own, headroom ? own + amount : amount, max - this.#heldTotal)) return false;
    const before = this.#remove(key)?.amount ?? 0;
    this.#held.set(key, { owner, amount: before + amount, expiresAt: now + ttlMs });
    addTo(this.#heldBy, owner, before + amount);
    this.#heldTotal += before + amount;
    for (const oldest of this.#evictable.keys()) {
      if (this.#heldTotal + this.#evictableTotal <= max) break;
      this.#discard(oldest);
    }
    return true;
  }

  async release(key: string): Promise<void> {
    this.#remove(key);
  }

  async markEvictable(key: string): Promise<void> {
    const holding = this.#remove(key);
    if (!holding) return;
    this.#evictable.set(key, holding);
    this.#evictableTotal += holding.amount;
  }

  #remove(key: string): Holding | undefined {
    const holding = this.#held.get(key) ?? this.#evictable.get(key);
    if (!holding) return undefined;
    if (this.#held.delete(key)) {
      addTo(this.#heldBy, holding.owner, -holding.amount);
      this.#heldTotal -= holding.amount;
    } else if (this.#evictable.delete(key)) this.#evictableTotal -= holding.amount;
    return holding;
  }

  #sweep(now: number): void {
    if (now - this.#sweptAt < SWEEP_EVERY_MS) return;
    this.#sweptAt = now;
    for (const [key, { expiresAt }] of [...this.#held, ...this.#evictable]) if (expiresAt <= now) this.#discard(key);
  }

  #discard(key: string): void {
    this.#remove(key);
    void this.#store.remove(key);
  }
}
