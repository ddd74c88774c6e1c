import { setTimeout as sleep } from 'node:timers/promises';
import { Backoff, DEFAULT_RECONNECTION, STEADY_AFTER_MS } from '../client/backoff.js';
import { Client } from '../client/client.js';
import { getSupportedElicitationModes } from '../protocol/capabilities.js';
import { ToolError, toError } from '../protocol/errors.js';
import { mayRequireInput } from '../protocol/revisions.js';
import { connectionClosed, SdkError, SdkErrorCode } from '../protocol/sdk-errors.js';
import { startIdleTimer, type Timer } from '../protocol/timers.js';
import type { ClientCapabilities, Implementation } from '../protocol/types.js';
import { ServerConnection } from '../server/connection.js';
import { exchangeOf, type ServerContext } from '../server/context.js';
import { Exchange } from '../server/exchange.js';
import { partyOf } from './callers.js';
import { dial, isCommand } from './dial.js';
import { Line, withoutTasks } from './line.js';
import { RemoteServer } from './remote.js';
import type { UpstreamEntry } from './types.js';
import type { Needs, UpstreamEvents } from './upstream.js';

/** Of shared lines, and again of reserved ones. */
const MAX_LINES = 16;
/** At the limit, a party keeps its line for this long after a request, unless another is likely to be asked. */
const RESERVED_MS = 60_000;
/** A request waits for a restart that is this near, and fails at once otherwise. */
const WORTH_WAITING_MS = 1000;
/** How often a command that has never worked is tried with no request asking for it. */
const FIRST_START_RETRIES = 3;

/** A connection to the upstream failed or was lost. It has been reported, so the requests that it fails are not. */
export const reported = new WeakSet<object>();

/**
 * The supervised connections to the server of an entry. A modern server needs one. A legacy server is told
 * of capabilities once, so it gets one for each set, and one for each party that it may ask.
 */
export class Pool extends RemoteServer {
  readonly #entry: UpstreamEntry;
  readonly #info: Implementation;
  readonly #backoff = new Backoff({ ...DEFAULT_RECONNECTION, maxRetries: Number.POSITIVE_INFINITY });
  readonly #closing = new Set<Promise<unknown>>();
  /** The capabilities that the server has used in questions that name no call. */
  readonly #asked = new Set<string>();
  #failure: { error: Error; retryAt: number } | undefined;
  #restart: Timer | undefined;
  #stops = 0;
  #closed = false;

  constructor(entry: UpstreamEntry, info: Implementation, events: UpstreamEvents) {
    super(events);
    this.#entry = entry;
    this.#info = info;
  }

