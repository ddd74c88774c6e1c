/** One subject, ready to be measured. */
export interface Session {
  /** Works for about `ms`, checking every reply, and resolves to a figure in the case's unit. Lower is better. */
  measure(ms: number): Promise<number>;
}

/** Registers what must be undone when the case ends, even if the subject fails half way through starting. */
export type Defer = (cleanUp: () => unknown) => void;

export type Subject = (defer: Defer) => Promise<Session>;

/** One comparison. The subject `mcpwire` is ours, `floor` is the bare loop, and all others are peers. */
export interface Case {
  name: string;
  subjects: Record<string, Subject>;
  /** By default, µs of CPU for one operation. */
  unit?: string;
  /** How many times cheaper than a peer we aim to be. For a peer not named here it is 1: never behind. */
  targets?: Record<string, number>;
  /** Compares what each subject adds to the floor, not its whole cost. */
  overFloor?: boolean;
  /** Whether the chart shows this case. */
  charted?: boolean;
}
