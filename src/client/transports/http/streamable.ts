import { INVALID_REQUEST } from '../../../protocol/errors.js';
import { isJsonContentType } from '../../../protocol/headers.js';
import { LIMITS } from '../../../protocol/limits.js';
import { explainFrame, toMessage } from '../../../protocol/messages/frames.js';
import { stringifyMessage } from '../../../protocol/messages/serialize.js';
import { abortError, ownId } from '../../../protocol/rpc/connection.js';
import { connectionClosed, SdkError, SdkErrorCode } from '../../../protocol/sdk-errors.js';
import type { JSONRPCMessage, JSONRPCRequest, RequestId } from '../../../protocol/types.js';
import { randomId } from '../../../util/bytes.js';
import { isRecord } from '../../../util/record.js';
import { settlesWithin, startIdleTimer, type Timer } from '../../../util/timers.js';
import type { Lifetime } from '../lifetime.js';
import {
  type ClientExtra,
  type ClientSendOptions,
  currentSession,
  type HttpSession,
  isSessionLost,
  statusOf,
} from '../transport.js';
import { httpError, isEventStream, isSuccess, readRefusal, readText, unexpectedContent } from './body.js';
import type { HttpOptions } from './endpoint.js';
import { EventStream } from './event-stream.js';
import { type HttpRequest, type HttpResponse, postHeaders, sessionHeaders } from './messages.js';
import { RemoteTransport } from './remote-transport.js';
import { StandaloneStream } from './standalone-stream.js';

export interface StreamableHTTPClientTransportOptions extends HttpOptions {
  /** Resumes this session, with no handshake. */
  sessionId?: string;
  /** The revision of the session that is resumed. */
  protocolVersion?: string;
}

/** A request whose reply is awaited. */
interface Call {
  readonly id: RequestId;
  readonly lifetime: Lifetime;
  readonly options: ClientSendOptions;
  /** The session that it was sent in. */
  readonly session: HttpSession;
  answered: boolean;
}

/** How long to wait for the GET stream to open. It is short, since some servers send headers only with an event. */
const STREAM_OPENING_MS = 250;
/** How long a stream may stay open after its reply. Waiting for its end keeps the socket usable. */
const LINGER_MS = 1000;
const REPEATABLE = /^(?:ping|server\/discover|(?:tools|prompts|resources|resources\/templates)\/list)$/;
/** These are reported as HTTP errors, even if the body holds a JSON-RPC error. */
const HTTP_ERROR_STATUSES = [401, 403, 413, 429];
/** The codes with which servers refuse a message before any handler has seen it. */
const TRANSPORT_CODES = [-32000, -32001, INVALID_REQUEST];

/**
 * Connects to a server over Streamable HTTP, in any revision. It handles sessions and resumes dropped streams.
 * @example
 * await client.connect(new StreamableHTTPClientTransport('https://example.com/mcp', { authProvider }));
 */
export class StreamableHTTPClientTransport extends RemoteTransport {
  readonly hasPerRequestStream = true;
  readonly reachesEarlierSessions = true;
  sessionId: string | undefined;

  readonly #standalone = new StandaloneStream(this, this.endpoint, (text) => this.#take(this.parse(text)));
  #closed = false;

  constructor(url: URL | string, options: StreamableHTTPClientTransportOptions = {}) {
    super(url, options);
    this.sessionId = options.sessionId;
    this.protocolVersion = options.protocolVersion;
  }

  async start(): Promise<void> {
    this.#closed = false;
    // For a resumed session, open the GET stream after the first successful response.
    if (this.sessionId) this.#standalone.dueAt = 0;
  }

