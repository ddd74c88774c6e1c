import { abortError } from '../../protocol/connection.js';
import { toError } from '../../protocol/errors.js';
import { explainFrame, isMessage, parseFrame, type SizeLimits } from '../../protocol/frames.js';
import { isJsonContentType } from '../../protocol/headers.js';
import { LIMITS } from '../../protocol/limits.js';
import { connectionClosed, SdkError, SdkErrorCode } from '../../protocol/sdk-errors.js';
import { startIdleTimer, type Timer } from '../../protocol/timers.js';
import type { JSONRPCMessage, JSONRPCRequest, RequestId } from '../../protocol/types.js';
import type { ReconnectionOptions } from '../backoff.js';
import { type Lifetime, type ReconnectionScheduler, settlesWithin } from '../lifetime.js';
import { type ClientExtra, type ClientSendOptions, type ClientTransport, statusOf } from '../transport.js';
import { httpError, isEventStream, isSuccess, readRefusal, readText, unexpectedContent } from './body.js';
import { Endpoint, type HttpOptions } from './endpoint.js';
import { EventStream, type EventStreamOptions } from './event-stream.js';
import { type HttpSession, postHeaders, sessionHeaders } from './message-headers.js';
import type { HttpRequest, HttpResponse } from './sender.js';
import { StandaloneStream } from './standalone-stream.js';

export interface StreamableHTTPClientTransportOptions extends HttpOptions {
  /** Resumes this session, with no handshake. */
  sessionId?: string;
  /** The revision of the session that is resumed. */
  protocolVersion?: string;
  reconnectionScheduler?: ReconnectionScheduler;
}

/** A request whose reply is awaited. */
interface Call {
  readonly id: RequestId;
  readonly lifetime: Lifetime;
  readonly options: ClientSendOptions;
  answered: boolean;
}

/** Some servers send the headers of a stream only with its first event, so the wait for them is short. */
const STREAM_OPENING_MS = 250;
/** How long a stream may stay open after its reply. Waiting for its end keeps the socket usable. */
const LINGER_MS = 1000;
const REPEATABLE = /^(?:ping|server\/discover|(?:tools|prompts|resources|resources\/templates)\/list)$/;
/** These say more as an HTTP error than the JSON-RPC error in their body does. */
const TOLD_BY_STATUS = [401, 403, 413, 429];

/** Streamable HTTP, in every revision: sessions, resumption and the `Mcp-*` headers. */
export class StreamableHTTPClientTransport implements ClientTransport {
  onmessage?: (message: JSONRPCMessage, extra?: ClientExtra) => void;
  onirregular?: (frame: unknown, extra?: ClientExtra) => void;
  onerror?: (error: Error) => void;
  onclose?: () => void;
  onsessionexpired?: () => void;
  ongap?: () => void;
  readonly hasPerRequestStream = true;
  readonly remote = true;

  readonly #endpoint: Endpoint;
  readonly #scheduler: ReconnectionScheduler | undefined;
  readonly #session: HttpSession;
  readonly #standalone: StandaloneStream;
  readonly #calls = new Map<RequestId, Call>();
  #limits: SizeLimits = LIMITS;
  #closed = false;

