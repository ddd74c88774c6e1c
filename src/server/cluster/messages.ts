// The messages that the instances of one server exchange over the backend's bus.

import type * as Spec from '../../protocol/types.js';
import type { ServerEvent } from '../runtime/events.js';
import type { Refusal } from '../runtime/refusal.js';
import type { PackedAuth } from './auth.js';

/** A change to a session, or a message of it, that one instance sends to the others. */
export interface SessionUpdate {
  /** Written to the record. Null stands for a field that was removed. */
  changes?: Record<string, string | null>;
  /** The scopes with which the client has just subscribed. */
  scopes?: string[];
  /** A POST stream that the client is resuming on another instance. */
  resumed?: string;
  /** The client's response, progress or cancellation, if it reached an instance that does not run the call. */
  answer?: Spec.JSONRPCResponse;
  progress?: Spec.ProgressNotificationParams;
  cancelled?: [id: Spec.RequestId, reason?: string];
  /** A message for the client, sent to the instance that holds the session's GET stream. */
  message?: Spec.JSONRPCMessage;
}

/** Forwards a retry to the instance that holds its parked call, and the reply back. `ticket` identifies the retry. */
export type RelayMessage = { ticket: number } & (
  | { kind: 'retry'; request: Spec.JSONRPCRequest; auth?: PackedAuth }
  | { kind: 'check' | 'cancel' | 'running' | 'lost' }
  | { kind: 'message'; message: Spec.JSONRPCMessage }
  | { kind: 'reply'; reply?: Spec.JSONRPCResponse; refusal?: Pick<Refusal, 'status' | 'headers'> }
);

/** A message between instances, in format 1. An instance ignores the kinds that it does not know. */
export type ClusterMessage =
  | { kind: 'event'; event: ServerEvent }
  | { kind: 'resync' }
  | { kind: 'ping' }
  | { kind: 'session'; id: string; news: SessionUpdate }
  | RelayMessage;

/** Sends cluster messages. `Cluster` implements it. */
export interface Messenger {
  /** Sends to one instance, or else to all the others. Resolves with whether anyone received it. */
  send(message: ClusterMessage, instance?: string): Promise<boolean>;
  /** Sends in the background, and retries during a short outage. */
  post(message: ClusterMessage, instance?: string): void;
}
