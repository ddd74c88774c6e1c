// A handler that returns `inputRequired(...)` runs again with the answers. Each run is a round.

import { RoundLimit } from '../../protocol/conventions/parked.js';
import { INTERNAL_ERROR, ProtocolError, ToolError, toError } from '../../protocol/errors.js';
import { loadCapped } from '../../protocol/messages/large-values.js';
import type { InputRequiredResult, JSONRPCRequest, Result } from '../../protocol/types.js';
import { preloadJsonSchema } from '../../schema/json/compile.js';
import { loadDescribing } from '../../schema/prepared.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import { sleep } from '../../util/timers.js';
import type { ServerContext } from '../context.js';
import { reportUnexpected } from '../request/failure.js';
import { invocationOf } from '../request/invocation.js';
import { checkResult } from '../request/result.js';
import { invalidState, runHandler, STATE_PREFIX, stateStartsWith, withParams } from '../request/run-handler.js';
import type { ServerCore } from '../request/server-core.js';
import { Refusal } from '../runtime/refusal.js';
import { sendQuestion } from './ask.js';
import { askingOptions, questionFor } from './question.js';

/** The pause before rerunning a handler that returned a state but no question, so that it does not spin. */
const POLL_MS = 250;
const MAX_IDLE_ROUNDS = 8;

export async function readInput(server: ServerCore, ctx: ServerContext, request: JSONRPCRequest): Promise<void> {
  const { state, context, current } = invocationOf(ctx);
  const { inputResponses, requestState } = request.params ?? {};
  for (const { mcpReq } of [context, ctx])
    mcpReq.inputResponses = (inputResponses ?? undefined) as Record<string, unknown>;
  state.requestState = undefined;
  // Loads the schema code now, since `acceptedContent` is synchronous and cannot wait for it.
  if (inputResponses) await Promise.all([preloadJsonSchema(), loadDescribing(), loadCapped()]);
  if (typeof requestState !== 'string') return;
  // The router passes such a state on to the server that issued it, or refuses it.
  if (server.hasProviders && stateStartsWith(request, STATE_PREFIX.forwarded)) return;

  const { hasBegun } = state;
  try {
    state.requestState = (await server.options.requestState?.verify?.(requestState, ctx)) ?? requestState;
  } catch (error) {
    // A codec that fails marks the call as begun, but here no handler has run.
    if (state.hasBegun && !hasBegun) state.unmarkBegun();
    if (error instanceof Refusal) throw error;
    if (!(error instanceof ProtocolError)) reportUnexpected({ server, origin: current.origin }, toError(error));
    throw invalidState();
  }
}

/** Returns an `input_required` result to a modern client. For a legacy client or a task, runs the next round here. */
export function requireInput(ctx: ServerContext, result: Result, limit: RoundLimit | undefined): MaybePromise<Result> {
  const invocation = invocationOf(ctx);
  checkResult(invocation.first.message, result);
  const round = { ...result } as InputRequiredResult;
  const asked = Object.entries(round.inputRequests ?? {});
  const questions = asked.map(([key, question]) => [key, questionFor(invocation, question)]);
  if ([STATE_PREFIX.parked, STATE_PREFIX.escaped].some((prefix) => round.requestState?.startsWith(prefix))) {
    round.requestState = STATE_PREFIX.escaped + round.requestState;
  }
  if (!invocation.revision.asksInResults || invocation.current.origin.task) return runNextRound(ctx, round, limit);
  return questions.length > 0 ? { ...round, inputRequests: Object.fromEntries(questions) } : round;
}

/** Does what a modern client would do: collects the answers, and makes the request again. */
async function runNextRound(ctx: ServerContext, round: InputRequiredResult, earlier?: RoundLimit): Promise<Result> {
  const invocation = invocationOf(ctx);
  const { legacyShim = true, maxRounds } = askingOptions(invocation).inputRequired ?? {};
  const limit = earlier ?? new RoundLimit(maxRounds, MAX_IDLE_ROUNDS);
  const questions = Object.entries(round.inputRequests ?? {});
  invocation.state.markBegun();
  if (!legacyShim && !invocation.revision.asksInResults) {
    throw new ProtocolError(INTERNAL_ERROR, 'This request needs input, which this server asks only of modern clients');
  }
  if (!limit.allows(round)) throw new ToolError(`The request still needs input after ${limit.max} rounds`);
  if (questions.length === 0) await sleep(POLL_MS);

  // The next round passes the guards again.
  invocation.state.guards = undefined;
  const answers = await Promise.all(questions.map(async ([key, each]) => [key, await sendQuestion(ctx, each, {})]));
  invocation.signal.throwIfAborted();
  invocation.state.isInTool = false;
  const input = { inputResponses: Object.fromEntries(answers), requestState: round.requestState };
  return runHandler(invocation, withParams(invocation.first.message, input), limit);
}
