// Requests that a server's own handler makes. If the server is mounted, the servers around it may take part in them.

import type { Handler } from '../../protocol/rpc/handlers.js';
import type { JSONRPCRequest, Result } from '../../protocol/types.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { ServerContext } from '../context.js';
import type { ServerCore } from '../request/server-core.js';

/** The key under which a context, and any copy of it, has a runner for each mounted server that it has entered. */
const RUNNERS = Symbol('nested');

type WithRunners = ServerContext & { [RUNNERS]?: ReadonlyMap<ServerCore, ServerCore['runNested']> };

/** `server.runNested`, inside the middleware of the servers through which the caller has reached `server`. */
export function runNestedOn(
  server: ServerCore,
  request: JSONRPCRequest,
  ctx: WithRunners,
  handler?: Handler<ServerContext>,
): MaybePromise<Result> {
  const runner = ctx[RUNNERS]?.get(server);
  return runner ? runner(request, ctx, handler) : server.runNested(request, ctx, handler);
}

export function setNestedRunner(ctx: WithRunners, server: ServerCore, runner: ServerCore['runNested']): void {
  ctx[RUNNERS] = new Map(ctx[RUNNERS]).set(server, runner);
}
