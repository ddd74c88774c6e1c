/** What the instances of a server share. Memory is the default; `mcpwire/redis` is the other. */
export interface Backend {
  readonly bus: Bus;
  readonly store: Store;
}

/** Messages between instances. One that every instance subscribes to is a broadcast; one instance's own is its address. */
export interface Bus {
  /** Resolves with the number of subscribers that it reached. */
  publish(topic: string, message: string): Promise<number>;
  /** Returns a function that unsubscribes. */
  subscribe(topic: string, listener: (message: string) => void): () => void;
}

export type StoredRecord = Record<string, string>;

/** Records that expire. They are written field by field, so that two instances never undo each other's change. */
export interface Store {
  /** Empty if there is no such record. */
  read(key: string): Promise<StoredRecord>;
  /** Sets fields, removes those given as undefined, and starts the record's lifetime again. */
  write(key: string, fields: Record<string, string | undefined>, ttlMs: number): Promise<void>;
  /** Sets a field unless it is set, and resolves with the value that stands. */
  claim(key: string, field: string, value: string, ttlMs: number): Promise<string>;
  remove(key: string): Promise<void>;
  /** The time since which the store has lost nothing but by expiry, in milliseconds since the epoch. */
  intactSince(): Promise<number>;
}
