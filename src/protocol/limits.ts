const MIB = 1024 * 1024;

/** The bounds that the `limits` option can move. */
export interface Limits {
  /** Levels of arrays and objects in a message. */
  nesting: number;
  /** Values in a request. */
  values: number;
  /** Messages in a batch. */
  batch: number;
  /** Requests running at once for one connection or session. */
  runningCalls: number;
  /** Calls waiting in memory for an answer. */
  parkedCalls: number;
  /** Resource URIs that one listener or session watches. */
  watchedUris: number;
}

export const LIMITS = {
  nesting: 128,
  values: 1_000_000,
  batch: 100,
  runningCalls: 10_000,
  parkedCalls: 10_000,
  watchedUris: 1000,
  /** `maxSubscriptions` */
  listeners: 100_000,
  /** `maxRequestBodySize` */
  requestBodyBytes: 16 * MIB,
  /** `maxBufferSize` */
  messageBytes: 64 * MIB,
  /** What may wait for a peer that does not read, before it is dropped. */
  unreadBytes: 64 * MIB,
  reportedIssues: 20,
} as const;
