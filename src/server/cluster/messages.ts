// The messages that the instances of one server exchange over the backend's bus.

import type * as Spec from '../../protocol/types.js';
import type { ServerEvent } from '../runtime/events.js';
import type { PeerOutcome } from '../runtime/peers.js';
import type { Refusal } from '../runtime/refusal.js';
import type { PackedAuth } from './auth.js';

/** How often an instance checks another that has its calls, and how many checks may go unanswered. */
export const CHECK_EVERY_MS = 1000;
export const MAX_MISSED_CHECKS = 10;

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

export type PackedError = Spec.JSONRPCErrorResponse['error'] | { message: string; isToolError: boolean };
export type PeerReply = PeerOutcome<unknown> | { status: 'failed'; error: PackedError };

/** A step of a call between the providers of two instances. `id` is unique among the calls of the one that calls. */
export type PeerMessage = { kind: 'peer' } & (
  | { step: 'call'; id: number; service: string; payload: unknown; isBackground: boolean }
  | { step: 'notify'; service: string; payload: unknown }
  | { step: 'reply'; id: number; reply: PeerReply }
  | { step: 'cancel'; id: number }
  /** The calls that the sender waits for, and those of them that may not have been delivered yet. */
  | { step: 'check'; open: number[]; unconfirmed: number[] }
  | { step: 'checked'; lost: number[] }
  | { step: 'leave' }
);

/** A message between instances, in format 1. An instance ignores the kinds that it does not know. */
export type ClusterMessage =
  | { kind: 'event'; event: ServerEvent }
  | { kind: 'resync' }
  | { kind: 'ping' }
  | { kind: 'session'; id: string; news: SessionUpdate }
  | RelayMessage
  | PeerMessage;

/** Sends cluster messages. `Cluster` implements it. */
export interface Messenger {
  /** Sends to one instance, or else to all the others. Resolves with whether anyone received it. */
  send(message: ClusterMessage, instance?: string): Promise<boolean>;
  /** Sends in the background, and retries during a short outage. Resolves when it has been sent or given up. */
  post(message: ClusterMessage, instance?: string): Promise<unknown>;
}