  /** Resolves when the server has taken the message. A streamed reply comes later. */
  send(message: JSONRPCMessage | JSONRPCMessage[], options: ClientSendOptions = {}): Promise<void> {
    if (this.#closed) return Promise.reject(new SdkError(SdkErrorCode.NotConnected, 'The transport is closed'));
    const isRequest = 'method' in message && 'id' in message;
    return isRequest ? this.#request(message as JSONRPCRequest, options) : this.#deliver(message, options);
  }

  endRequest(id: RequestId): void {
    this.endpoint.end(id);
  }

  /** Asks the server to end the session. One that does not allow it, or has forgotten it, is no error. */
  async terminateSession(): Promise<void> {
    if (!this.sessionId) return;
    this.#standalone.stop();
    const request = { method: 'DELETE', url: this.endpoint.url, headers: sessionHeaders(this) } as const;
    await this.endpoint.deliver(request).catch((error) => {
      if (!isSessionLost(error) && statusOf(error) !== 405) throw error;
    });
    this.sessionId = undefined;
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.#standalone.stop();
    this.endpoint.close();
    this.onclose?.();
  }

  #post(message: object, session: HttpSession = this): HttpRequest {
    return {
      method: 'POST',
      url: this.endpoint.url,
      headers: postHeaders(message, session),
      body: stringifyMessage(message as JSONRPCMessage),
      repeatable: 'method' in message && REPEATABLE.test(String(message.method)),
    };
  }

  async #deliver(message: JSONRPCMessage | JSONRPCMessage[], options: ClientSendOptions): Promise<void> {
    await this.endpoint.deliver(this.#post(message, options.earlierSession), options);
    const beginsSession = 'method' in message && message.method === 'notifications/initialized';
    if (beginsSession && !this.#closed) await settlesWithin(this.#standalone.open(), STREAM_OPENING_MS);
  }

  async #request(message: JSONRPCRequest, options: ClientSendOptions): Promise<void> {
    const { requestSignal, resumptionToken } = options;
    if (requestSignal?.aborted) throw abortError(requestSignal);
    const session = currentSession(this);
    const call: Call = { id: message.id, lifetime: this.endpoint.track(message.id), options, session, answered: false };
    const onabort = (): void => call.lifetime.end(abortError(requestSignal as AbortSignal));
    const finish = (): void => {
      requestSignal?.removeEventListener('abort', onabort);
      this.endpoint.release(call.id);
    };
    requestSignal?.addEventListener('abort', onabort);
    let streaming: Promise<void> | undefined;
    try {
      const request = this.#post(message);
      const response = await (resumptionToken
        ? this.#replyStream(call).open(options)
        : this.endpoint.exchange(request, call.lifetime, options));
      if (!isSuccess(response)) return await this.#takeRefusal(request, response, call);
      if (message.method === 'initialize') this.#beginSession(response.header('mcp-session-id') || undefined);
      else this.#standalone.reopenIfDue();

      if (isJsonContentType(response.header('content-type')) && response.status !== 202) {
        this.#takeBody(await readText(response, this.endpoint.maxMessageSize), call);
      } else if (isEventStream(response))
        streaming = this.#followReply(response, call, !isModern(request)).finally(finish);
      else if (response.status === 202 && this.#standalone.isOpen) response.discard();
      else throw unexpectedContent(response, 'a reply');
    } finally {
      if (!streaming) finish();
    }
  }

  #beginSession(sessionId: string | undefined): void {
    // What still came on the old session's stream would be taken for the new session's.
    if (this.#standalone.isOpen) this.#standalone.stop();
    this.sessionId = sessionId;
  }

  /** Handles an HTTP error. A JSON-RPC error for this call is delivered as its response, unless the session is lost. */
  async #takeRefusal(request: HttpRequest, response: HttpResponse, call: Call): Promise<void> {
    const { status } = response;
    const text = await readRefusal(response);
    const reply = toMessage(asReplyTo(call, this.parse(text), isModern(request) && status === 400));
    const refusal = httpError(response, text);
    if (!reply || !('error' in reply) || reply.id !== call.id || HTTP_ERROR_STATUSES.includes(status)) throw refusal;
    const isFromTransport = status === 404 || (this.sessionId && TRANSPORT_CODES.includes(reply.error.code));
    if (
      !isModern(request) &&
      isSessionLost(refusal) &&
      (isFromTransport || (await this.#refusesPingToo(request, call, status, reply.error.code)))
    )
      throw refusal;
    this.#take(reply, call);
  }

  /**
   * Tells a lost session from a handler's error that mentions some session, which must not make the call run again.
   * The ping must get the same status and error code, since a server without `ping` may answer it with a 404.
   */
  async #refusesPingToo(refused: HttpRequest, call: Call, status: number, code: number): Promise<boolean> {
    if (!('mcp-session-id' in refused.headers)) return false;
    const body = JSON.stringify({ jsonrpc: '2.0', id: randomId(), method: 'ping' });
    const response = await this.endpoint
      .exchange({ ...refused, body }, call.lifetime, call.options)
      .catch(() => undefined);
    if (response?.status !== status) {
      response?.discard();
      return false;
    }
    const text = await readRefusal(response);
    return Object(this.parse(text)).error?.code === code && isSessionLost(httpError(response, text));
  }

  #takeBody(text: string, call: Call): void {
    const frame = this.parse(text);
    this.#take(frame, call);
    if (call.answered) return;
    const why = toMessage(frame) ? 'it answers another request' : explainFrame(frame).message;
    throw new SdkError(SdkErrorCode.InvalidResult, `The server's reply cannot be used: ${why}`);
  }

