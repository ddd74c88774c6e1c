// The one HTTP pipeline. `createPipeline` admits and reads a request, and `serveStreamable` applies the rules of
// Streamable HTTP to it. `createMcpHandler` and the transport classes differ only in their `SessionStrategy`.

import { toError } from '../../protocol/errors.js';
import type { SizeLimits } from '../../protocol/messages/frames.js';
import type { Revision } from '../../protocol/revisions.js';
import { connectionClosed } from '../../protocol/sdk-errors.js';
import { isPromise, type MaybePromise } from '../../util/maybe-promise.js';
import type { Gate } from '../auth/gate/gate.js';
import type { Dispatched } from '../request/dispatch.js';
import { type ErrorSource, errorForCaller } from '../request/failure.js';
import { invalidRequest, type Refusal } from '../runtime/refusal.js';
import type { Streams } from '../sessions/streams.js';
import { acceptsOf, DEFAULT_MAX_REQUEST_BODY_SIZE, frameOf, readBodyText } from './body.js';
import { Guard, type GuardOptions } from './guard.js';
import { checkedRevision } from './mirrored-headers.js';
import { HttpReply, type ReplyOptions } from './reply.js';
import type { HttpExchange, HttpHandler } from './request-response.js';
import { refuse } from './status.js';

export interface PipelineOptions extends GuardOptions {
  maxRequestBodySize?: number;
}

interface PipelineHost extends ErrorSource {
  readonly gate?: Gate;
  limits(): SizeLimits;
  /** An error that it throws becomes the response. */
  serve(exchange: HttpExchange): MaybePromise<void>;
}

/**
 * Makes the function that checks, authenticates and reads each request, and passes it to `host.serve`. That function
 * never rejects, and resolves once the request has been passed on, which may be before it is answered.
 */
export function createPipeline(options: PipelineOptions, host: PipelineHost): HttpHandler {
  const { maxRequestBodySize = DEFAULT_MAX_REQUEST_BODY_SIZE } = options;
  const { gate } = host;
  const guard = new Guard(options);
  return async (request, response) => {
    let frame: unknown;
    try {
      if (gate?.serve(request, response, guard) || !guard.admit(request, response)) return;
      const caller = gate ? gate.authenticate(request) : request.authInfo;
      const authInfo = isPromise(caller) ? await caller : caller;
      const maxBytes = request.maxBodyBytes ?? maxRequestBodySize;
      const text = request.method === 'POST' ? await readBodyText(request, maxBytes) : '';
      if (request.method === 'POST') frame = frameOf(request, text, host.limits());
      const served = host.serve({ request, response, authInfo, gate, frame: frame as HttpExchange['frame'], text });
      if (served) await served;
    } catch (thrown) {
      const error = toError(thrown);
      refuse(response, error, frame, errorForCaller(host, error));
    }
  };
}

export interface HttpSession {
  readonly streams: Streams;
  handshake?: { revision: Revision };
}

/** Where sessions are kept, and where the messages of a POST go. */
export interface SessionStrategy<Session extends HttpSession> {
  readonly options: ReplyOptions;
  /** Undefined for a request that is served without a session. */
  find(exchange: HttpExchange, revision: Revision): MaybePromise<Session | undefined>;
  /** Starts the work of a POST, whose outcome goes to `reply`. */
  post(exchange: HttpExchange, reply: HttpReply, session?: Session): MaybePromise<Dispatched | undefined>;
  get(exchange: HttpExchange, session: Session, revision: Revision): Promise<void>;
  delete(exchange: HttpExchange, session: Session): Promise<void>;
}

const HTTP_METHODS = ['POST', 'GET', 'DELETE'];

export function serveStreamable<Session extends HttpSession>(
  exchange: HttpExchange,
  strategy: SessionStrategy<Session>,
): MaybePromise<void> {
  if (!HTTP_METHODS.includes(exchange.request.method))
    throw methodNotAllowed(!!exchange.request.header('mcp-session-id'));
  const revision = checkedRevision(exchange.request, exchange.frame);
  const found = strategy.find(exchange, revision);
  if (isPromise(found)) return found.then((session) => serveMethod(exchange, strategy, revision, session));
  return serveMethod(exchange, strategy, revision, found);
}

function serveMethod<Session extends HttpSession>(
  exchange: HttpExchange,
  strategy: SessionStrategy<Session>,
  revision: Revision,
  session: Session | undefined,
): MaybePromise<void> {
  const { request, response, frame } = exchange;
  const agreed = session?.handshake?.revision ?? revision;
  if (request.method !== 'POST') {
    if (session && request.method === 'GET') return strategy.get(exchange, session, agreed);
    if (session && request.method === 'DELETE')
      return strategy.delete(exchange, session).then(() => response.send(200, {}));
    throw methodNotAllowed(false);
  }
  const accepts = acceptsOf(request);
  const reply =
    session?.streams.reply(response, accepts, agreed) ??
    new HttpReply(response, accepts, revision, strategy.options, frame?.method === 'subscriptions/listen');
  const started = strategy.post(exchange, reply, session);
  if (isPromise(started)) return started.then((call) => awaitResponse(exchange, reply, call, session));
  return awaitResponse(exchange, reply, started, session);
}

/** How long a reply that must be a stream holds its headers, so that an early error keeps its HTTP status. */
const EARLY_ERROR_MS = 50;
/** The longer wait for an authenticated caller, whose guards may call another service before they answer 403. */
const SCOPE_CHECK_MS = 500;

function awaitResponse(exchange: HttpExchange, reply: HttpReply, call?: Dispatched, session?: HttpSession): void {
  if (!call?.open) return;
  // A local first: V8 puts a closure assigned straight to a property in its old generation, with all it captures.
  const cancel = (): void => call.cancel(connectionClosed('The client disconnected'));
  // A disconnect cancels the call, except in a session, where the client may resume and cancels by notification.
  if (!session) reply.ondisconnect = cancel;
  reply.wait(exchange.authInfo ? SCOPE_CHECK_MS : EARLY_ERROR_MS);
  if (exchange.frame?.method === 'subscriptions/listen') reply.endWithAccess(exchange);
}

function methodNotAllowed(hasSession: boolean): Refusal {
  const allow = hasSession ? 'GET, POST, DELETE' : 'POST';
  return invalidRequest(405, 'Method not allowed: send MCP messages with POST', { allow });
}

export function sessionNotFound(why = ''): Refusal {
  return invalidRequest(404, `Session not found${why}. Start a new one with initialize.`);
}
