import { DEFAULT_REQUEST_TIMEOUT_MSEC } from './constants.js';
import { ProtocolError, toError } from './errors.js';
import { type MaybePromise, recover } from './maybe-promise.js';
import { connectionClosed, SdkError, SdkErrorCode } from './sdk-errors.js';
import { startTimer, type Timer } from './timers.js';
import type { TransportSendOptions } from './transport.js';
import type {
  JSONRPCNotification,
  JSONRPCRequest,
  JSONRPCResponse,
  Progress,
  ProgressNotificationParams,
  RequestId,
  Result,
} from './types.js';

export type ProgressCallback = (progress: Progress) => void;

export interface RequestOptions extends TransportSendOptions {
  signal?: AbortSignal;
  /** Milliseconds without a reply. */
  timeout?: number;
  /** Progress starts `timeout` again. */
  resetTimeoutOnProgress?: boolean;
  /** Milliseconds in all, whatever the progress. */
  maxTotalTimeout?: number;
  onprogress?: ProgressCallback;
  /** Resolve with an `input_required` result in place of answering it. */
  allowInputRequired?: boolean;
}

export interface OutgoingRequest {
  method: string;
  params?: Record<string, unknown>;
}

/** How one request travels. */
export interface Route {
  send(request: JSONRPCRequest, options: RequestOptions): MaybePromise<void>;
  /** Tells the peer that the reply is no longer wanted. */
  cancel(id: RequestId, reason: Error): void;
}

/** A request of the peer's that is being served. */
export interface RunningCall {
  readonly id: RequestId;
  cancel(reason: Error): void;
}

interface PendingCall {
  resolve(result: Result): void;
  reject(error: Error): void;
  readonly route: Route;
  readonly options: RequestOptions;
  readonly deadline: number | undefined;
  timer: Timer | undefined;
  pauses: number;
  onabort: (() => void) | undefined;
}

export function cancellation(requestId: RequestId, reason: Error): JSONRPCNotification {
  return { jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId, reason: reason.message } };
}

export function abortError({ reason }: AbortSignal): SdkError {
  const message = `The request was aborted: ${toError(reason).message}`;
  return new SdkError(SdkErrorCode.RequestAborted, message, undefined, { cause: reason });
}

function timeoutError(limit: number | undefined, data: object): SdkError {
  return new SdkError(SdkErrorCode.RequestTimeout, `Request timed out after ${limit} ms`, data);
}

export function totalTimeoutError(maxTotalTimeout: number | undefined): SdkError {
  return timeoutError(maxTotalTimeout, { maxTotalTimeout });
}

/** One peer: the requests that we wait for it to answer, and those of its own that we are serving. */
export class Connection {
  /** A set, not a map: a peer may use one id for overlapping requests. */
  readonly running = new Set<RunningCall>();
  readonly #pending = new Map<RequestId, PendingCall>();
  #nextId: number;
  #closedBy: Error | undefined;

  constructor(firstId = 0) {
    this.#nextId = firstId;
  }

  get closed(): boolean {
    return this.#closedBy !== undefined;
  }

  get idle(): boolean {
    return this.running.size === 0 && this.#pending.size === 0;
  }

