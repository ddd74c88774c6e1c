import { urlRequiredIn } from '../../protocol/conventions/meta-keys.js';
import { ProtocolErrorCode } from '../../protocol/errors.js';
import { digitsOf } from '../../protocol/messages/json.js';
import { versionsOf } from '../../protocol/revisions.js';
import { type OutgoingRequest, withDeadline } from '../../protocol/rpc/connection.js';
import type { Result } from '../../protocol/types.js';
import { ResponseCache } from '../cache/cache.js';
import type { Call, CallSession } from '../calls/call.js';
import { callWithLegacyTask, mayNeedLegacyTask } from '../calls/legacy-tasks.js';
import { Lists } from '../calls/lists.js';
import { followResult } from '../calls/results.js';
import { TaskRequests } from '../calls/task-requests.js';
import { type ToolCaller, toolCaller } from '../calls/tools.js';
import { Cancellations } from '../connection/cancellations.js';
import type { ClientConfig } from '../connection/config.js';
import { ClientConnection, type ServerProfile, withoutTimeout } from '../connection/connection.js';
import { receiveMessages } from '../connection/receiver.js';
import type { ClientRequestOptions, ConnectOptions } from '../options.js';
import { ChangeWatcher } from '../subscriptions/changes.js';
import { ERA_SPECIFIC_METHODS, Subscriptions } from '../subscriptions/subscriptions.js';
import { type ClientTransport, codeOf } from '../transports/transport.js';
import { negotiate, resume } from './negotiate.js';

/**
 * Everything that a client keeps about one server, from `connect` to `close`. It negotiates the revision, and does so
 * again when the server forgets its own session or is replaced by one that speaks other revisions.
 */
export class Session implements CallSession {
  readonly connection: ClientConnection;
  readonly cancellations: Cancellations;
  readonly tasks: TaskRequests;
  readonly cache: ResponseCache;
  readonly lists: Lists;
  readonly callTool: ToolCaller;
  readonly subscriptions: Subscriptions;
  readonly #changes: ChangeWatcher;
  #closing: Promise<void> | undefined;

  constructor(config: ClientConfig, transport: ClientTransport) {
    const connection = new ClientConnection(config, transport, {
      onexpired: (stale) => this.#renew(stale),
      onclose: () => this.#onclose(),
    });
    this.connection = connection;
    this.cancellations = new Cancellations(connection);
    this.tasks = new TaskRequests(connection, (request, options) => this.request(request, options));
    this.cache = new ResponseCache(connection);
    this.lists = new Lists(connection, this.cache);
    this.callTool = toolCaller(connection, this.lists);
    this.#changes = new ChangeWatcher(connection, this.cache, this.lists);
    const ongap = (): void => this.#changes.invalidateAll();
    this.subscriptions = new Subscriptions(connection, {
      ongap,
      deliver: (notification) => {
        this.#changes.handle(notification);
        void config.app._handlers.notify(notification, undefined);
      },
    });
    receiveMessages(connection, (notification) => this.#changes.handle(notification));
    transport.ongap = () => {
      ongap();
      this.subscriptions.announceGap();
    };
    transport.onsessionexpired = () => {
      this.#renew(connection.server).catch((error) => connection.closed || connection.report(error));
    };
  }

  /** Connects after `setUp`. `previous` describes the last session's server, for a transport that resumes it. */
  open(options: ConnectOptions, setUp: Promise<void> | undefined, previous: ServerProfile | undefined): Promise<void> {
    return this.connection.guard(withoutTimeout(options), async () => {
      await this.#holdRequests(this.#start(options, setUp, previous));
      this.subscriptions.strategy.watchLists(options);
      await this.connection.subscribing;
    });
  }

  async close(reason: Error): Promise<void> {
    const { transport } = this.connection;
    const cancelled = this.cancellations.cancelAll(reason);
    this.connection.close(reason);
    this.#closing ??= cancelled ? cancelled.then(() => transport.close()) : transport.close();
    await this.#closing;
  }

  request(request: OutgoingRequest, given: ClientRequestOptions): Promise<Result> {
    const digits = digitsOf(request.params);
    const options = withDeadline(digits ? { ...given, digits } : given);
    if (ERA_SPECIFIC_METHODS.includes(request.method)) return this.subscriptions.request(request, options);
    const { connection } = this;
    const { server, isModern } = connection;
    const call: Call = { session: this, request, options, rounds: 0 };
    const sent = mayNeedLegacyTask(connection, request)
      ? callWithLegacyTask(call, this.lists)
      : connection.call(request, options);
    return sent.then(
      (result) => {
        this.subscriptions.reopenIfLost();
        return followResult(call, result);
      },
      async (error) => {
        if (!isOutdated(error) || !isModern) throw urlRequiredIn(Object(error).data) ?? error;
        await connection.guard(options, () => this.#renew(server));
        // If the revision is unchanged, the error came from an upstream server and the request may have run: no retry.
        if (connection.revision === server?.revision) throw error;
        return followResult(call, await connection.call(request, options));
      },
    );
  }

  async #start(options: ConnectOptions, setUp: Promise<void> | undefined, previous?: ServerProfile): Promise<void> {
    const { connection } = this;
    const { transport, config } = connection;
    if (setUp) await setUp;
    transport.setSupportedProtocolVersions?.(versionsOf(config.app._revisions));
    // Read first: a transport may make up an id of its own as it starts.
    const isResumed = transport.hasPerRequestStream && transport.sessionId !== undefined;
    await connection.start(options);
    connection.server = isResumed ? resume(transport, previous) : await negotiate(connection, options);
    if (connection.droppedBy) throw connection.droppedBy;
    connection.established = true;
  }

  /** Negotiates again and restores the subscriptions, once for all requests that found `stale` to be out of date. */
  async #renew(stale: ServerProfile | undefined): Promise<void> {
    const { connection } = this;
    if (connection.negotiating || connection.server !== stale) return connection.negotiating;
    const renewal = async (): Promise<void> => {
      const prior = connection.isModern ? undefined : ({ kind: 'legacy' } as const);
      connection.needsRenewal = true;
      connection.sessions.wasRenewed = true;
      connection.server = await negotiate(connection, { prior }).catch((error) =>
        prior && isOutdated(error) ? negotiate(connection, {}) : Promise.reject(error),
      );
      connection.needsRenewal = false;
      connection.failStrandedCalls();
      await this.subscriptions.restore();
    };
    return this.#holdRequests(renewal());
  }

  #holdRequests(negotiation: Promise<void>): Promise<void> {
    this.connection.negotiating = negotiation.finally(() => {
      this.connection.negotiating = undefined;
    });
    return this.connection.negotiating;
  }

  #onclose(): void {
    this.subscriptions.close();
    this.#changes.close();
    const { connection } = this;
    if (connection.established) connection.runCallback(() => connection.config.app.onclose?.());
  }
}

/** Whether the server has been replaced by one that speaks other revisions. */
function isOutdated(error: unknown): boolean {
  return codeOf(error) === ProtocolErrorCode.UnsupportedProtocolVersion;
}
