import type { Client } from '../client/client.js';
import type { OutgoingRequest } from '../protocol/connection.js';
import type { Result, ServerCapabilities } from '../protocol/types.js';
import type { ServerContext } from '../server/context.js';
import { Line } from './line.js';
import { type Kind, type Needs, needsOf, type Upstream, type UpstreamEvents } from './upstream.js';

/** A server in another process, reached through clients. */
export abstract class RemoteServer implements Upstream {
  readonly isLocal = false;
  protected readonly events: UpstreamEvents;
  protected readonly lines = new Set<Line>();
  /** The URIs that each new line subscribes to, before any request uses it. */
  protected readonly watched = new Set<string>();
  /** The client that connected last. It remembers what the server said of itself. */
  protected introduced: Client | undefined;

  constructor(events: UpstreamEvents) {
    this.events = events;
  }

  abstract close(): Promise<unknown>;
  /** Hands `use` a line in the tick in which it is chosen, so that two callers cannot both find it free. */
  protected abstract take<T>(needs: Needs, ctx: ServerContext | undefined, use: (line: Line) => Promise<T>): Promise<T>;

  get capabilities(): ServerCapabilities | undefined {
    return this.introduced?.getServerCapabilities();
  }

  get instructions(): string | undefined {
    return this.introduced?.getInstructions();
  }

  async start(needs: Needs): Promise<void> {
    // Once the server is known, a handshake alone is no reason for another process.
    if (!this.introduced) await this.take(needs, undefined, async (line) => line.opening);
  }

  list(kind: Kind, ctx: ServerContext): Promise<Result> {
    return this.take(needsOf(ctx), ctx, (line) => line.list(kind, ctx));
  }

  send(request: OutgoingRequest, ctx: ServerContext, headers?: Record<string, string>): Promise<Result> {
    return this.take(needsOf(ctx), ctx, (line) => line.send(request, ctx, headers));
  }

  /** Every line subscribes, since each may be a process with resources of its own. */
  async watch(uri: string, ctx?: ServerContext): Promise<void> {
    if (ctx) await this.take(needsOf(ctx), ctx, async (line) => line.opening);
    if (this.watched.has(uri)) return;
    const subscribe = async ({ opening, client }: Line): Promise<void> => {
      await opening;
      await client.subscribeResource({ uri });
    };
    await Promise.all([...this.lines].map(subscribe));
    this.watched.add(uri);
  }

  unwatch(uri: string): void {
    this.watched.delete(uri);
    for (const { client } of this.lines) client.unsubscribeResource({ uri }).catch(() => undefined);
  }

  rootsChanged(ctx: ServerContext): void {
    for (const { isReserved, callers, client } of this.lines) {
      if (isReserved && callers.isOnly(ctx)) client.sendRootsListChanged().catch(() => undefined);
    }
  }
}

/** A client that the application has connected: one line, which is neither restarted nor closed here. */
export class BorrowedClient extends RemoteServer {
  readonly #line: Line;
  readonly #listening: Promise<{ close(): unknown } | undefined>;

  constructor(client: Client, events: UpstreamEvents) {
    super(events);
    if (!client.transport) throw new TypeError('Connect the client before you mount it');
    this.introduced = client;
    this.#line = new Line(client, events);
    this.lines.add(this.#line);
    client._eavesdroppers.add(this.#line.hear);
    const lists = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
    this.#listening = client.listen(lists).catch((error) => void events.onerror(error));
  }

  async close(): Promise<void> {
    this.#line.client._eavesdroppers.delete(this.#line.hear);
    await (await this.#listening)?.close();
  }

  protected take<T>(_needs: Needs, _ctx: unknown, use: (line: Line) => Promise<T>): Promise<T> {
    return use(this.#line);
  }
}