  /** Sends a request and resolves with its result, unchecked. The request's id is its progress token. */
  request({ method, params }: OutgoingRequest, options: RequestOptions, route: Route): Promise<Result> {
    return new Promise((resolve, reject) => {
      const { signal, maxTotalTimeout } = options;
      if (this.#closedBy) throw this.#closedBy;
      if (signal?.aborted) throw abortError(signal);

      const id = this.#nextId++;
      const deadline = maxTotalTimeout === undefined ? undefined : performance.now() + maxTotalTimeout;
      const call: PendingCall = {
        resolve,
        reject,
        route,
        options,
        deadline,
        timer: undefined,
        pauses: 0,
        onabort: undefined,
      };
      this.#pending.set(id, call);
      this.#armTimeout(id, call);
      if (signal) {
        call.onabort = () => this.#giveUp(id, abortError(signal));
        signal.addEventListener('abort', call.onabort);
      }

      const request: JSONRPCRequest = params ? { jsonrpc: '2.0', id, method, params } : { jsonrpc: '2.0', id, method };
      if (options.onprogress || options.resetTimeoutOnProgress) {
        request.params = { ...params, _meta: { ...request.params?._meta, progressToken: id } };
      }
      recover(
        () => route.send(request, options),
        (error) => void this.fail(id, toError(error)),
      );
    });
  }

  /** Hands a response to the request that waits for it. False if none does. */
  settle(response: JSONRPCResponse): boolean {
    const call = response.id === undefined ? undefined : this.#take(response.id);
    if ('result' in response) call?.resolve(response.result);
    else call?.reject(ProtocolError.fromError(response.error.code, response.error.message, response.error.data));
    return call !== undefined;
  }

  /** Rejects a pending request for a local reason. False if it has already ended. */
  fail(id: RequestId, error: Error): boolean {
    const call = this.#take(id);
    call?.reject(error);
    return call !== undefined;
  }

  /** The options of a request that is still pending. */
  optionsOf(id: RequestId | undefined): RequestOptions | undefined {
    return id === undefined ? undefined : this.#pending.get(id)?.options;
  }

  /** Stops a request's `timeout` while it waits for a person, until the returned function is called. */
  pause(id: RequestId): () => void {
    const count = (change: number): void => {
      const call = this.#pending.get(id);
      if (!call) return;
      call.pauses += change;
      this.#armTimeout(id, call);
    };
    count(1);
    return () => count(-1);
  }

  /** Hands progress to the request that asked for it. False if none did. */
  progress({ progressToken, ...progress }: ProgressNotificationParams): boolean {
    const call = this.#pending.get(progressToken);
    if (call?.options.resetTimeoutOnProgress) this.#armTimeout(progressToken, call);
    call?.options.onprogress?.(progress);
    return call !== undefined;
  }

  /** The peer gives up a request of its own. False if none with that id is running. */
  cancel(id: RequestId, reason = 'no reason given'): boolean {
    const calls = [...this.running].filter((call) => call.id === id);
    for (const call of calls) call.cancel(new SdkError(SdkErrorCode.RequestAborted, `Cancelled: ${reason}`));
    return calls.length > 0;
  }

  /** Rejects what is pending and aborts what is running. */
  close(reason: Error = connectionClosed()): void {
    if (this.#closedBy) return;
    this.#closedBy = reason;
    for (const id of [...this.#pending.keys()]) this.fail(id, reason);
    for (const call of [...this.running]) call.cancel(reason);
  }

  #armTimeout(id: RequestId, call: PendingCall): void {
    const { maxTotalTimeout } = call.options;
    const timeout = call.pauses > 0 ? Number.POSITIVE_INFINITY : (call.options.timeout ?? DEFAULT_REQUEST_TIMEOUT_MSEC);
    const left = call.deadline === undefined ? Number.POSITIVE_INFINITY : call.deadline - performance.now();
    clearTimeout(call.timer);
    if (Math.min(timeout, left) === Number.POSITIVE_INFINITY) return;
    call.timer = startTimer(
      () => this.#giveUp(id, left < timeout ? totalTimeoutError(maxTotalTimeout) : timeoutError(timeout, { timeout })),
      Math.min(timeout, Math.max(0, Math.ceil(left))),
    );
  }

  #giveUp(id: RequestId, reason: Error): void {
    const call = this.#take(id);
    call?.route.cancel(id, reason);
    call?.reject(reason);
  }

  #take(id: RequestId): PendingCall | undefined {
    const call = this.#pending.get(id);
    if (!call) return undefined;
    this.#pending.delete(id);
    clearTimeout(call.timer);
    if (call.onabort) call.options.signal?.removeEventListener('abort', call.onabort);
    return call;
  }
}
