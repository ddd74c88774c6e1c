import { setTimeout as sleep } from 'node:timers/promises';
import { Backoff, DEFAULT_RECONNECTION, STEADY_AFTER_MS } from '../client/backoff.js';
import { Client } from '../client/client.js';
import { getSupportedElicitationModes } from '../protocol/capabilities.js';
import { ToolError, toError } from '../protocol/errors.js';
import { connectionClosed, SdkError, SdkErrorCode } from '../protocol/sdk-errors.js';
import { startIdleTimer, type Timer } from '../protocol/timers.js';
import type { ClientCapabilities, Implementation } from '../protocol/types.js';
import type { ServerContext } from '../server/context.js';
import { Exchange } from '../server/exchange.js';
import { callerOf } from './callers.js';
import { dial, isCommand } from './dial.js';
import { Line, withoutTasks } from './line.js';
import type { UpstreamEntry } from './types.js';
import type { Needs, UpstreamEvents } from './upstream.js';

const MAX_LINES = 16;
/** A request waits for a restart that is this near, and fails at once otherwise. */
const WORTH_WAITING_MS = 1000;
/** How often a command that has never worked is tried with no request asking for it. */
const FIRST_START_RETRIES = 3;

/** A connection to the upstream failed or was lost. It has been reported, so the requests that it fails are not. */
export const reported = new WeakSet<object>();

/**
 * The supervised connections to the server of an entry. A modern server needs one. A legacy server is told
 * of capabilities once, so it gets one for each set, and more where its questions would otherwise be ambiguous.
 */
export class Pool {
  readonly lines = new Map<Line, { declared: string; masked: boolean }>();
  /** The URIs that each new line subscribes to, before any request uses it. */
  readonly watched = new Set<string>();
  /** The client that connected last. It remembers what the server said of itself. */
  introduced: Client | undefined;
  readonly #entry: UpstreamEntry;
  readonly #info: Implementation;
  readonly #events: UpstreamEvents;
  readonly #backoff = new Backoff({ ...DEFAULT_RECONNECTION, maxRetries: Number.POSITIVE_INFINITY });
  readonly #closing = new Set<Promise<unknown>>();
  #asksBlindly = false;
  #failure: { error: Error; retryAt: number } | undefined;
  #restart: Timer | undefined;
  #stops = 0;
  #closed = false;

  constructor(entry: UpstreamEntry, info: Implementation, events: UpstreamEvents) {
    this.#entry = entry;
    this.#info = info;
    this.#events = events;
  }

