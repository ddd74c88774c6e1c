import { setTimeout as sleep } from 'node:timers/promises';
import { type ClientContext, QUESTIONS } from '../client/answers.js';
import type { Client } from '../client/client.js';
import type { ClientRequestOptions } from '../client/options.js';
import { result as anyResult } from '../core/builders.js';
import { TASKS_EXTENSION_ID } from '../core/ext/task-builders.js';
import type { OutgoingRequest } from '../protocol/connection.js';
import { INTERNAL_ERROR } from '../protocol/constants.js';
import { ProtocolError } from '../protocol/errors.js';
import { methodNotFound } from '../protocol/protocol.js';
import { mayRequireInput } from '../protocol/revisions.js';
import type * as Spec from '../protocol/types.js';
import { put } from '../server/asking/ask.js';
import { wantsLog } from '../server/caller.js';
import { exchangeOf, type ServerContext } from '../server/context.js';
import { toEvent } from '../server/events.js';
import { Callers } from './callers.js';
import { KINDS, type Kind, type UpstreamEvents } from './upstream.js';

const PING = { timeout: 2000 };
/** A server does not say when it has applied the roots, and may look at the disk first. */
const APPLY_ROOTS_MS = 100;

/** One connection to an upstream, and the way back to its callers. */
export class Line {
  readonly client: Client;
  readonly callers: Callers = new Callers();
  /** Set until the client has connected. */
  opening: Promise<void> | undefined;
  /** Requests under way. */
  load = 0;
  usedAt = 0;
  /** Kept for one party: the server's questions and logs are that party's, and it may be told its roots. */
  isReserved = false;
  /** The capabilities that the server was told of, as JSON. */
  declared = '';
  masked = false;
  /** Runs with the capability that a question needs, when it names no call or is for the roots. */
  onblindquestion: ((capability: string) => void) | undefined;
  readonly #events: UpstreamEvents;
  #logLevel: Spec.LoggingLevel | undefined;
  #onarrival: (() => void) | undefined;
  readonly #arrived = new Promise<void>((resolve) => {
    this.#onarrival = resolve;
  });
  #hasMissedRoots = false;
  #settlingRoots: Promise<void> | undefined;

  constructor(client: Client, events: UpstreamEvents) {
    this.client = client;
    this.#events = events;
    client.fallbackRequestHandler ??= (question, asking) => this.#ask(question, asking);
  }

  get isModern(): boolean {
    return this.client.getProtocolEra() === 'modern';
  }

  list(kind: Kind, ctx: ServerContext): Promise<Spec.Result> {
    const options = { clientCapabilities: capabilitiesOf(ctx), logLevel: null, cacheMode: 'bypass' } as const;
    if (this.isReserved) this.callers.note(ctx);
    return this.#serve(() => this.client[KINDS[kind].lister](undefined, options));
  }

  send(request: OutgoingRequest, ctx: ServerContext, headers?: Record<string, string>): Promise<Spec.Result> {
    const logLevel = logLevelOf(ctx);
    const options: ClientRequestOptions = {
      headers,
      logLevel,
      clientCapabilities: capabilitiesOf(ctx),
      signal: ctx.mcpReq.signal,
      // The caller decides how long it waits.
      timeout: Number.POSITIVE_INFINITY,
      allowInputRequired: true,
      allowTask: true,
      onquestion: (question, asking) => this.#ask(question, asking, ctx),
      onnotification: (notification) => this.hear(notification, ctx),
    };
    if (ctx.mcpReq._meta?.progressToken !== undefined) {
      options.onprogress = ({ progress, total, message }) => void ctx.progress(progress, total, message);
    }
    const questions: Promise<unknown>[] = [];
    this.callers.note(ctx);
    this.callers.running.set(ctx, questions);
    return this.#serve(async () => {
      // The result's own schema is applied once, as it leaves the gateway.
      if (this.isModern) return this.client.request(request, anyResult(), options);
      if (logLevel) this.#lowerLogLevel(logLevel);
      if (this.isReserved && ctx.client.capabilities.roots) this.#settlingRoots ??= this.#settleRoots(questions);
      await this.#settlingRoots;
      const { inputResponses, requestState, ...params } = request.params ?? {};
      return this.client.request({ method: request.method, params }, anyResult(), options);
    }).finally(() => this.callers.leave(ctx));
  }

  /** Passes a notification on. One whose caller is not certain is dropped. */
  readonly hear = ({ method, params }: Spec.Notification, known?: ServerContext): void => {
    const event = toEvent({ method, params });
    if (event) this.#events.onchange(event);
    else if (method !== 'notifications/progress') {
      void (known ?? this.callers.certain(this.isModern))?.mcpReq.notify({ method, params });
    }
  };

  async #serve(work: () => Promise<Spec.Result>): Promise<Spec.Result> {
    this.load++;
    this.#onarrival?.();
    try {
      if (this.opening) await this.opening;
      return await work();
    } finally {
      this.load--;
      this.usedAt = performance.now();
    }
  }

  async #ask({ method, params }: OutgoingRequest, asking: ClientContext, known?: ServerContext): Promise<Spec.Result> {
    const capability = QUESTIONS.get(method);
    if (!capability) throw methodNotFound(method);
    // The server would apply one caller's roots to anybody's calls.
    const isForRoots = capability === 'roots';
    if (isForRoots || !known) this.onblindquestion?.(capability);
    // Many servers ask for them as soon as they have started.
    if (isForRoots) await this.#arrived;
    const ctx = known ?? this.callers.certain(false);
    const questions = ctx && this.callers.running.get(ctx);
    if (isForRoots) {
      const canAnswer = ctx?.client.era === 'legacy' || (questions && mayRequireInput(String(ctx?.mcpReq.method)));
      this.#hasMissedRoots = !(this.isReserved && canAnswer);
    }
    if (!ctx || (isForRoots && this.#hasMissedRoots)) {
      throw new ProtocolError(
        INTERNAL_ERROR,
        'The gateway cannot tell which of its callers to ask. Try the call again.',
      );
    }
    const answer = put(exchangeOf(ctx), { method, params }, { signal: asking.mcpReq.signal });
    questions?.push(answer);
    return answer;
  }

  /** A modern caller can be asked only during a call, so its first call waits until the server has the roots. */
  async #settleRoots(questions: Promise<unknown>[]): Promise<void> {
    if (this.#hasMissedRoots) await this.client.sendRootsListChanged();
    // By the time that it answers this, it has asked.
    await this.client.ping(PING).catch(() => undefined);
    if ((await Promise.allSettled(questions)).length > 0) await sleep(APPLY_ROOTS_MS);
  }

  /** A legacy server has one level for all. Each caller's own is applied on the way out. */
  #lowerLogLevel(level: Spec.LoggingLevel): void {
    if (this.#logLevel && wantsLog(level, 'legacy', this.#logLevel)) return;
    this.#logLevel = level;
    if (this.client.getServerCapabilities()?.logging) this.client.setLoggingLevel(level).catch(() => undefined);
  }
}

/** A legacy caller gets every log until it sets a level. */
function logLevelOf(ctx: ServerContext): Spec.LoggingLevel | null {
  const { caller, channel } = exchangeOf(ctx).carrier;
  return caller.revision.era === 'legacy' ? (channel.connection?.logLevel ?? 'debug') : (caller.logLevel ?? null);
}

function capabilitiesOf({ client: { capabilities, era } }: ServerContext): Spec.ClientCapabilities {
  return era === 'modern' ? capabilities : withoutTasks(capabilities);
}

/** Tasks are relayed between modern peers only. */
export function withoutTasks({ tasks, extensions, ...capabilities }: Spec.ClientCapabilities): Spec.ClientCapabilities {
  const { [TASKS_EXTENSION_ID]: _tasks, ...others } = extensions ?? {};
  return Object.keys(others).length > 0 ? { ...capabilities, extensions: others } : capabilities;
}
