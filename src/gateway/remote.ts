import type { Client } from '../client/client.js';
import type { OutgoingRequest } from '../protocol/connection.js';
import type { Result, ServerCapabilities } from '../protocol/types.js';
import type { ServerContext } from '../server/context.js';
import { callerOf } from './callers.js';
import { Line } from './line.js';
import type { Pool } from './pool.js';
import { type Kind, type Needs, needsOf, type Upstream, type UpstreamEvents } from './upstream.js';

type Lines = Pick<Pool, 'watched' | 'introduced' | 'take' | 'stop' | 'close'> & { lines: Map<Line, unknown> };

/** A server in another process, reached through clients. */
export class RemoteServer implements Upstream {
  readonly isLocal = false;
  readonly #pool: Lines;

  constructor(pool: Lines) {
    this.#pool = pool;
  }

  get capabilities(): ServerCapabilities | undefined {
    return this.#pool.introduced?.getServerCapabilities();
  }

  get instructions(): string | undefined {
    return this.#pool.introduced?.getInstructions();
  }

  start(needs: Needs): Promise<unknown> {
    // Once the server is known, a handshake alone is no reason for another process.
    if (this.#pool.introduced) return Promise.resolve();
    return this.#pool.take(needs, undefined, false, async (line) => line.opening);
  }

  list(kind: Kind, ctx: ServerContext): Promise<Result> {
    return this.#pool.take(needsOf(ctx), ctx, false, (line) => line.list(kind, ctx));
  }

  send(request: OutgoingRequest, ctx: ServerContext, headers?: Record<string, string>): Promise<Result> {
    return this.#pool.take(needsOf(ctx), ctx, true, (line) => line.send(request, ctx, headers));
  }

  /** Every line subscribes, since each may be a process with resources of its own. */
  async watch(uri: string, ctx?: ServerContext): Promise<void> {
    if (ctx) await this.#pool.take(needsOf(ctx), ctx, false, async (line) => line.opening);
    if (this.#pool.watched.has(uri)) return;
    await Promise.all([...this.#pool.lines.keys()].map((line) => line.watch(uri)));
    this.#pool.watched.add(uri);
  }

  unwatch(uri: string): void {
    this.#pool.watched.delete(uri);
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
export function borrow(client: Client, events: UpstreamEvents): Lines {
  if (!client.transport) throw new TypeError('Connect the client before you mount it');
  const line = new Line(client, events);
  // All callers share it, so none of them may give it roots.
  line.tenant = client;
  // The application's own handlers keep running.
  const runOwn = client.runNotification.bind(client);
  client.runNotification = (notification, ctx) => {
    line.hear(notification);
    return runOwn(notification, ctx);
  };
  const lists = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
  const listening = client.listen(lists).catch(events.onerror);
  return {
    lines: new Map([[line, undefined]]),
    watched: new Set(),
    introduced: client,
    take: (_needs, _ctx, _mayBeAsked, use) => use(line),
    stop: async () => undefined,
    close: async () => (await listening)?.close(),
  };
}