  /** Hands `use` a line in the tick in which it is chosen, so that two callers cannot both find it free. */
  take<T>(
    needs: Needs,
    ctx: ServerContext | undefined,
    mayBeAsked: boolean,
    use: (line: Line) => Promise<T>,
  ): Promise<T> {
    const again = (): Promise<T> => this.take(needs, ctx, mayBeAsked, use);
    const [first] = this.lines.keys();
    if (first?.opening && !this.introduced) return first.opening.then(again);
    const line = this.#choose(needs, ctx, mayBeAsked);
    if (line) return use(line);
    // A process that is started for a host that has left would keep this one alive.
    if (this.#closed || ctx?.mcpReq.signal.aborted) return Promise.reject(connectionClosed());
    const waitMs = (this.#failure?.retryAt ?? 0) - performance.now();
    if (waitMs > WORTH_WAITING_MS) return Promise.reject(this.#failure?.error);
    if (waitMs > 0) {
      return sleep(waitMs + 1, this.#stops).then((stops) =>
        stops === this.#stops ? again() : Promise.reject(connectionClosed()),
      );
    }
    if (this.#makeRoom()) return use(this.#open(needs));
    return Promise.reject(new ToolError(`All ${MAX_LINES} connections to the upstream server are in use. Try again.`));
  }

  stop(): Promise<unknown> {
    clearTimeout(this.#restart);
    this.#stops++;
    for (const line of this.lines.keys()) this.#drop(line);
    return Promise.all(this.#closing);
  }

  close(): Promise<unknown> {
    this.#closed = true;
    return this.stop();
  }

  #choose({ capabilities, masked }: Needs, ctx: ServerContext | undefined, mayBeAsked: boolean): Line | undefined {
    const asked = mayBeAsked && this.#asksBlindly && (capabilities.elicitation || capabilities.sampling) && ctx;
    let shared: Line | undefined;
    for (const [line, traits] of this.lines) {
      const isModern = (line.opening ? this.introduced : line.client)?.getProtocolEra() === 'modern';
      if (masked && !traits.masked) continue;
      if (!isModern && traits.declared !== JSON.stringify(toDeclare(capabilities))) continue;
      if (line.tenant === undefined) shared ??= !asked || line.callers.isFreeFor(asked) ? line : undefined;
      else if (ctx && line.tenant === callerOf(ctx)) return line;
    }
    return shared;
  }

  /** Closes the lines that nobody will use and, at the limit, the idle one that was used longest ago. */
  #makeRoom(): boolean {
    const idle = [...this.lines.keys()].filter((line) => line.load === 0 && !line.opening);
    for (const line of idle) {
      if (line.callers.isUnused || (line.tenant instanceof Exchange && line.tenant.ended)) this.#drop(line);
    }
    const [stalest] = idle.sort((a, b) => a.usedAt - b.usedAt);
    if (stalest && this.lines.size >= MAX_LINES) this.#drop(stalest);
    return this.lines.size < MAX_LINES;
  }

  #open(needs: Needs): Line {
    const capabilities = toDeclare(needs.capabilities);
    const client = new Client(this.#info, { capabilities, logger: { warn: this.#events.onerror } });
    const line = new Line(client, this.#events);
    const masked = needs.masked || !isCommand(this.#entry);
    const startedAt = performance.now();
    const lose = (cause: unknown): void => {
      if (!line.opening && performance.now() - startedAt > STEADY_AFTER_MS) this.#backoff.reset();
      if (this.lines.has(line)) this.#lose(line, toError(cause), needs);
    };
    client.onerror = this.#events.onerror;
    client.fallbackNotificationHandler = (notification) => line.hear(notification);
    line.onblindquestion = () => {
      this.#asksBlindly = true;
    };
    this.lines.set(line, { declared: JSON.stringify(capabilities), masked });
    line.opening = this.#connect(line, masked, lose);
    line.opening.catch(lose);
    return line;
  }

  async #connect(line: Line, masked: boolean, lose: (cause: unknown) => void): Promise<void> {
    const { client } = line;
    await dial(client, this.#entry, masked);
    const transport: { closeReason?: Error } = Object(client.transport);
    client.onclose = () => lose(transport.closeReason ?? connectionClosed());
    // Over HTTP, this is the only sign that a modern server has gone away.
    void client.autoOpenedSubscription?.closed.then((how) => {
      if (how === 'remote' && line.load === 0) lose(transport.closeReason ?? connectionClosed());
    });
    this.introduced = client;
    await Promise.all([...this.watched].map((uri) => client.subscribeResource({ uri }).catch(this.#events.onerror)));
    line.opening = undefined;
    if (this.lines.size === 1 || this.#failure) this.#events.onstart();
    this.#failure = undefined;
  }

  #lose(line: Line, error: Error, needs: Needs): void {
    this.#drop(line);
    reported.add(error);
    if (error.message !== this.#failure?.error.message) this.#events.onerror(error);
    const delay = this.#backoff.next() ?? 0;
    this.#failure = { error, retryAt: performance.now() + delay };
    clearTimeout(this.#restart);
    if (!this.#mayRestart(error)) return;
    this.#restart = startIdleTimer(() => this.lines.size === 0 && this.#open(needs), delay);
  }

  /** Nothing but a request tries a failed login again, since that may open a browser. */
  #mayRestart(error: Error): boolean {
    if (isCommand(this.#entry)) return this.introduced !== undefined || this.#backoff.attempts <= FIRST_START_RETRIES;
    return (
      !this.#entry.authProvider || (error instanceof SdkError && error.code !== SdkErrorCode.ClientHttpAuthentication)
    );
  }

  #drop(line: Line): void {
    this.lines.delete(line);
    const closing = line.client.close().catch(this.#events.onerror);
    this.#closing.add(closing);
    void closing.then(() => this.#closing.delete(closing));
  }
}

/** A caller's capabilities in one spelling, so that callers who can do the same share a line. */
function toDeclare(capabilities: ClientCapabilities): ClientCapabilities {
  const { elicitation, sampling, roots, extensions, experimental } = withoutTasks(capabilities);
  const { supportsFormMode, supportsUrlMode } = getSupportedElicitationModes(elicitation);
  return {
    elicitation: elicitation && { ...(supportsFormMode && { form: {} }), ...(supportsUrlMode && { url: {} }) },
    sampling: sampling && { tools: sampling.tools && {}, context: sampling.context && {} },
    roots: roots && { listChanged: true },
    extensions,
    experimental,
  };
}