  constructor(url: URL | string, options: StreamableHTTPClientTransportOptions = {}) {
    this.#endpoint = new Endpoint(url, options);
    this.#scheduler = options.reconnectionScheduler;
    this.#session = { id: options.sessionId, version: options.protocolVersion };
    this.#standalone = new StandaloneStream({
      endpoint: this.#endpoint,
      createStream: (lifetime, start) =>
        this.#stream(lifetime, { ...start, onmessage: (text) => this.#take(parseFrame(text, this.#limits)) }),
      ongap: () => this.ongap?.(),
      onexpired: (error) => (this.sessionId && this.onsessionexpired ? this.onsessionexpired() : this.onerror?.(error)),
      onerror: (error) => this.onerror?.(error),
    });
  }

  get sessionId(): string | undefined {
    return this.#session.id;
  }

  get protocolVersion(): string | undefined {
    return this.#session.version;
  }

  get serverKey(): string {
    return this.#endpoint.url.href;
  }

  get reconnectionOptions(): ReconnectionOptions {
    return this.#endpoint.reconnection;
  }

  setProtocolVersion(version: string): void {
    this.#session.version = version;
  }

  setLimits(limits: SizeLimits): void {
    this.#limits = limits;
  }

  principalKey(): Promise<string> {
    return this.#endpoint.principalKey();
  }

  /** Completes a login with the query of its callback, or with the code and issuer from it. */
  finishAuth(callback: URLSearchParams | string, iss?: string): Promise<void> {
    return this.#endpoint.finishAuth(callback, iss);
  }

  async start(): Promise<void> {
    this.#closed = false;
    if (this.#session.id) this.#standalone.openLater();
  }

  /** Resolves when the server has taken the message. A streamed reply comes later. */
  send(message: JSONRPCMessage | JSONRPCMessage[], options: ClientSendOptions = {}): Promise<void> {
    if (this.#closed) return Promise.reject(new SdkError(SdkErrorCode.NotConnected, 'The transport is closed'));
    const isRequest = 'method' in message && 'id' in message;
    return isRequest ? this.#request(message as JSONRPCRequest, options) : this.#tell(message, options);
  }

  endRequest(id: RequestId): void {
    this.#calls.get(id)?.lifetime.end(connectionClosed('The request was given up'));
  }

  /** Replays the session's events after this one, and goes on listening. */
  resumeStream(lastEventId: string, options?: Pick<ClientSendOptions, 'onresumptiontoken'>): Promise<void> {
    return this.#standalone.open({ lastEventId, onresumptiontoken: options?.onresumptiontoken });
  }

  /** Asks the server to end the session. One that does not allow it, or has forgotten it, is no error. */
  async terminateSession(): Promise<void> {
    if (!this.#session.id) return;
    this.#standalone.stop();
    const request: HttpRequest = { method: 'DELETE', url: this.#endpoint.url, headers: sessionHeaders(this.#session) };
    await this.#endpoint.deliver(request, {}, SdkErrorCode.ClientHttpFailedToTerminateSession).catch((error) => {
      if (statusOf(error) !== 404 && statusOf(error) !== 405) throw error;
    });
    this.#session.id = undefined;
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.#standalone.stop();
    this.#endpoint.close();
    this.onclose?.();
  }

  #post(message: object): HttpRequest {
    return {
      method: 'POST',
      url: this.#endpoint.url,
      headers: postHeaders(message, this.#session),
      body: JSON.stringify(message),
      repeatable: 'method' in message && REPEATABLE.test(String(message.method)),
    };
  }

  async #tell(message: JSONRPCMessage | JSONRPCMessage[], options: ClientSendOptions): Promise<void> {
    await this.#endpoint.deliver(this.#post(message), options);
    const beginsSession = 'method' in message && message.method === 'notifications/initialized';
    if (beginsSession && !this.#closed) await settlesWithin(this.#standalone.open(), STREAM_OPENING_MS);
  }

  async #request(message: JSONRPCRequest, options: ClientSendOptions): Promise<void> {
    const { requestSignal, resumptionToken } = options;
    if (requestSignal?.aborted) throw abortError(requestSignal);
    const call: Call = { id: message.id, lifetime: this.#endpoint.track(), options, answered: false };
    const onabort = (): void => call.lifetime.end(abortError(requestSignal as AbortSignal));
    const finish = (): void => {
      requestSignal?.removeEventListener('abort', onabort);
      this.#endpoint.release(call.lifetime);
      this.#calls.delete(call.id);
    };
    this.#calls.set(call.id, call);
    requestSignal?.addEventListener('abort', onabort);
    let streaming: Promise<void> | undefined;
    try {
      const request = this.#post(message);
      const response = await (resumptionToken
        ? this.#replyStream(call).open()
        : this.#endpoint.exchange(request, call.lifetime, options));
      if (!isSuccess(response)) return this.#takeRefusal(request, response, await readRefusal(response), call);
      if (message.method === 'initialize') this.#session.id = response.header('mcp-session-id') || undefined;
      else this.#standalone.revive();

      if (isJsonContentType(response.header('content-type')) && response.status !== 202) {
        this.#takeBody(await readText(response, this.#endpoint.maxMessageSize), call);
      } else if (isEventStream(response)) {
        streaming = this.#followReply(response, call, !request.headers['mcp-method']).finally(finish);
      } else if (response.status === 202 && this.#standalone.isOpen) response.discard();
      else throw unexpectedContent(response, 'a reply');
    } finally {
      if (!streaming) finish();
    }
  }

  /** An error that answers this very request goes to it, whatever the status. A 404 to a session is about the session. */
  #takeRefusal({ headers }: HttpRequest, response: HttpResponse, text: string, call: Call): void {
    const reply = asReplyTo(call, parseFrame(text, this.#limits), 'mcp-method' in headers && response.status === 400);
    const isHttpMatter =
      TOLD_BY_STATUS.includes(response.status) || (response.status === 404 && !headers['mcp-method']);
    if (isHttpMatter || !isMessage(reply) || !('error' in reply) || reply.id !== call.id)
      throw httpError(response, text);
    this.#take(reply, call);
  }

  #takeBody(text: string, call: Call): void {
    const frame = parseFrame(text, this.#limits);
    this.#take(frame, call);
    if (call.answered) return;
    const why = isMessage(frame) ? 'it answers another request' : explainFrame(frame).message;
    throw new SdkError(SdkErrorCode.InvalidResult, `The server's reply cannot be used: ${why}`);
  }

  #take(frame: unknown, call?: Call): void {
    const extra = { relatedRequestId: call?.id };
    for (const each of Array.isArray(frame) ? frame.slice(0, LIMITS.batch) : [frame]) {
      const message = call ? asReplyTo(call, each, true) : each;
      if (isMessage(message)) {
        if (call && !('method' in message) && message.id === call.id) call.answered = true;
        this.onmessage?.(message, extra);
      } else if (this.onirregular) this.onirregular(message, extra);
      else this.onerror?.(explainFrame(message));
    }
  }

  async #followReply(response: HttpResponse, call: Call, mayResume: boolean): Promise<void> {
    let linger: Timer | undefined;
    let cause: Error | undefined;
    const stream = this.#replyStream(call, mayResume, () => {
      linger ??= startIdleTimer(() => this.endRequest(call.id), LINGER_MS);
    });
    try {
      await stream.follow(response);
    } catch (error) {
      cause = toError(error);
    }
    clearTimeout(linger);
    if (call.lifetime.endedBy) return;
    if (call.options.onRequestStreamEnd) call.options.onRequestStreamEnd(cause);
    else if (!call.answered) this.onerror?.(cause ?? connectionClosed(`The stream of request ${call.id} had no reply`));
  }

  #replyStream(call: Call, mayResume = true, onanswered?: () => void): EventStream {
    return this.#stream(call.lifetime, {
      lastEventId: call.options.resumptionToken,
      onresumptiontoken: call.options.onresumptiontoken,
      shouldResume: (lastEventId) => mayResume && !call.answered && lastEventId !== undefined,
      onmessage: (text) => {
        this.#take(parseFrame(text, this.#limits), call);
        if (call.answered) onanswered?.();
      },
    });
  }

  #stream(lifetime: Lifetime, options: Omit<EventStreamOptions, 'endpoint' | 'lifetime' | 'headers'>): EventStream {
    const headers = sessionHeaders(this.#session);
    return new EventStream({ endpoint: this.#endpoint, lifetime, headers, scheduler: this.#scheduler, ...options });
  }
}

/** Gives the call's id to what can only be its reply: an error with no id, or the replayed reply of a resumed request. */
function asReplyTo(call: Call, frame: unknown, takesAnonymous: boolean): unknown {
  if (typeof frame !== 'object' || frame === null || 'method' in frame) return frame;
  const isAnonymous = 'error' in frame && ((frame as { id?: unknown }).id ?? null) === null;
  const isReplayed = call.options.resumptionToken !== undefined && 'jsonrpc' in frame;
  return (isAnonymous && takesAnonymous) || isReplayed ? { ...frame, id: call.id } : frame;
}
