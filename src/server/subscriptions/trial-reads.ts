// The read that tests a subscriber's access passes through mounted servers, which then need not make one of their own.
import type { ServerContext } from '../context.js';
import type { ServerCore } from '../request/server-core.js';

/** The key under which a subscriber's context, and any copy of it, has the URIs that each mounted server has read. */
const READS = Symbol('trial reads');

type WithReads = ServerContext & { [READS]?: Map<ServerCore, Set<unknown>> };

/** From now on, records the reads that mounted servers answer for this context. */
export function trackReads(ctx: WithReads): void {
  ctx[READS] ??= new Map();
}

/** Call it when a mounted server has answered a read with contents. */
export function recordRead(ctx: WithReads, server: ServerCore, uri: unknown): void {
  ctx[READS]?.set(server, (ctx[READS].get(server) ?? new Set()).add(uri));
}

/** Whether such a read is on record. Each counts once. */
export function takeRead(ctx: WithReads, server: ServerCore, uri: string): boolean {
  return ctx[READS]?.get(server)?.delete(uri) ?? false;
}
