import { type Backend, BackendError, type RecordChanges, type Store, type StoredRecord } from './backend.js';
import { Topics } from './topics.js';

const MIB = 1024 * 1024;
/** What a record costs beyond its text, so that many empty ones are bounded too. */
const RECORD_OVERHEAD = 300;
/** A task may always grow by this much, so that it can at least say that it failed. */
const SMALL_GROWTH = 1024;
const SWEEP_EVERY_MS = 1000;

/** The backend of a single process. */
export function memoryBackend(): Backend {
  const topics = new Topics();
  return {
    bus: {
      publish: async (topic, message) => topics.deliver(topic, message),
      subscribe: async (topic, listener) => topics.add(topic, listener),
    },
    store: new MemoryStore(32 * MIB, 'forget'),
    tasks: new MemoryStore(128 * MIB, 'refuse'),
  };
}

interface Entry {
  fields: StoredRecord;
  size: number;
  writtenAt: number;
  expiresAt: number;
}

class MemoryStore implements Store {
  readonly #entries = new Map<string, Entry>();
  readonly #maxSize: number;
  readonly #whenFull: 'forget' | 'refuse';
  #size = 0;
  #intactSince = Date.now();
  #sweptAt = 0;

  constructor(maxCharacters: number, whenFull: 'forget' | 'refuse') {
    this.#maxSize = maxCharacters;
    this.#whenFull = whenFull;
  }

  async read(key: string): Promise<StoredRecord> {
    return { ...this.#live(key)?.fields };
  }

  async write(key: string, changes: RecordChanges, ttlMs: number): Promise<void> {
    const before = this.#live(key);
    const pairs = Object.entries({ ...before?.fields, ...changes }).filter(
      (pair): pair is [string, string] => pair[1] !== undefined,
    );
    const size = pairs.reduce((sum, [name, value]) => sum + name.length + value.length, RECORD_OVERHEAD);
    const now = Date.now();
    if (this.#whenFull === 'refuse') this.#assertRoom(size - (before?.size ?? 0), !before, now);
    this.#drop(key);
    this.#entries.set(key, { fields: Object.fromEntries(pairs), size, writtenAt: now, expiresAt: now + ttlMs });
    this.#size += size;
    this.#trim(now);
  }

  async claim(key: string, field: string, value: string, ttlMs: number): Promise<string> {
    const standing = this.#live(key)?.fields[field];
    if (standing === undefined) await this.write(key, { [field]: value }, ttlMs);
    return standing ?? value;
  }

  async remove(key: string): Promise<void> {
    this.#drop(key);
  }

  async intactSince(): Promise<number> {
    return this.#intactSince;
  }

  #live(key: string): Entry | undefined {
    const entry = this.#entries.get(key);
    return entry && entry.expiresAt > Date.now() ? entry : undefined;
  }

  #drop(key: string): void {
    this.#size -= this.#entries.get(key)?.size ?? 0;
    this.#entries.delete(key);
  }

  /** Records that it has taken get as much room again, for their results. */
  #assertRoom(growth: number, isNew: boolean, now: number): void {
    const fits = (): boolean => this.#size + growth <= this.#maxSize * (isNew ? 1 : 2);
    if (fits() || (!isNew && growth <= SMALL_GROWTH)) return;
    if (now - this.#sweptAt >= SWEEP_EVERY_MS) {
      this.#sweptAt = now;
      for (const [key, { expiresAt }] of this.#entries) if (expiresAt <= now) this.#drop(key);
    }
    if (!fits()) throw new BackendError('full', 'The server has no room for tasks until some expire (task.ttlMs)');
  }

  /** Forgets the records written longest ago, and owns up to that in `intactSince`. */
  #trim(now: number): void {
    for (const [key, entry] of this.#entries) {
      const isLive = entry.expiresAt > now;
      if (isLive && (this.#size <= this.#maxSize || this.#whenFull === 'refuse')) return;
      if (isLive) this.#intactSince = entry.writtenAt + 1;
      this.#drop(key);
    }
  }
}
