import type { Backend, Bus, Store, StoredRecord } from './backend.js';

const MAX_CHARACTERS = 32 * 1024 * 1024;
/** What a record costs beyond its text, so that many empty ones are bounded too. */
const RECORD_OVERHEAD = 300;

/** The backend of a single process. */
export function memoryBackend(): Backend {
  return { bus: new MemoryBus(), store: new MemoryStore() };
}

class MemoryBus implements Bus {
  readonly #topics = new Map<string, Set<(message: string) => void>>();

  async publish(topic: string, message: string): Promise<number> {
    const listeners = [...(this.#topics.get(topic) ?? [])];
    for (const listener of listeners) listener(message);
    return listeners.length;
  }

  subscribe(topic: string, listener: (message: string) => void): () => void {
    const listeners = this.#topics.get(topic) ?? new Set();
    this.#topics.set(topic, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#topics.delete(topic);
    };
  }
}

interface Entry {
  fields: StoredRecord;
  size: number;
  writtenAt: number;
  expiresAt: number;
}

/** When it is full it forgets the record written longest ago, and owns up to that in `intactSince`. */
class MemoryStore implements Store {
  readonly #entries = new Map<string, Entry>();
  #size = 0;
  #intactSince = Date.now();

  async read(key: string): Promise<StoredRecord> {
    return { ...this.#live(key) };
  }

  async write(key: string, changes: Record<string, string | undefined>, ttlMs: number): Promise<void> {
    const pairs = Object.entries({ ...this.#live(key), ...changes }).filter(
      (pair): pair is [string, string] => pair[1] !== undefined,
    );
    const size = pairs.reduce((sum, [name, value]) => sum + name.length + value.length, RECORD_OVERHEAD);
    const now = Date.now();
    this.#drop(key);
    this.#entries.set(key, { fields: Object.fromEntries(pairs), size, writtenAt: now, expiresAt: now + ttlMs });
    this.#size += size;
    this.#trim(now);
  }

  async claim(key: string, field: string, value: string, ttlMs: number): Promise<string> {
    const standing = this.#live(key)?.[field];
    if (standing === undefined) await this.write(key, { [field]: value }, ttlMs);
    return standing ?? value;
  }

  async remove(key: string): Promise<void> {
    this.#drop(key);
  }

  async intactSince(): Promise<number> {
    return this.#intactSince;
  }

  #live(key: string): StoredRecord | undefined {
    const entry = this.#entries.get(key);
    return entry && entry.expiresAt > Date.now() ? entry.fields : undefined;
  }

  #drop(key: string): void {
    this.#size -= this.#entries.get(key)?.size ?? 0;
    this.#entries.delete(key);
  }

  #trim(now: number): void {
    for (const [key, entry] of this.#entries) {
      const isLive = entry.expiresAt > now;
      if (isLive && this.#size <= MAX_CHARACTERS) return;
      if (isLive) this.#intactSince = entry.writtenAt + 1;
      this.#drop(key);
    }
  }
}
