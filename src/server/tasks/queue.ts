// Queues tasks for workers. A call is queued only while no middleware waits for it here, so middleware runs once.

import { BackendError } from '../../backend/backend.js';
import { ToolError } from '../../protocol/errors.js';
import type { JSONRPCRequest } from '../../protocol/types.js';
import { andThen, orUndefined } from '../../util/maybe-promise.js';
import { packAuth } from '../cluster/auth.js';
import type { ServerContext } from '../context.js';
import { type AccessOptions, checkAccess } from '../providers/access.js';
import { checkHeaders } from '../providers/guards.js';
import type { Found, LocalTool } from '../providers/provider.js';
import { type Invocation, invocationOf } from '../request/invocation.js';
import { refuseForBackend } from '../runtime/backend.js';
import type { ServerRuntime } from '../runtime/runtime.js';
import { supportsTasks } from './eligibility.js';
import { storedCaller, writeJob } from './job.js';
import { FIELD, TaskRecord } from './record.js';
import { stampCall } from './schema-stamp.js';

/**
 * Queues a call before middleware has seen it, and then rejects. Resolves if the call must take the ordinary path:
 * it would be refused as it stands, so middleware must see it here, and may yet change it.
 */
export async function queueUnchecked(route: Found[], request: JSONRPCRequest, ctx: ServerContext): Promise<void> {
  const invocation = invocationOf(ctx);
  const { state, first, current } = invocation;
  const tool = route.at(-1)?.item as LocalTool;
  const { task } = tool;
  const isFresh = !current.origin.task && !state.hasBegun && first.message.params?.requestState === undefined;
  if (!task || task.before || !isFresh || state.isInMiddleware || !canBeTask(invocation)) return;

  const passed = state.guards?.map(({ access }) => access) ?? [];
  const guards = [...passed, ...route.flatMap(({ provider, item }) => [provider, item])];
  if (!(await admitWorker(guards, request, invocation))) return;
  if (!(await orUndefined(() => andThen(checkHeaders(tool, first), () => task.accepts(request, ctx))))) return;

  const record = TaskRecord.forCall(invocation, task, tool, request, ctx.http?.authInfo);
  record.facts.unchecked = true;
  if (route.some(({ provider }) => provider.visible)) record.facts.guardedBy = 'provider';
  const stamp = await stampCall(invocation, record.facts.tool, request);
  invocation.signal.throwIfAborted();
  await handToWorker(record, invocation, writeJob(invocation, { unchecked: true, stamp })).catch(refuseForBackend);
}

/** Whether guards say yes to the caller as a worker has it, with no token and no HTTP request. */
export async function admitWorker(
  guards: AccessOptions[],
  request: JSONRPCRequest,
  { current, context }: Invocation,
): Promise<boolean> {
  const { authInfo, http } = storedCaller(packAuth(current.origin.authInfo));
  const ctx = { ...context, http: { authInfo, req: http.webRequest() } };
  try {
    for (const access of guards) await checkAccess(access, request, ctx, () => new Error('Hidden'));
    return true;
  } catch {
    // The guard runs again on the ordinary path, where it has all that it needs or its error is handled.
    return false;
  }
}

/** Queues the task and answers the caller. It always rejects, since the call is over in this process. */
export async function handToWorker(record: TaskRecord, invocation: Invocation, payload: string): Promise<never> {
  await enqueue(record, invocation.runtime, payload, false);
  invocation.suspend({ resultType: 'task', ...record.describe() });
  const reason = new DOMException('This call is over here: a worker runs its task', 'AbortError');
  invocation.abandon(reason);
  throw reason;
}

/** Stores a task and its job. With `isClaimed` it runs here, and a worker only takes over if this process is lost. */
export async function enqueue(
  record: TaskRecord,
  { options: { backend }, cluster }: ServerRuntime,
  payload: string,
  isClaimed: boolean,
): Promise<void> {
  const job = { owner: record.facts.owner, ttlMs: record.msLeft, isClaimed };
  try {
    await record.create(isClaimed ? { [FIELD.run(1)]: 'accepted' } : {});
    await record.chargeInput(payload);
    await backend?.jobs?.add(record.id, payload, job).catch((error) => {
      if (!(error instanceof BackendError && error.reason === 'down')) throw error;
      // The job may have arrived all the same. A 503 would invite the client to send it again.
      throw new ToolError('The server lost its backend while it queued this task, which may run or not');
    });
  } catch (error) {
    await record.remove().catch(() => undefined);
    throw error;
  }
  cluster?.work();
}

/** Whether this call may be answered with a task. A tool that is read as a resource may not. */
export function canBeTask(invocation: Invocation): boolean {
  return supportsTasks(invocation) && invocation.first.message.method === 'tools/call';
}
