import { type AuthInfo, ownerOf } from '../../protocol/auth-info.js';
import { INVALID_REQUEST, reportTo } from '../../protocol/errors.js';
import { LIMITS, type Limits } from '../../protocol/limits.js';
import { exceededLimit, explainFrame, FrameError, toMessage } from '../../protocol/messages/frames.js';
import type { MessageExtraInfo, Transport, TransportSendOptions } from '../../protocol/transport/transport.js';
import type { JSONRPCMessage } from '../../protocol/types.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import { createPipeline, type PipelineOptions, sessionNotFound } from '../http/pipeline.js';
import type { HttpExchange, HttpHandler } from '../http/request-response.js';
import type { ErrorSource } from '../request/failure.js';

export interface HttpTransportOptions extends PipelineOptions {
  /** How long a stream may be silent before a comment is sent. 0 turns that off. */
  keepAliveMs?: number;
  /** @deprecated The protection is always on. */
  enableDnsRebindingProtection?: boolean;
}

/** The base of the HTTP transport classes. They can be used without a server, so they validate every message. */
export abstract class HttpTransport implements Transport {
  onmessage?: (message: JSONRPCMessage, extra?: MessageExtraInfo) => void;
  onframe?: (frame: unknown, text: string) => void;
  onerror?: (error: Error) => void;
  onclose?: () => void;
  onauthinfo?: (authInfo: AuthInfo | undefined) => void;
  readonly remote: boolean = true;
  /** @internal Set once one of our servers has connected. */
  protected limits: Limits | undefined;
  /** @internal */
  protected closed = false;
  /** @internal Never rejects. */
  protected readonly handle: HttpHandler;
  /** @internal */
  protected readonly report = (error: unknown): void => reportTo(this.onerror, error);
  /** @internal */
  protected readonly errorSource: ErrorSource = {
    origin: { remote: true, runtime: { options: { onerror: this.report } } },
  };
  #owner: string | undefined;

  constructor(options: HttpTransportOptions) {
    const limits = (): Limits => this.limits ?? LIMITS;
    this.handle = createPipeline(options, { ...this.errorSource, limits, serve: (exchange) => this.serve(exchange) });
  }

  abstract start(): Promise<void>;
  abstract send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void>;
  abstract close(): Promise<void>;

  setLimits(limits: Limits): void {
    this.limits = limits;
  }

  /** @internal */
  protected abstract serve(exchange: HttpExchange): MaybePromise<void>;

  /** @internal Binds the session to the first principal that uses it, and throws a 404 for any other. */
  protected claim(auth: AuthInfo | undefined): void {
    const owner = ownerOf(auth);
    this.#owner ??= owner;
    if (this.closed || this.#owner !== owner) throw sessionNotFound();
    this.onauthinfo?.(auth);
  }
}

/** Validates a parsed frame, repairing it if need be. Returns the message, or a `FrameError`. */
export function readMessage(frame: unknown, limits: Limits = LIMITS): JSONRPCMessage | FrameError {
  const message = toMessage(frame);
  if (!message) return explainFrame(frame);
  const excess = exceededLimit(message, limits);
  return excess ? new FrameError(INVALID_REQUEST, excess, Object(message).id, !('method' in message)) : message;
}

export function checkMessage(frame: unknown, limits?: Limits): JSONRPCMessage {
  const message = readMessage(frame, limits);
  if (message instanceof FrameError) throw message;
  return message;
}
