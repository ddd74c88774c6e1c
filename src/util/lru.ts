/** Bounds a map by the total weight of its values, such as their length in bytes. */
export interface WeightLimit<V> {
  max: number;
  of(value: V): number;
  /** Called with each value that is evicted to make room. */
  onevict?(value: V): void;
}

/** A map that forgets its least recently used entries beyond a size, and optionally beyond a total weight. */
export class LruMap<K, V> {
  readonly #entries = new Map<K, V>();
  readonly #maxSize: number;
  readonly #limit: WeightLimit<V> | undefined;
  #weight = 0;
  #newest: K | undefined;
  /** An iterator at the oldest entry, reused between evictions: a new one must first skip all deleted entries. */
  #oldest: Iterator<[K, V]> | undefined;

  constructor(maxSize: number, limit?: WeightLimit<V>) {
    this.#maxSize = maxSize;
    this.#limit = limit;
  }

  get size(): number {
    return this.#entries.size;
  }

  get(key: K): V | undefined {
    const value = this.#entries.get(key);
    if (value !== undefined && key !== this.#newest) this.set(key, value);
    return value;
  }

  /** Reads an entry without marking it as used. */
  peek(key: K): V | undefined {
    return this.#entries.get(key);
  }

  set(key: K, value: V): void {
    this.delete(key);
    this.#entries.set(key, value);
    this.#newest = key;
    if (this.#limit) this.#weight += this.#limit.of(value);
    // Drop the iterator unless this call evicts, since an idle one retains every hash table that the map has outgrown.
    let cursor = this.#oldest;
    this.#oldest = undefined;
    while (this.size > this.#maxSize || this.#weight > (this.#limit?.max ?? 0)) {
      cursor ??= this.#entries.entries();
      this.#oldest = cursor;
      const [oldest, evicted] = cursor.next().value as [K, V];
      this.delete(oldest);
      this.#limit?.onevict?.(evicted);
    }
  }

  delete(key: K): void {
    if (this.#limit && this.#entries.has(key)) this.#weight -= this.#limit.of(this.#entries.get(key) as V);
    this.#entries.delete(key);
  }

  clear(): void {
    this.#entries.clear();
    this.#weight = 0;
  }

  keys(): IterableIterator<K> {
    return this.#entries.keys();
  }
}