  #take(frame: unknown, call?: Call): void {
    const extra: ClientExtra = { relatedRequestId: call?.id };
    for (const each of Array.isArray(frame) ? frame.slice(0, LIMITS.batch) : [frame]) {
      const addressed = call ? asReplyTo(call, each, true) : each;
      const message = toMessage(addressed);
      if (message) {
        if (call && !('method' in message) && message.id === call.id) call.answered = true;
        this.onmessage?.(message, extra);
      } else if (this.onirregular) this.onirregular(addressed, extra);
      else this.onerror?.(explainFrame(addressed));
    }
  }

  async #followReply(response: HttpResponse, call: Call, mayResume: boolean): Promise<void> {
    const { onresumptiontoken, onRequestStreamEnd } = call.options;
    const stream = this.#replyStream(call);
    let linger: Timer | undefined;
    const onmessage = (text: string): void => {
      this.#take(this.parse(text), call);
      if (call.answered) linger ??= startIdleTimer(() => this.endRequest(call.id), LINGER_MS);
    };
    const shouldResume = (): boolean => mayResume && !call.answered && stream.lastEventId !== undefined;
    const cause = await stream.follow(response, { onmessage, onresumptiontoken, shouldResume }, call.options);
    clearTimeout(linger);
    if (call.lifetime.endedBy) return;
    if (onRequestStreamEnd) onRequestStreamEnd(cause);
    else if (!call.answered) this.onerror?.(cause ?? connectionClosed(`The stream of request ${call.id} had no reply`));
  }

  #replyStream({ lifetime, options, session }: Call): EventStream {
    const stream = new EventStream(this.endpoint, lifetime, sessionHeaders(session));
    stream.lastEventId = options.resumptionToken;
    return stream;
  }
}

function isModern({ headers }: HttpRequest): boolean {
  return 'mcp-method' in headers;
}

/**
 * Sets the call's id on a frame that must be its response: one with that id as a string, an error with no id, or the
 * replayed response of a resumed request.
 */
function asReplyTo(call: Call, frame: unknown, takesAnonymous: boolean): unknown {
  if (!isRecord(frame) || frame.method || frame.id === call.id) return frame;
  const isAnonymous = frame.jsonrpc && frame.error && (frame.id ?? null) === null;
  const isReplayed = call.options.resumptionToken !== undefined && 'jsonrpc' in frame;
  const isReply = (isAnonymous && takesAnonymous) || isReplayed || ownId(frame.id) === call.id;
  return isReply ? { ...frame, id: call.id } : frame;
}
