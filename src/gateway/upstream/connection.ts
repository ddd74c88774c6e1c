import type { Client, ClientContext, ClientRequestOptions, Result } from '../../client/index.js';
import { result as anyResult } from '../../core/builders.js';
import { wantsLog } from '../../protocol/capabilities.js';
import { urlRequiredIn } from '../../protocol/conventions/meta-keys.js';
import { isParked } from '../../protocol/conventions/parked.js';
import { INTERNAL_ERROR, ProtocolError } from '../../protocol/errors.js';
import { methodNotFound } from '../../protocol/messages/check.js';
import { refuseLostDigits } from '../../protocol/messages/exact-numbers.js';
import { keepDigits } from '../../protocol/messages/json.js';
import { QUESTIONS } from '../../protocol/questions.js';
import { mayRequireInput } from '../../protocol/revisions.js';
import type { OutgoingRequest } from '../../protocol/rpc/connection.js';
import { SdkErrorCode } from '../../protocol/sdk-errors.js';
import type * as Spec from '../../protocol/types.js';
import { type Caller, eventOf, type ItemKind, type ServerEvent, startTask } from '../../server/index.js';
import { settlesWithin, sleep } from '../../util/timers.js';
import { isForAnother, newPseudonym } from '../pseudonyms.js';
import { relayProgress } from '../translate.js';
import { withoutTasks } from './capabilities.js';
import { type Call, RunningCalls } from './running-calls.js';
import { type CallContext, LISTERS, type Relay } from './upstream.js';

const PING = { timeout: 2000 };
/** How long to give a server to apply the roots. It does not say when it has, and may look at the disk first. */
const APPLY_ROOTS_MS = 100;
/** How long an upstream gets to withdraw the question of a cancelled call, before that is answered with an error. */
const WITHDRAW_MS = 2000;

/** One client of an upstream. It relays requests, and passes the upstream's questions and notifications back. */
export class UpstreamConnection {
  readonly client: Client;
  /** The one caller that it serves. Undefined if it is shared. */
  callerId: string | undefined;
  /** Whether it has relayed more than lists, so that the server may hold state for it. */
  hasServedCalls = false;
  /** Names this connection to an upstream that is itself a gateway. */
  readonly pseudonym: string = newPseudonym();
  readonly #calls = new RunningCalls();
  readonly #onchange: (event: ServerEvent) => void;
  #logLevel: Spec.LoggingLevel | undefined;
  #onfirstrequest: (() => void) | undefined;
  readonly #firstRequest = new Promise<void>((resolve) => {
    this.#onfirstrequest = resolve;
  });
  #hasMissedRoots = false;
  #rootsAnswer: Promise<unknown> | undefined;
  #settlingRoots: Promise<void> | undefined;

  constructor(client: Client, onchange: (event: ServerEvent) => void) {
    this.client = client;
    this.#onchange = onchange;
    client.fallbackRequestHandler ??= (question, asking) => this.#ask(question, asking);
  }

  get isModern(): boolean {
    return this.client.getProtocolEra() === 'modern';
  }

  list(kind: ItemKind, _meta: Spec.RequestMeta, ctx: CallContext, caller: Caller): Promise<Spec.Result> {
    const options = { clientCapabilities: capabilitiesOf(ctx), logLevel: null, cacheMode: 'bypass' } as const;
    if (this.callerId) this.#calls.remember({ ctx, caller, questions: new Set() });
    this.#onfirstrequest?.();
    return this.client[LISTERS[kind]]({ _meta }, options);
  }

  /** Relays one request. `outlivesGateway` says that another instance could go on following an upstream's task. */
  async send({ request, ctx, caller, headers }: Relay, outlivesGateway: boolean): Promise<Spec.Result> {
    const call: Call = { ctx, caller, questions: new Set() };
    const options: ClientRequestOptions = {
      headers,
      logLevel: caller.logLevel,
      clientCapabilities: capabilitiesOf(ctx),
      signal: ctx.mcpReq.signal,
      // No timeout here: the caller decides how long it waits.
      timeout: Number.POSITIVE_INFINITY,
      // Answer a parked upstream handler here instead of returning its question, so that middleware runs only once.
      allowInputRequired: (result) => !isParked(result) && !urlRequiredIn(result._meta),
      allowTask: this.isModern,
      onquestion: (question, asking) => this.#ask(question, asking, call),
      onnotification: (notification) => this.onnotification(notification, call),
    };
    if (ctx.mcpReq._meta?.progressToken !== undefined) {
      options.onprogress = (report) => relayProgress(ctx, report);
    }
    this.hasServedCalls = true;
    const running = this.#calls.add(call);
    this.#onfirstrequest?.();
    try {
      // Accept any result here: its own schema is applied once, as it leaves the gateway.
      if (this.isModern) return await requestThroughTask(this.client, request, ctx, options, outlivesGateway);
      if (caller.logLevel) this.#lowerLogLevel(caller.logLevel);
      if (this.callerId && caller.capabilities.roots) this.#settlingRoots ??= this.#settleRoots();
      await this.#settlingRoots;
      const { inputResponses, requestState, ...params } = request.params ?? {};
      keepDigits(params, request.params);
      return await this.client.request({ method: request.method, params }, anyResult(), options);
    } finally {
      this.#calls.delete(running);
    }
  }

  /** Forwards a roots change, and remembers the caller, so that the server's next `roots/list` goes to it. */
  rootsChanged(ctx: CallContext, caller: Caller): void {
    if (this.callerId !== caller.id) return;
    this.#calls.remember({ ctx, caller, questions: new Set() });
    this.client.sendRootsListChanged().catch(() => undefined);
  }

  /** Relays a notification of the upstream's. It is dropped if its caller cannot be determined. */
  readonly onnotification = ({ method, params }: Spec.Notification, related?: Call): void => {
    if (isForAnother(params?._meta, this.pseudonym)) return;
    const event = eventOf({ method, params });
    if (event) this.#onchange({ ...event, callerId: this.callerId });
    else if (method !== 'notifications/progress') {
      const call = related ?? this.#calls.choose(this.isModern, ({ caller }) => caller.logLevel);
      void call?.ctx.mcpReq.notify({ method, params });
    }
  };

  async #ask({ method, params }: OutgoingRequest, asking: ClientContext, related?: Call): Promise<Spec.Result> {
    const capability = QUESTIONS.get(method);
    if (!capability) throw methodNotFound(method);
    // A legacy server keeps roots for the whole connection. A modern one asks for those of one request.
    const isForRoots = capability === 'roots' && !(this.isModern && related);
    // Wait for a caller, since many servers ask for roots as soon as they have started.
    if (isForRoots) await this.#firstRequest;
    const canAnswer = ({ ctx, caller }: Call): boolean =>
      capability in caller.capabilities && (ctx.client.era === 'legacy' || mayRequireInput(ctx.mcpReq.method));
    const call = related ?? this.#calls.choose(false, canAnswer);
    if (isForRoots) {
      const isReachable = call && canAnswer(call) && (call.ctx.client.era === 'legacy' || call.isRunning);
      // Give no roots on a shared connection, where the server would apply one caller's to everybody's calls.
      this.#hasMissedRoots = !(this.callerId && isReachable);
    }
    if (!call || (isForRoots && this.#hasMissedRoots)) {
      const why = this.callerId ? 'has no client to ask' : 'cannot tell which caller of a shared connection to ask';
      throw new ProtocolError(INTERNAL_ERROR, `The gateway ${why}`);
    }
    const answer = call.caller.ask({ method, params }, asking.mcpReq.signal);
    if (isForRoots) this.#rootsAnswer = answer;
    call.questions.add(answer);
    try {
      refuseLostDigits(await answer);
      return answer;
    } catch (error) {
      if (!call.ctx.mcpReq.signal.aborted) throw error;
      // Wait for the question to be withdrawn: an error could overtake the cancellation, and the handler would go on.
      const { signal } = asking.mcpReq;
      const withdrawn = new Promise((resolve) => signal.addEventListener('abort', resolve));
      if (!signal.aborted) await settlesWithin(withdrawn, WITHDRAW_MS);
      throw new ProtocolError(INTERNAL_ERROR, 'The call was cancelled');
    } finally {
      call.questions.delete(answer);
    }
  }

  /** Holds a caller's first call until the server has its roots, since a modern caller can be asked only in a call. */
  async #settleRoots(): Promise<void> {
    if (this.#hasMissedRoots) await this.client.sendRootsListChanged();
    // Ping as a barrier: by the time the server answers, it has sent its request for the roots.
    await this.client.ping(PING).catch(() => undefined);
    if (this.#rootsAnswer) await Promise.allSettled([this.#rootsAnswer]).then(() => sleep(APPLY_ROOTS_MS));
  }

  /** Sets a legacy server's log level to the most verbose of its callers'. Each caller still gets only its own level. */
  #lowerLogLevel(level: Spec.LoggingLevel): void {
    if (this.#logLevel && wantsLog(level, this.#logLevel)) return;
    this.#logLevel = level;
    if (this.client.getServerCapabilities()?.logging) this.client.setLoggingLevel(level).catch(() => undefined);
  }
}

