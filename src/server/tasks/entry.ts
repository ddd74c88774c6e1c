// The entry points of the task code. Each imports its implementation on first use.

import { methodNotFound } from '../../protocol/messages/check.js';
import type { JSONRPCRequest, Result } from '../../protocol/types.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { ServerContext } from '../context.js';
import type { Found, RequestHandler } from '../providers/provider.js';
import type { Router } from '../providers/router.js';
import { invocationOf } from '../request/invocation.js';
import type { StartTaskOptions, TaskCall } from './accept.js';
import { hasQueue, supportsTasks, tasksRequired } from './eligibility.js';

export async function callTaskTool(call: TaskCall, ctx: ServerContext): Promise<Result> {
  return (await import('./accept.js')).acceptCall(call, ctx);
}

/** Runs ahead of middleware. Rejects if the call has been queued, for a worker to run its middleware. */
export function queueEarly(route: Found[], request: JSONRPCRequest, ctx: ServerContext): MaybePromise<void> {
  if (!hasQueue(invocationOf(ctx))) return undefined;
  return import('./queue.js').then(({ queueUnchecked }) => queueUnchecked(route, request, ctx));
}

/** `tasks/get`, `tasks/update` and `tasks/cancel`. `otherwise` serves those for tasks that are not this server's. */
export async function serveTaskRequest(
  router: Router,
  isDeclared: boolean,
  request: JSONRPCRequest,
  ctx: ServerContext,
  otherwise?: RequestHandler,
): Promise<Result> {
  // A server that declares no tasks may still have some, since any handler can call `startTask`.
  if (!supportsTasks(invocationOf(ctx))) {
    if (otherwise) return otherwise(request, ctx);
    throw isDeclared ? tasksRequired() : methodNotFound(request.method);
  }
  const { serveTask, refuseForBackend } = await import('./methods.js');
  return serveTask(router, request, ctx, otherwise).catch(refuseForBackend);
}

/**
 * Answers the caller of a running `tools/call` with a task, while the handler goes on in this process. It does nothing
 * if the client takes no tasks, unless one is `required`. If the process is lost, an `idempotent` task runs again
 * elsewhere with `ctx.prepared`.
 *
 * @example
 * const job = await renderFarm.submit(scene);
 * await startTask(ctx, { pollIntervalMs: 2000 });
 * return await job.finished;
 */
export async function startTask(ctx: ServerContext, options: StartTaskOptions = {}): Promise<void> {
  await (await import('./accept.js')).startInProcess(options, ctx);
}
