// Limits on counts do not bound memory, since one request may be 16 MiB. These two budgets do. They belong to the
// process, as the heap does, and grow with it.
import { heapShare } from '../protocol/limits.js';
import { unavailable } from './refusal.js';

/** Any heap has this much to spare, so an ordinary load never asks for its size. */
const ALWAYS_FREE = 8 * 1024 * 1024;
/** What the engine keeps for a running request, and what a small object or array costs. */
const CALL_BYTES = 4096;
const CONTAINER_BYTES = 128;

/** Roughly the bytes that a JSON value takes. */
export function weigh(value: unknown): number {
  if (typeof value !== 'object' || value === null) return typeof value === 'string' ? 16 + value.length : 16;
  let bytes = CONTAINER_BYTES;
  if (Array.isArray(value)) for (const item of value) bytes += weigh(item);
  else for (const key in value) bytes += key.length + weigh((value as Record<string, unknown>)[key]);
  return bytes;
}

let held = 0;

/** Throws unless there is room to serve a request. None gets more than half of what is left, so small ones go on. */
export function roomFor(request: object): number {
  const bytes = CALL_BYTES + weigh(request);
  if (held + bytes <= ALWAYS_FREE) return bytes;
  const room = (heapShare() - held) / 2;
  // An idle server takes whatever the limits on one message let through.
  if (bytes <= room || held <= ALWAYS_FREE) return Math.min(bytes, room);
  throw unavailable('The server holds too much in memory to take this request now (--max-old-space-size)');
}

/** Counts what a running call or a listener keeps, until the returned function is first called. */
export function hold(bytes: number): () => void {
  let own = bytes;
  held += own;
  return () => {
    held -= own;
    own = 0;
  };
}

const backlogs = /* @__PURE__ */ new Set<Backlog>();
let waiting = 0;

/** The bytes that wait on one peer: a message that it has half sent, or what it has not read. */
export class Backlog {
  /** Less than this is the ordinary cost of a connection. */
  static readonly countsFrom: number = 64 * 1024;

  readonly #drop: () => void;
  #bytes = 0;

  constructor(drop: () => void) {
    this.#drop = drop;
  }

  /** Once all backlogs together are too large, the peers whose own has stood still longest are dropped. */
  set(bytes: number): void {
    if (backlogs.delete(this)) waiting -= this.#bytes;
    if (bytes < Backlog.countsFrom) return;
    for (const stalest of backlogs) {
      if (waiting + bytes <= ALWAYS_FREE || waiting + bytes <= heapShare()) break;
      stalest.set(0);
      stalest.#drop();
    }
    this.#bytes = bytes;
    waiting += bytes;
    backlogs.add(this);
  }
}
