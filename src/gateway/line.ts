import { type ClientContext, QUESTIONS } from '../client/answers.js';
import type { Client } from '../client/client.js';
import type { ClientRequestOptions } from '../client/options.js';
import { result as anyResult } from '../core/builders.js';
import { TASKS_EXTENSION_ID } from '../core/ext/task-builders.js';
import type { OutgoingRequest } from '../protocol/connection.js';
import { INTERNAL_ERROR } from '../protocol/constants.js';
import { ProtocolError } from '../protocol/errors.js';
import { methodNotFound } from '../protocol/protocol.js';
import type * as Spec from '../protocol/types.js';
import { put } from '../server/asking/ask.js';
import { wantsLog } from '../server/caller.js';
import { exchangeOf, type ServerContext } from '../server/context.js';
import { toEvent } from '../server/events.js';
import { Callers, callerOf } from './callers.js';
import type { Kind, UpstreamEvents } from './upstream.js';

const LISTERS = {
  tools: 'listTools',
  prompts: 'listPrompts',
  resources: 'listResources',
  resourceTemplates: 'listResourceTemplates',
} as const;

/** One connection to an upstream, and the way back to its callers. */
export class Line {
  readonly client: Client;
  readonly callers: Callers = new Callers();
  /** Set until the client has connected. */
  opening: Promise<void> | undefined;
  /** Requests under way. */
  load = 0;
  usedAt = 0;
  /** The caller whose roots the server has been told, and would apply to anyone's calls. */
  tenant: unknown;
  /** Runs when the server asks a question that names no call. */
  onblindquestion: (() => void) | undefined;
  readonly #events: UpstreamEvents;
  #logLevel: Spec.LoggingLevel | undefined;

  constructor(client: Client, events: UpstreamEvents) {
    this.client = client;
    this.#events = events;
    client.fallbackRequestHandler ??= (question, asking) => this.#askCertainCaller(question, asking);
  }

  get isModern(): boolean {
    return this.client.getProtocolEra() === 'modern';
  }

  list(kind: Kind, ctx: ServerContext): Promise<Spec.Result> {
    const options = { clientCapabilities: capabilitiesOf(ctx), logLevel: null, cacheMode: 'bypass' } as const;
    return this.#serve(ctx, () => this.client[LISTERS[kind]](undefined, options));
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
      onquestion: (question, asking) => this.#ask(ctx, question, asking),
      onnotification: (notification) => this.hear(notification, ctx),
    };
    if (ctx.mcpReq._meta?.progressToken !== undefined) {
      options.onprogress = ({ progress, total, message }) => void ctx.progress(progress, total, message);
    }
    this.callers.enter(ctx);
    return this.#serve(ctx, () => {
      // The result's own schema is applied once, as it leaves the gateway.
      if (this.isModern) return this.client.request(request, anyResult(), options);
      if (logLevel) this.#lowerLogLevel(logLevel);
      const { inputResponses, requestState, ...params } = request.params ?? {};
      return this.client.request({ method: request.method, params }, anyResult(), options);
    }).finally(() => this.callers.leave(ctx));
  }

  async watch(uri: string): Promise<void> {
    await this.opening;
    await this.client.subscribeResource({ uri });
  }

  unwatch(uri: string): void {
    this.client.unsubscribeResource({ uri }).catch(() => undefined);
  }

  /** Passes a notification on. One whose caller is not certain is dropped. */
  hear({ method, params }: Spec.Notification, known?: ServerContext): void {
    const event = toEvent({ method, params });
    if (event) this.#events.onchange(event);
    else if (method !== 'notifications/progress') {
      const ctx = known ?? this.callers.certainOf(this.isModern ? 'modern log' : 'legacy log');
      void ctx?.mcpReq.notify({ method, params });
    }
  }

  async #serve(ctx: ServerContext, work: () => Promise<Spec.Result>): Promise<Spec.Result> {
    this.load++;
    this.usedAt = performance.now();
    this.callers.note(ctx);
    try {
      if (this.opening) await this.opening;
      return await work();
    } finally {
      this.load--;
    }
  }

  async #askCertainCaller(question: Spec.JSONRPCRequest, asking: ClientContext): Promise<Spec.Result> {
    if (!QUESTIONS.has(question.method)) throw methodNotFound(question.method);
    // Many servers ask for the roots as soon as they have started. That is no reason to part their callers.
    if (question.method === 'roots/list') await this.callers.arrived;
    else this.onblindquestion?.();
    const ctx = this.callers.certainOf('question');
    if (!ctx) throw uncertain();
    return this.#ask(ctx, question, asking);
  }

  async #ask(ctx: ServerContext, { method, params }: OutgoingRequest, asking: ClientContext): Promise<Spec.Result> {
    const { tenant } = this;
    if (method === 'roots/list') {
      const caller = callerOf(ctx);
      if ((tenant ?? caller) !== caller || !this.callers.isFreeFor(ctx)) throw uncertain();
      this.tenant = caller;
    }
    try {
      return await put(exchangeOf(ctx), { method, params }, { signal: asking.mcpReq.signal });
    } catch (error) {
      if (method === 'roots/list') this.tenant = tenant;
      throw error;
    }
  }

  /** A legacy server has one level for all. Each caller's own is applied on the way out. */
  #lowerLogLevel(level: Spec.LoggingLevel): void {
    if (this.#logLevel && wantsLog(level, 'legacy', this.#logLevel)) return;
    this.#logLevel = level;
    if (this.client.getServerCapabilities()?.logging) this.client.setLoggingLevel(level).catch(() => undefined);
  }
}

function uncertain(): ProtocolError {
  return new ProtocolError(INTERNAL_ERROR, 'The gateway cannot tell which of its callers to ask. Try the call again.');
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
