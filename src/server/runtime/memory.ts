// Process-wide memory accounting: one budget for running requests, and one for buffered I/O (`Backlog`). Both scale
// with the heap. Limits on counts alone would not bound memory, since one request may be 16 MiB.

import { heapShare } from '../../protocol/limits.js';
import { bytesOf } from '../../util/bytes.js';
import { Quota } from '../../util/share.js';
import { unavailable } from './refusal.js';

/** Any heap has this much to spare, so the heap's size is looked up only beyond it. */
const ALWAYS_FREE = 8 * 1024 * 1024;
/** The estimated overhead of a running request, and below, that of an object or array. */
export const CALL_BYTES = 4096;
const CONTAINER_BYTES = 128;
/** When the budget is full, requests up to this size may use a reserve of an extra `RESERVE_PART` of it. */
const SMALL_BYTES = 64 * 1024;
const RESERVE_PART = 1 / 8;
/** Shorter text is not worth a scan, and counts as two bytes for each character. */
const SCAN_FROM = 256;

function weighText(text: string): number {
  return text.length < SCAN_FROM ? 2 * text.length : bytesOf(text);
}

/** Estimates the bytes that a JSON value takes in memory. */
export function weigh(value: unknown): number {
  if (typeof value !== 'object' || value === null) return typeof value === 'string' ? 16 + weighText(value) : 16;
  let bytes = CONTAINER_BYTES;
  if (Array.isArray(value)) for (const item of value) bytes += weigh(item);
  else for (const key in value) bytes += weighText(key) + weigh((value as Record<string, unknown>)[key]);
  return bytes;
}

const budget = /* @__PURE__ */ new Quota();
/** The reserve is divided by user, and for anonymous callers by operation (the method and item name). */
const reserve = /* @__PURE__ */ new Quota();

/** Whether so little is in use that the heap's size need not be looked up. */
export function hasSpareRoom(bytes: number): boolean {
  return budget.used + bytes <= ALWAYS_FREE;
}

/** Whether `bytes` fit in half of the remaining budget and in the owner's share. Always true on an idle server. */
function fitsBudget(bytes: number, owner: string): boolean {
  if (budget.used <= ALWAYS_FREE) return true;
  return 2 * bytes <= heapShare() - budget.used && (!owner || budget.allows(owner, heapShare(), bytes));
}

/** Throws unless the budget or the reserve has room. Returns the bytes to count. */
export function roomFor(bytes: number, owner: string, operation: string): number {
  if (fitsBudget(bytes, owner)) return Math.min(bytes, Math.ceil((heapShare() - budget.used) / 2));
  if (bytes <= SMALL_BYTES && reserve.allows(owner || operation, heapShare() * RESERVE_PART, bytes)) return bytes;
  throw unavailable('The server holds too much in memory to take this request now (--max-old-space-size)');
}

/** Charges bytes to the memory budget, until the returned function is first called. */
export function hold(bytes: number, owner = '', operation = 'other'): () => void {
  const isFromReserve = bytes <= SMALL_BYTES && !fitsBudget(bytes, owner);
  return isFromReserve ? reserve.take(owner || operation, bytes) : budget.take(owner, bytes);
}

const backlogs = /* @__PURE__ */ new Set<Backlog>();
let waiting = 0;

/** Counts the bytes buffered for one peer: a partly received message, or output that it has not read. */
export class Backlog {
  /** Smaller backlogs are not counted, since any connection buffers that much. */
  static readonly countsFrom: number = 64 * 1024;

  readonly #drop: () => void;
  #bytes = 0;

  constructor(drop: () => void) {
    this.#drop = drop;
  }

  /** Updates the count. If all backlogs together are too large, drops the peers that have been stalled longest. */
  set(bytes: number): void {
    if (backlogs.delete(this)) waiting -= this.#bytes;
    if (bytes < Backlog.countsFrom) return;
    for (const oldest of backlogs) {
      if (waiting + bytes <= ALWAYS_FREE || waiting + bytes <= heapShare()) break;
      oldest.set(0);
      oldest.#drop();
    }
    this.#bytes = bytes;
    waiting += bytes;
    backlogs.add(this);
  }
}

/** Makes the senders to a slow reader wait, and counts what it has not read as its backlog. */
export class Backpressure extends Backlog {
  #caughtUp: Promise<void> | undefined;
  #resolve: (() => void) | undefined;

  /** Resolves at the next `release`. */
  wait(unreadBytes: number): Promise<void> {
    this.set(unreadBytes);
    this.#caughtUp ??= new Promise((resolve) => {
      this.#resolve = resolve;
    });
    return this.#caughtUp;
  }

  /** The reader has caught up, or has gone. */
  release(): void {
    this.set(0);
    this.#resolve?.();
    this.#caughtUp = undefined;
  }
}
