// Graceful shutdown: waits for running calls, parked calls and task polls, and then aborts what is left.
import { INTERNAL_ERROR } from '../../protocol/errors.js';
import type { Connection, RunningCall } from '../../protocol/rpc/connection.js';
import { connectionClosed } from '../../protocol/sdk-errors.js';
import type { JSONRPCMessage, Result } from '../../protocol/types.js';
import { sleep } from '../../util/timers.js';
import type { IncomingRequest } from '../request/request.js';
import type { ServerRuntime } from '../runtime/runtime.js';

export interface DrainScope {
  /** The requests to wait for. By default, those that belong to no connection. */
  running?: () => Iterable<RunningCall>;
  /** Waits only for the parked calls of this connection. */
  connection?: Connection;
  /** Whether a request is due, or has arrived and is not yet running. */
  expectsMore?: () => boolean;
  /** Clients can poll this server, so the drain also waits for the poll that fetches a finished task's result. */
  servesPolls?: boolean;
}

const POLL_MS = 10;
/** Extra wait for a poll in a cluster. It is short, since the poll may go to another instance. */
const SHARED_SLACK_MS = 250;

/**
 * Ends listening streams, lets running and parked calls finish up to a deadline, and aborts the rest.
 * Resolves when the aborted handlers have returned too, or have had their time to.
 */
export async function drain(runtime: ServerRuntime, drainMs: number, scope: DrainScope = {}): Promise<void> {
  const { running = () => runtime.running, connection, expectsMore, servesPolls } = scope;
  const calls = (): IncomingRequest[] => [...running()] as IncomingRequest[];
  const deadline = performance.now() + drainMs;
  const { awaitedPolls } = runtime;
  const slackMs = runtime.cluster ? SHARED_SLACK_MS : OVERDUE_MS;
  const taskIds = new Set<unknown>();
  do {
    for (const call of calls()) {
      call.responder.onshutdown?.();
      if (!servesPolls || !call.origin.task) continue;
      taskIds.add(call.id);
      awaitedPolls.set(call.id, performance.now() + call.origin.task.pollIntervalMs() + slackMs);
    }
    const servesPeers = !connection && runtime.cluster?.peers.isBusy;
    const isBusy = servesPeers || calls().length > 0 || parkedOn(runtime, connection).length > 0 || expectsMore?.();
    if (!isBusy && [...taskIds].every((id) => (awaitedPolls.get(id) ?? 0) <= performance.now())) break;
    await sleep(Math.min(POLL_MS, drainMs));
  } while (performance.now() < deadline);
  for (const id of taskIds) awaitedPolls.delete(id);

  for (const call of calls()) {
    call.responder.sendError({ code: INTERNAL_ERROR, message: 'The server shut down during this call' });
  }
  for (const call of parkedOn(runtime, connection)) call.abandon(connectionClosed('The server was closed'));
  const stopping = [...runtime.stopping];
  while (stopping.some((work) => runtime.stopping.has(work))) await sleep(POLL_MS);
}

/** The parked calls that have asked over one connection, or else all of them. */
export function parkedOn(
  { parked }: ServerRuntime,
  connection: Connection | undefined,
): { abandon(reason: Error): void }[] {
  return [...parked.keys()].filter((call) => !connection || parked.get(call) === connection);
}

/** How late a connected peer's next request may be. Only a peer that has stopped polling costs a shutdown this long. */
const OVERDUE_MS = 2000;
const MAX_FOLLOWED = 1000;

/**
 * The unfinished tasks that the peer of one connection polls. They may run on another instance or behind a gateway,
 * and the peer has no other way to their results, so a shutdown keeps the connection open for them.
 */
export class FollowedTasks {
  /** By task id, when the peer's next request is overdue. */
  readonly #dueAt = new Map<unknown, number>();

  get expectsRequest(): boolean {
    const now = performance.now();
    return [...this.#dueAt.values()].some((dueAt) => dueAt > now);
  }

  /** Records when the next poll is due, given the result that created a task or that of a poll. */
  noteStatus({ taskId, status, pollIntervalMs }: Result): void {
    this.#dueAt.delete(taskId);
    // A client does not poll while its user answers.
    if (status === 'input_required') this.#expect(taskId, Number.POSITIVE_INFINITY);
    else if (status === 'working') this.#expect(taskId, Number(pollIntervalMs ?? 0));
  }

  noteRequest(message: JSONRPCMessage): void {
    const taskId = Object(message).params?.taskId;
    if (this.#dueAt.has(taskId)) this.#expect(taskId, 0);
  }

  #expect(taskId: unknown, delayMs: number): void {
    this.#dueAt.set(taskId, performance.now() + delayMs + OVERDUE_MS);
    if (this.#dueAt.size > MAX_FOLLOWED) this.#dueAt.delete(this.#dueAt.keys().next().value);
  }
}
