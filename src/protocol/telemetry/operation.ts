// The types between the code that traces a message and the OpenTelemetry recorder, which loads later.

import type { NetworkDetails } from '../transport/transport.js';
import type { RequestId, Result } from '../types.js';

/** A request or a notification, which is what gets a span. */
export interface Traceable {
  id?: RequestId;
  method: string;
  params?: Record<string, unknown>;
}

/** What is known of the other side. */
export interface Peer {
  version?: string;
  sessionId?: string;
  network?: NetworkDetails;
}

/** The message that an operation traces, and how it travels. */
export interface OperationInit {
  role: 'send' | 'receive';
  /** The side of the connection that this process is. */
  side: 'client' | 'server';
  message: Traceable;
  /** Called at the start and again at the end, since a handshake changes the answer. */
  peer(): Peer;
  /** Set for a message to many peers. It carries no trace context, since the active one may be another caller's. */
  isBroadcast?: boolean;
  /** The run of a task on a worker, whose request another process has counted already. */
  isTaskRun?: boolean;
}

export interface Outcome {
  result?: Result;
  /** The error of a JSON-RPC response. */
  error?: { code: number; message: string };
  /** The exception behind the result or the error, or the reason that there is neither. */
  cause?: Error;
}

/** The span and the duration of one message. */
export interface Operation {
  /** The message to send, with the trace context in its `_meta`. */
  readonly message: Traceable;
  setRequestId(id: RequestId): void;
  /** Runs work with the span as the active one. */
  run<T>(work: () => T): T;
  end(outcome: Outcome): void;
}
