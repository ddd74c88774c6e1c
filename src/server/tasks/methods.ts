// Serves `tasks/get`, `tasks/update` and `tasks/cancel` from a task's stored record.
import { getTaskParams, updateTaskParams } from '../../core/ext/task-builders.js';
import { ownerOf } from '../../protocol/auth-info.js';
import { CANCEL_META_KEY, inputErrorOf, PARKED_META_KEY } from '../../protocol/conventions/parked.js';
import { INVALID_PARAMS, ProtocolError } from '../../protocol/errors.js';
import { invalidParams, readWire } from '../../protocol/messages/check.js';
import { stringifyJson } from '../../protocol/messages/json.js';
import type { JSONRPCRequest, Result } from '../../protocol/types.js';
import type { ServerContext } from '../context.js';
import { checkAnswers } from '../input/pending-questions.js';
import { admit } from '../providers/guards.js';
import type { RequestHandler } from '../providers/provider.js';
import { mountOf, type Router } from '../providers/router.js';
import { invocationOf } from '../request/invocation.js';
import type { ServerRuntime } from '../runtime/runtime.js';
import { failIfSuspended } from './in-process.js';
import { FIELD, TaskRecord } from './record.js';

function taskNotFound(): Error {
  const causes = 'it never existed, has expired, or was removed to make room after its result was fetched';
  return new ProtocolError(INVALID_PARAMS, `Task not found: ${causes}`);
}

const refuseUnknownTask = (): Promise<Result> => Promise.reject(taskNotFound());

export async function serveTask(
  router: Router,
  request: JSONRPCRequest,
  ctx: ServerContext,
  otherwise: RequestHandler = refuseUnknownTask,
): Promise<Result> {
  const invocation = invocationOf(ctx);
  const { taskId } = readWire(getTaskParams, request.params, invalidParams(request.method));
  const task = await TaskRecord.find(invocation.runtime, taskId);
  if (!task) return otherwise(request, ctx);
  return serveGuarded(router, task.facts.tool, task, request, ctx).catch((refusal) => {
    // An owner who has lost access may still give the task up, or its handler would wait until the task expires.
    const isGivenUp = request.method === 'tasks/cancel' && request.params?._meta?.[CANCEL_META_KEY] !== undefined;
    if (!isGivenUp || !isOwnedBy(task, ctx)) throw refusal;
    return serve(task, request, invocation.runtime);
  });
}

/**
 * Serves a request if the caller owns the task and passes its tool's guards. A request for the task of a mounted
 * server's tool passes that server's middleware and guards too.
 */
async function serveGuarded(
  router: Router,
  name: string,
  task: TaskRecord,
  request: JSONRPCRequest,
  ctx: ServerContext,
): Promise<Result> {
  const { scopes, guardedBy, arguments: args = {} } = task.facts;
  const known = router.findKnown('tools', name);
  const found = guardedBy || known?.provider.visible ? await router.find('tools', name, ctx) : known;
  const mount = found && mountOf(found.item);
  if ((!found && guardedBy === 'provider') || (!mount && !isOwnedBy(task, ctx))) throw taskNotFound();

  const call = { ...request, method: 'tools/call', params: { name, arguments: args } };
  await admit(found ?? { provider: {}, item: { scopes } }, call, ctx, taskNotFound);
  if (!mount) return serve(task, request, invocationOf(ctx).runtime);
  const run: RequestHandler = (passed, inner) => serveGuarded(mount.router, mount.key, task, passed, inner);
  return mount.router.server.run(request, ctx, { run });
}

function isOwnedBy({ facts, fields }: TaskRecord, ctx: ServerContext): boolean {
  const caller = ownerOf(ctx.http?.authInfo);
  if (FIELD.owner in fields) return fields[FIELD.owner] === caller;
  return facts.owner === (facts.unchecked ? invocationOf(ctx).first.owner : caller);
}

async function serve(task: TaskRecord, { method, params }: JSONRPCRequest, runtime: ServerRuntime): Promise<Result> {
  runtime.cluster?.work();
  await failIfSuspended(runtime, task);
  if (method === 'tasks/get') {
    if (task.isOver) {
      await task.markFetched();
      runtime.awaitedPolls.delete(task.id);
    }
    const status: Result = task.describe();
    return task.questions.size > 0 ? { ...status, _meta: { ...status._meta, [PARKED_META_KEY]: true } } : status;
  }
  if (task.isOver) return {};
  if (method === 'tasks/update') await storeAnswers(task, readWire(updateTaskParams, params, invalidParams(method)));
  // An owner who has cancelled a task knows how it ended, and may never poll again.
  else if (await task.end({ status: 'cancelled' })) await task.markFetched();
  await task.notifyWorker();
  return {};
}

/** Stores the answers to a task's open questions, and ignores others. If one is malformed, none is stored. */
async function storeAnswers(task: TaskRecord, params: { inputResponses: Record<string, unknown> }): Promise<void> {
  const { questions } = task;
  const answers = params.inputResponses;
  checkAnswers(questions, answers);
  const given = [...questions.keys()].flatMap((key) => {
    const error = inputErrorOf(params, key);
    const value = Object.hasOwn(answers, key) ? answers[key] : error && [error.code, error.message, error.data];
    return value ? [{ key, json: stringifyJson(value) }] : [];
  });
  // The handler may keep an answer for as long as it runs.
  await Promise.all(given.map(({ json }) => task.chargeInput(json)));
  await Promise.all(given.map(({ key, json }) => task.claim(FIELD.answer(key), json)));
}

export { refuseForBackend } from '../runtime/backend.js';
