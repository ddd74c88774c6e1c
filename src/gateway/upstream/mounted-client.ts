import type { Client, RequestMeta, Result } from '../../client/index.js';
import { attachUpstreamDigits } from '../../protocol/messages/exact-numbers.js';
import { type Caller, type ItemKind, type ServerContext, ToolError } from '../../server/index.js';
import { endCallerOf, keepsCallerState } from '../pseudonyms.js';
import { UpstreamConnection } from './connection.js';
import { Subscriptions } from './subscriptions.js';
import type { Relay, Upstream, UpstreamEvents } from './upstream.js';

/**
 * A client that the application has connected: one connection, which is neither restarted nor closed here.
 * If its server may keep state, it belongs to the first caller that uses it for more than a list.
 */
export class MountedClient implements Upstream {
  readonly isShared: boolean;
  readonly client: Client;
  readonly #connection: UpstreamConnection;
  readonly #subscriptions = new Subscriptions();
  readonly #stopObserving: () => void;
  readonly #listening: Promise<{ close(): unknown } | undefined>;

  constructor(client: Client, shared: boolean | undefined, events: UpstreamEvents) {
    if (!client.transport) throw new TypeError('Connect the client before you mount it');
    this.client = client;
    client.transport.onframe ??= attachUpstreamDigits;
    this.#connection = new UpstreamConnection(client, events.onchange);
    this.isShared =
      shared === true || (this.#connection.isModern && !('pid' in client.transport) && !keepsCallerState(client));
    this.#stopObserving = client.onNotification(this.#connection.onnotification);
    const lists = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
    this.#listening = client.listen(lists).catch((error) => void events.onerror(error));
  }

  async list(kind: ItemKind, _meta: RequestMeta, ctx: ServerContext): Promise<Result> {
    const caller = endCallerOf(ctx);
    this.#refuseOthers(caller);
    return this.#connection.list(kind, _meta, ctx, caller);
  }

  async send(relay: Relay): Promise<Result> {
    this.#claim(relay.caller);
    return this.#connection.send(relay, false);
  }

  async watch(uri: string, caller: Caller): Promise<() => void> {
    this.#claim(caller);
    return this.#subscriptions.add(uri, () => this.client);
  }

  async close(): Promise<void> {
    this.#stopObserving();
    await (await this.#listening)?.close();
  }

  #claim(caller: Caller): void {
    this.#refuseOthers(caller);
    if (!this.isShared) this.#connection.callerId = caller.id;
  }

  #refuseOthers({ id }: Caller): void {
    if ((this.#connection.callerId ?? id) === id) return;
    throw new ToolError(
      "The mounted client may hold another caller's state. Mount its command or URL instead, or set shared: true.",
    );
  }
}
