// The modern revision has no message that cancels a call between two rounds, or that answers a question with an
// error. These `_meta` keys add both. See "Cancelling and failing a question" in docs/asking.md.

import { errorResponse, ProtocolError } from '../errors.js';
import type { OutgoingRequest } from '../rpc/connection.js';
import type { InputRequiredResult, JSONRPCErrorObject, Result } from '../types.js';

/** On a result: a handler is waiting for these answers, so a retry never runs it again. */
export const PARKED_META_KEY = 'mcpwire/parked';
/** On a retry or a `tasks/cancel`: cancels the call, and is never refused by a guard. The value is the reason. */
export const CANCEL_META_KEY = 'mcpwire/cancel';
/** On a retry or a `tasks/update`: JSON-RPC errors in place of answers, by the keys of the questions. */
const INPUT_ERRORS_META_KEY = 'mcpwire/inputErrors';

type Params = NonNullable<OutgoingRequest['params']>;
/** The answer to one question, or the error that it failed with. */
export type InputOutcome = { key: string; result: Result } | { key: string; error: JSONRPCErrorObject };

export function isParked(result: Pick<Result, '_meta'>): boolean {
  return result._meta?.[PARKED_META_KEY] === true;
}

export function withCancel(params: Params, reason: Error): Params {
  return withMeta(params, CANCEL_META_KEY, reason.message);
}

/** Adds a round's answers to a request's params, and its errors if there are any. */
export function withOutcomes(params: Params, outcomes: InputOutcome[]): Params {
  const answers = outcomes.flatMap((each) => ('result' in each ? [[each.key, each.result]] : []));
  const errors = outcomes.flatMap((each) =>
    'error' in each ? [[each.key, errorResponse(undefined, each.error).error]] : [],
  );
  const answered = { ...params, inputResponses: Object.fromEntries(answers) };
  return errors.length > 0 ? withMeta(answered, INPUT_ERRORS_META_KEY, Object.fromEntries(errors)) : answered;
}

/** Reads the error that a request sends in place of one question's answer. A malformed one counts as missing. */
export function inputErrorOf(params: Params | undefined, key: string): ProtocolError | undefined {
  const { code, message, data } = Object(Object(params?._meta)[INPUT_ERRORS_META_KEY]?.[key]);
  if (!Number.isSafeInteger(code) || typeof message !== 'string') return undefined;
  return ProtocolError.fromError(code, message, data);
}

function withMeta(params: Params, key: string, value: unknown): Params {
  return { ...params, _meta: { ...(params._meta as object), [key]: value } };
}

/** A form that is answered faster than this is assumed to be answered by a program. */
const MIN_HUMAN_RESPONSE_MS = 1000;

/** Counts the `input_required` rounds of one call, to stop a server that never finishes. */
export class RoundLimit {
  readonly max: number;
  readonly #countsAll: boolean;
  #rounds = 0;
  #lastQuestions: string | undefined;
  #lastAt = 0;

  /** `maxRounds` counts every round. Without it, `defaultMax` counts the rounds in a row that make no progress. */
  constructor(maxRounds: number | undefined, defaultMax: number) {
    this.max = maxRounds ?? defaultMax;
    this.#countsAll = maxRounds !== undefined;
  }

  /** Counts a round. False if it is one too many. */
  allows(result: InputRequiredResult): boolean {
    this.#rounds = !this.#countsAll && this.#makesProgress(result) ? 1 : this.#rounds + 1;
    return this.#rounds <= this.max;
  }

  /** Whether a round is progress: a parked handler asks a question, or the user gets a form that is no quick repeat. */
  #makesProgress(result: InputRequiredResult): boolean {
    const questions = Object.values(result.inputRequests ?? {});
    if (isParked(result)) return questions.length > 0;
    const text = JSON.stringify(questions);
    const now = performance.now();
    const isQuickRepeat = text === this.#lastQuestions && now - this.#lastAt < MIN_HUMAN_RESPONSE_MS;
    this.#lastQuestions = text;
    this.#lastAt = now;
    return !isQuickRepeat && questions.some(({ method }) => method === 'elicitation/create');
  }
}
