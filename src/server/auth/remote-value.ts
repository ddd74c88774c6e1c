const RETRY_AFTER_MS = 1000;
/** How long an outage is ridden out. Beyond it, too much may have been withdrawn. */
const MAX_STALE_MS = 24 * 60 * 60_000;

/** A copy of something that another party publishes. It is fetched by one caller at a time, and outlasts an outage. */
export class RemoteValue<T> {
  readonly #load: () => Promise<T>;
  readonly #maxAgeMs: number;
  #copy: { value: T; at: number } | undefined;
  #failure: { error: unknown; at: number } | undefined;
  #loading: Promise<T> | undefined;

  constructor(load: () => Promise<T>, maxAgeMs: number) {
    this.#load = load;
    this.#maxAgeMs = maxAgeMs;
  }

  async get(): Promise<T> {
    const copy = this.#copy;
    if (!copy || Date.now() - copy.at >= MAX_STALE_MS) return this.reload();
    if (Date.now() - copy.at < this.#maxAgeMs) return copy.value;
    const fresh = this.reload().catch(() => copy.value);
    // In a known outage nobody waits for the next try.
    return this.#failure ? copy.value : fresh;
  }

  /** A new copy, unless the present one is at most so old. Rejects if none can be had. */
  async reload(maxAgeMs = 0): Promise<T> {
    if (this.#loading) return this.#loading;
    if (this.#failure && Date.now() - this.#failure.at < RETRY_AFTER_MS) throw this.#failure.error;
    if (!this.#failure && this.#copy && Date.now() - this.#copy.at < maxAgeMs) return this.#copy.value;
    this.#loading = this.#fetch();
    return this.#loading;
  }

  async #fetch(): Promise<T> {
    try {
      this.#copy = { value: await this.#load(), at: Date.now() };
      this.#failure = undefined;
      return this.#copy.value;
    } catch (error) {
      this.#failure = { error, at: Date.now() };
      throw error;
    } finally {
      this.#loading = undefined;
    }
  }
}
