import { INVALID_PARAMS, ProtocolError } from '../../protocol/errors.js';
import { schemasOf, wireIssues } from '../../protocol/messages/check.js';
import { repairWire, withoutNullFields } from '../../protocol/messages/repair.js';
import { type RequestOptions, Watchdog } from '../../protocol/rpc/connection.js';
import { SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import type { InputRequest, Result } from '../../protocol/types.js';

interface PendingQuestion {
  readonly request: InputRequest;
  readonly timeout: number | undefined;
  resolve(answer: Result): void;
  reject(error: Error): void;
}

/** The questions of one parked call or task that have no answer yet, by key. */
export class PendingQuestions {
  readonly #byKey = new Map<string, PendingQuestion>();

  get requests(): Map<string, InputRequest> {
    return new Map(Array.from(this.#byKey, ([key, { request }]) => [key, request]));
  }

  /** The longest time limit that any of them was given. */
  get longestTimeout(): number {
    return [...this.#byKey.values()].reduce((longest, { timeout = 0 }) => Math.max(longest, timeout), 0);
  }

  /** Resolves with the answer, or rejects when the options' `signal`, `timeout` or `maxTotalTimeout` says so. */
  add(key: string, request: InputRequest, { signal, timeout, maxTotalTimeout }: RequestOptions): Promise<Result> {
    const limits = { signal, timeout: timeout ?? Number.POSITIVE_INFINITY, maxTotalTimeout };
    const watchdog = new Watchdog(limits, (reason) => this.settle(key, reason));
    const answer = new Promise<Result>((resolve, reject) =>
      this.#byKey.set(key, { request, timeout, resolve, reject }),
    );
    return answer.finally(() => watchdog.stop());
  }

  settle(key: string, outcome: Result | Error): void {
    const question = this.#byKey.get(key);
    this.#byKey.delete(key);
    if (outcome instanceof Error) question?.reject(outcome);
    else question?.resolve(outcome);
  }

  rejectAll(reason: Error): void {
    for (const key of this.#byKey.keys()) this.settle(key, reason);
  }
}

/** Throws if an answer to one of these questions has the wrong shape. Answers to other keys are ignored. */
export function checkAnswers(questions: Iterable<[string, InputRequest]>, answers: Record<string, unknown>): void {
  for (const [key, { method }] of questions) {
    const schema = Object.hasOwn(answers, key) && schemasOf(method)?.result;
    const issues = schema && wireIssues(schema, repairWire(schema, withoutNullFields(answers[key], 'content')));
    if (issues) throw new ProtocolError(INVALID_PARAMS, `Invalid answer to ${key}: ${issues}`);
  }
}

export function aborted(why: string): SdkError {
  return new SdkError(SdkErrorCode.RequestAborted, why);
}
