// The interface through which a provider calls its counterparts on the other instances that share a backend.

/** What a service knows of a call or notification that it has received. */
export interface PeerRequest {
  /** The id of the instance that sent it. */
  readonly from: string;
  /** Fires when the sender has given up or is gone, or when this instance has closed. */
  readonly signal: AbortSignal;
}

export interface PeerCallOptions {
  /** Cancels the call, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** The call lasts until it is cancelled, as a subscription does, so a shutdown does not wait for it. */
  isBackground?: boolean;
}

/**
 * How a call ended, unless its handler threw.
 * - `absent`: the instance is gone or lacks the service. The call has not run.
 * - `gone`: the instance closed, died or stopped answering. The call may have run.
 * - `interrupted`: the backend failed or lost a message. The call may have run, and the instance may be alive.
 */
export type PeerOutcome<Value> = { status: 'answered'; value: Value } | { status: 'absent' | 'gone' | 'interrupted' };

/** The other instances that share a backend. Payloads are JSON, arrive in order, and are never delivered twice. */
export interface Peers {
  /** True once this instance has begun to shut down. */
  readonly isClosing: boolean;
  /** Takes the calls and notifications for a service, until the returned function is called. Give names a prefix. */
  serve<Payload>(service: string, handler: (payload: Payload, request: PeerRequest) => unknown): () => void;
  /** Calls a service of one instance. A `ProtocolError` or `ToolError` of its handler is thrown here with its type. */
  call<Value>(
    instance: string,
    service: string,
    payload: unknown,
    options?: PeerCallOptions,
  ): Promise<PeerOutcome<Value>>;
  /** Sends to one instance, or else to all the others, with no response. It is lost if the backend is down. */
  notify(service: string, payload: unknown, instance?: string): void;
  /** Calls the listener when the backend is back after an outage. Returns a function that removes it. */
  onRecover(listener: () => void): () => void;
  /** Resolves at once, or after an outage when the others have had a few seconds to reconnect. */
  whenReconnected(): Promise<void>;
  /** Calls the listener when any instance deletes a session that this one has served. Returns a function that removes it. */
  onSessionEnd(sessionId: string, listener: () => void): () => void;
}
