import type { InputOutcome, RoundLimit } from '../../protocol/conventions/parked.js';
import { toError } from '../../protocol/errors.js';
import type { OutgoingRequest } from '../../protocol/rpc/connection.js';
import { SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import type { InputRequests, JSONRPCRequest, Result } from '../../protocol/types.js';
import { sleep } from '../../util/timers.js';
import { answer, toWireError } from '../connection/answers.js';
import type { Cancellations } from '../connection/cancellations.js';
import type { ClientConnection } from '../connection/connection.js';
import type { ClientRequestOptions } from '../options.js';
import type { TaskRequests } from './task-requests.js';

/** The part of `Session` that the code in this folder uses. */
export interface CallSession {
  readonly connection: ClientConnection;
  readonly cancellations: Cancellations;
  readonly tasks: TaskRequests;
  /** Sends a request, whichever era it was written for, and follows it to its final result. */
  request(request: OutgoingRequest, options: ClientRequestOptions): Promise<Result>;
}

/** One call by the application. It takes several JSON-RPC requests if the server asks questions or starts a task. */
export interface Call {
  session: CallSession;
  request: OutgoingRequest;
  options: ClientRequestOptions;
  /** How many `input_required` results it has had. */
  rounds: number;
  limit?: RoundLimit;
}

/** The delay before retrying an `input_required` result that has no questions, which means "not ready yet". */
const EMPTY_ROUND_MS = 250;

export function unsupportedResult(method: string, { resultType }: Result): SdkError {
  const message = `${method} gave a result of type ${JSON.stringify(resultType)}, which this call does not take`;
  return new SdkError(SdkErrorCode.UnsupportedResultType, message, { method, resultType });
}

/** Runs the handler of each question. With `takesErrors` an exception becomes an error answer, or else is thrown. */
export async function answerAll(
  { session: { connection }, options }: Call,
  questions: InputRequests,
  signal: AbortSignal,
  takesErrors: boolean,
): Promise<InputOutcome[]> {
  const entries = Object.entries(questions);
  if (entries.length === 0) return sleep(EMPTY_ROUND_MS).then(() => []);
  const outcomes = entries.map(async ([key, question]): Promise<InputOutcome> => {
    const request = { ...question, jsonrpc: '2.0', id: key } as JSONRPCRequest;
    try {
      return { key, result: await answer(connection, request, signal, options) };
    } catch (error) {
      if (!takesErrors || signal.aborted) throw error;
      return { key, error: toWireError(connection, toError(error)) };
    }
  });
  return Promise.all(outcomes);
}