  protected take<T>(needs: Needs, ctx: ServerContext | undefined, use: (line: Line) => Promise<T>): Promise<T> {
    const again = (): Promise<T> => this.take(needs, ctx, use);
    const [first] = this.lines;
    if (first?.opening && !this.introduced) return first.opening.then(again);
    const fitting = [...this.lines].filter((line) => this.#fits(line, needs));
    const own = ctx && fitting.find((line) => line.isReserved && this.#isFreeFor(line, ctx));
    if (own) return use(own);
    const shared = fitting.filter((line) => !line.isReserved);
    const reserves =
      ctx !== undefined &&
      this.#wantsOwnLine(ctx, shared) &&
      this.#makeRoom(true, this.#willAsk(ctx) ? 0 : RESERVED_MS);
    const claim = (line: Line): Promise<T> => {
      line.isReserved = reserves;
      if (reserves) line.callers.note(ctx);
      return use(line);
    };
    const line = shared.find(({ callers, load }) => !reserves || (callers.party ? callers.isOnly(ctx) : load === 0));
    if (line) return claim(line);
    // A process that is started for a host that has left would keep this one alive.
    if (this.#closed || ctx?.mcpReq.signal.aborted) return Promise.reject(connectionClosed());
    const waitMs = (this.#failure?.retryAt ?? 0) - performance.now();
    if (waitMs > WORTH_WAITING_MS) return Promise.reject(this.#failure?.error);
    if (waitMs > 0) {
      return sleep(waitMs + 1, this.#stops).then((stops) =>
        stops === this.#stops ? again() : Promise.reject(connectionClosed()),
      );
    }
    // Which line a caller needs depends on the server's revision.
    if (ctx && !this.introduced) return this.start(needs).then(again);
    if (reserves || this.#makeRoom(false)) return claim(this.#open(needs));
    return Promise.reject(new ToolError(`All ${MAX_LINES} connections to the upstream server are in use. Try again.`));
  }

  stop(): Promise<unknown> {
    clearTimeout(this.#restart);
    this.#stops++;
    for (const line of this.lines) this.#drop(line);
    return Promise.all(this.#closing);
  }

  close(): Promise<unknown> {
    this.#closed = true;
    return this.stop();
  }

  #fits(line: Line, { capabilities, masked }: Needs): boolean {
    if (masked && !line.masked) return false;
    const isModern = (line.opening ? this.introduced : line.client)?.getProtocolEra() === 'modern';
    return isModern || line.declared === JSON.stringify(toDeclare(capabilities));
  }

  /** One user's requests may come from several programs, which must not be given each other's questions. */
  #isFreeFor({ callers }: Line, ctx: ServerContext): boolean {
    return callers.isOnly(ctx) && (callers.runsOnly(ctx) || !mayRequireInput(ctx.mcpReq.method) || !this.#willAsk(ctx));
  }

  #willAsk({ client: { capabilities } }: ServerContext): boolean {
    return Object.entries(capabilities).some(([name, value]) => value && this.#asked.has(name));
  }

  /** Whether a legacy server may have something to say that only this caller must hear. */
  #wantsOwnLine(ctx: ServerContext, shared: Line[]): boolean {
    if (this.introduced?.getProtocolEra() !== 'legacy') return false;
    const exchange = exchangeOf(ctx);
    const { elicitation, sampling, roots } = ctx.client.capabilities;
    const canBeAsked = Boolean(elicitation || sampling || roots);
    const logLevel = exchange.channel.connection?.logLevel ?? exchange.caller.logLevel;
    const listens = canBeAsked || Boolean(logLevel && this.capabilities?.logging);
    if (partyOf(ctx) !== exchange) return listens;
    // A line for one request alone costs a start, and has none of the server's memory, so it takes a reason.
    if (!listens || !mayRequireInput(ctx.mcpReq.method)) return false;
    const isInSoleUse = ({ callers: { party } }: Line): boolean => party instanceof Exchange && !party.ended;
    return this.#entry.isolate === true || this.#willAsk(ctx) || (canBeAsked && shared.some(isInSoleUse));
  }

  /** Closes the lines that nobody will use and, at the limit, the idle one that was used longest ago. */
  #makeRoom(isReserved: boolean, silentMs = 0): boolean {
    const alike = (): Line[] => [...this.lines].filter((line) => line.isReserved === isReserved);
    const idle = (): Line[] => alike().filter((line) => line.load === 0 && !line.opening);
    for (const line of idle()) if (isReserved ? isGone(line.callers.party) : line.usedAt === 0) this.#drop(line);
    if (alike().length < MAX_LINES) return true;
    const [stalest] = idle().sort((a, b) => a.usedAt - b.usedAt);
    if (!stalest || performance.now() - stalest.usedAt < silentMs) return false;
    this.#drop(stalest);
    return true;
  }

  #open(needs: Needs): Line {
    const capabilities = toDeclare(needs.capabilities);
    const client = new Client(this.#info, { capabilities, logger: { warn: this.events.onerror } });
    const line = new Line(client, this.events);
    const masked = needs.masked || !isCommand(this.#entry);
    const startedAt = performance.now();
    const lose = (cause: unknown): void => {
      if (!line.opening && performance.now() - startedAt > STEADY_AFTER_MS) this.#backoff.reset();
      if (this.lines.has(line)) this.#lose(line, toError(cause), needs);
    };
    client.onerror = this.events.onerror;
    client.fallbackNotificationHandler = (notification) => line.hear(notification);
    line.onblindquestion = (capability) => this.#asked.add(capability);
    line.declared = JSON.stringify(capabilities);
    line.masked = masked;
    this.lines.add(line);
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
    await Promise.all([...this.watched].map((uri) => client.subscribeResource({ uri }).catch(this.events.onerror)));
    line.opening = undefined;
    if (this.lines.size === 1 || this.#failure) this.events.onstart();
    this.#failure = undefined;
  }

  #lose(line: Line, error: Error, needs: Needs): void {
    this.#drop(line);
    reported.add(error);
    if (error.message !== this.#failure?.error.message) this.events.onerror(error);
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
    const closing = line.client.close().catch(this.events.onerror);
    this.#closing.add(closing);
    void closing.then(() => this.#closing.delete(closing));
  }
}

function isGone(party: unknown): boolean {
  return party instanceof Exchange ? party.ended : party instanceof ServerConnection && party.closed;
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
