import { wireIssues } from '../../protocol/check.js';
import { abortError, type RequestOptions } from '../../protocol/connection.js';
import { INTERNAL_ERROR, INVALID_PARAMS } from '../../protocol/constants.js';
import { ProtocolError, toError } from '../../protocol/errors.js';
import { schemasOf } from '../../protocol/protocol.js';
import { SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import { startIdleTimer, startTimer, type Timer } from '../../protocol/timers.js';
import type { InputRequest, Result } from '../../protocol/types.js';
import type { Exchange } from '../exchange.js';
import { FROZEN, takePulse } from '../pulse.js';
import { finishResult } from '../result.js';
import { phrase, roundTimeout } from './ask.js';

interface Question {
  request: InputRequest;
  resolve(answer: Result): void;
  reject(error: Error): void;
}

/**
 * A modern handler that awaits answers. Its request is answered with `input_required` and a single-use handle,
 * and the retry that brings the handle resumes the same promise, so the code before a question runs once.
 */
export class ParkedCall {
  readonly exchange: Exchange;
  readonly #questions = new Map<string, Question>();
  readonly #isAlive = takePulse();
  #asked = 0;
  /** Set while no request is open, and the caller has been sent off to answer. */
  #handle: string | undefined;
  /** Starts the next round, or expires the one under way. */
  #timer: Timer | undefined;
  /** What the handler came to while no request was open. */
  #outcome: (() => void) | undefined;

  constructor(exchange: Exchange) {
    this.exchange = exchange;
  }

  ask(request: InputRequest, { signal, timeout, maxTotalTimeout }: RequestOptions): Promise<Result> {
    if (signal?.aborted) throw abortError(signal);
    const key = `question-${++this.#asked}`;
    const answer = new Promise<Result>((resolve, reject) => this.#questions.set(key, { request, resolve, reject }));
    const onabort = (): void => this.#drop(key, abortError(signal as AbortSignal));
    const ontimeout = (): void => this.#drop(key, new SdkError(SdkErrorCode.RequestTimeout, 'No answer came in time'));
    const limit = timeout ?? maxTotalTimeout;
    const timer = limit === undefined ? undefined : startIdleTimer(ontimeout, limit);
    signal?.addEventListener('abort', onabort);
    this.#planRound();
    return answer.finally(() => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', onabort);
    });
  }

  /** Keeps the handler's outcome for the retry. False if a request is open to take it now. */
  hold(outcome: () => void): boolean {
    if (this.#handle === undefined) return false;
    this.#outcome ??= outcome;
    return true;
  }

  /** Throws on an answer of the wrong shape, before anything is consumed. */
  checkAnswers(answers: Record<string, unknown>): void {
    for (const [key, { request }] of this.#questions) {
      const schema = schemasOf(request.method)?.result;
      const issues = schema && Object.hasOwn(answers, key) && wireIssues(schema, answers[key]);
      if (issues) throw new ProtocolError(INVALID_PARAMS, `Invalid answer to ${key}: ${issues}`);
    }
  }

  resume(retry: Exchange, answers: Record<string, unknown>): void {
    this.#unpark();
    this.exchange.follow(retry);
    void this.#isAlive().then((isAlive) => isAlive || retry.sendError({ code: INTERNAL_ERROR, message: FROZEN }));
    for (const [key, question] of this.#questions) {
      if (!Object.hasOwn(answers, key)) continue;
      this.#questions.delete(key);
      question.resolve(answers[key] as Result);
    }
    if (this.#outcome) this.#outcome();
    else if (this.#questions.size > 0) this.#planRound();
  }

  /** The call is over. */
  release(reason: Error): void {
    this.#unpark();
    for (const key of this.#questions.keys()) this.#drop(key, reason);
  }

  /** A timer, not a microtask, so that questions asked together share the round. */
  #planRound(): void {
    this.#timer ??= startTimer(() => this.#startRound(), 0);
  }

  #startRound(): void {
    const { exchange } = this;
    const { carrier } = exchange;
    const inputRequests: Record<string, InputRequest> = {};
    this.#timer = undefined;
    for (const [key, { request }] of this.#questions) {
      try {
        // Capabilities come with each request, so the retry may have fewer.
        inputRequests[key] = phrase(exchange, request);
        this.#handle ??= carrier.channel.hub.parked.add(this);
      } catch (error) {
        this.#drop(key, toError(error));
      }
    }
    if (this.#handle === undefined) return;
    const expire = (): void => exchange.abandon(new SdkError(SdkErrorCode.RequestTimeout, 'No answer came in time'));
    this.#timer = startIdleTimer(expire, roundTimeout(exchange));
    const result = finishResult(exchange, { resultType: 'input_required', inputRequests, requestState: this.#handle });
    carrier.answer({ jsonrpc: '2.0', id: carrier.id, result });
  }

  #unpark(): void {
    clearTimeout(this.#timer);
    if (this.#handle !== undefined) this.exchange.channel.hub.parked.delete(this.#handle);
    this.#timer = this.#handle = undefined;
  }

  #drop(key: string, reason: Error): void {
    this.#questions.get(key)?.reject(reason);
    this.#questions.delete(key);
  }
}
