import type { Client } from '../client/client.js';
import type { OutgoingRequest } from '../protocol/connection.js';
import type { Result, ServerCapabilities } from '../protocol/types.js';
import type { ServerContext } from '../server/context.js';
import { callerOf } from './callers.js';
import { Line } from './line.js';
import type { Pool } from './pool.js';
import { type Kind, type Needs, needsOf, type Upstream, type UpstreamEvents } from './upstream.js';

/** A server that the gateway connects to by itself. */
export class RemoteServer implements Upstream {
  readonly isLocal = false;
  capabilities: ServerCapabilities | undefined;
  instructions: string | undefined;
  readonly #pool: Pool;
  readonly #watched = new Set<string>();

  constructor(pool: Pool, events: UpstreamEvents) {
    this.#pool = pool;
    pool.onopen = (line) => {
      this.capabilities = line.client.getServerCapabilities();
      this.instructions = line.client.getInstructions();
      return Promise.all([...this.#watched].map((uri) => line.client.subscribeResource({ uri }).catch(events.onerror)));
    };
  }

  start(needs: Needs): Promise<unknown> {
    // Once the server is known, a handshake alone is no reason for another process.
    if (this.capabilities) return Promise.resolve();
    return this.#pool.take(needs, undefined, false, async (line) => line.opening);
  }

  list(kind: Kind, ctx: ServerContext): Promise<Result> {
    return this.#pool.take(needsOf(ctx), callerOf(ctx), false, (line) => line.list(kind, ctx));
  }

  send(request: OutgoingRequest, ctx: ServerContext, headers?: Record<string, string>): Promise<Result> {
    return this.#pool.take(needsOf(ctx), callerOf(ctx), true, (line) => line.send(request, ctx, headers));
  }

  /** Every line subscribes, since each may be a process with resources of its own. */
  async watch(uri: string, ctx?: ServerContext): Promise<void> {
    if (ctx) await this.#pool.take(needsOf(ctx), callerOf(ctx), false, async (line) => line.opening);
    if (this.#watched.has(uri)) return;
    await Promise.all([...this.#pool.lines.keys()].map((line) => line.watch(uri)));
    this.#watched.add(uri);
  }

  unwatch(uri: string): void {
    this.#watched.delete(uri);
    for (const line of this.#pool.lines.keys()) line.unwatch(uri);
  }

  rootsChanged(ctx: ServerContext): void {
    for (const { tenant, client } of this.#pool.lines.keys()) {
      if (tenant === callerOf(ctx)) client.sendRootsListChanged().catch(() => undefined);
    }
  }

  stop(): Promise<unknown> {
    return this.#pool.stop();
  }

  close(): Promise<unknown> {
    return this.#pool.close();
  }
}

/** A client that the application has connected: one line, which is neither restarted nor closed here. */
export class BorrowedClient implements Upstream {
  readonly isLocal = false;
  readonly #line: Line;
  readonly #listening: Promise<{ close(): Promise<void> } | undefined>;

  constructor(client: Client, events: UpstreamEvents) {
    if (!client.transport) throw new TypeError('Connect the client before you mount it');
    const line = new Line(client, events);
    this.#line = line;
    // All callers share it, so none of them may give it roots.
    line.tenant = client;
    // The application's own handlers keep running.
    const runOwn = client.runNotification.bind(client);
    client.runNotification = (notification, ctx) => {
      line.hear(notification);
      return runOwn(notification, ctx);
    };
    const lists = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
    this.#listening = client.listen(lists).catch((error) => void events.onerror(error));
  }

  get capabilities(): ServerCapabilities {
    return this.#line.client.getServerCapabilities() ?? {};
  }

  get instructions(): string | undefined {
    return this.#line.client.getInstructions();
  }

  start(): Promise<unknown> {
    return this.#listening;
  }

  list(kind: Kind, ctx: ServerContext): Promise<Result> {
    return this.#line.list(kind, ctx);
  }

  send(request: OutgoingRequest, ctx: ServerContext, headers?: Record<string, string>): Promise<Result> {
    return this.#line.send(request, ctx, headers);
  }

  watch(uri: string): Promise<void> {
    return this.#line.watch(uri);
  }

  unwatch(uri: string): void {
    this.#line.unwatch(uri);
  }

  async close(): Promise<void> {
    await (await this.#listening)?.close();
  }
}