function capabilitiesOf({ client: { capabilities, era } }: CallContext): Spec.ClientCapabilities {
  return era === 'modern' ? capabilities : withoutTasks(capabilities);
}

/**
 * Sends a request, and resolves with its result also if the upstream answers with a task. The caller then gets a task
 * of the gateway's, so that middleware sees the result, and no caller learns the id of another's task.
 */
async function requestThroughTask(
  client: Client,
  request: OutgoingRequest,
  ctx: CallContext & { prepared?: { upstreamTaskId?: string } },
  options: ClientRequestOptions,
  outlivesGateway: boolean,
): Promise<Result> {
  // Already set if this instance has taken over the gateway's task from another.
  let taskId = ctx.prepared?.upstreamTaskId;
  if (taskId === undefined) {
    const result = await client.request(request, anyResult(), options);
    if (result.resultType !== 'task') return result;
    taskId = String(result.taskId);
    const [ttlMs, pollIntervalMs] = [result.ttlMs, result.pollIntervalMs].map(asDuration);
    const settings = { ttlMs, pollIntervalMs, idempotent: outlivesGateway, prepared: { upstreamTaskId: taskId } };
    // If there is no room for a task, the caller waits for the result.
    await ('startTask' in ctx ? ctx.startTask(settings) : startTask(ctx, settings)).catch(() => undefined);
  }
  const onprogress: ClientRequestOptions['onprogress'] = (report) => relayProgress(ctx, report);
  try {
    return await client.tasks.wait(taskId, { ...options, onprogress });
  } catch (error) {
    const { aborted, reason } = ctx.mcpReq.signal;
    const isHandedOver = outlivesGateway && ctx.taskId && aborted && reason.code !== SdkErrorCode.RequestAborted;
    if (!isHandedOver)
      client.tasks.cancel(taskId, { clientCapabilities: options.clientCapabilities }).catch(() => undefined);
    throw error;
  }
}

function asDuration(ms: unknown): number | undefined {
  return Number.isSafeInteger(ms) && (ms as number) > 0 ? (ms as number) : undefined;
}
