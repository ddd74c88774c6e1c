import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { toError } from '../../protocol/errors.js';
import { detached } from '../../util/detached.js';
import { BackendError, type BackendMember, type Bus } from '../backend.js';
import { Topics } from '../topics.js';

/** A Redis that is silent for this long counts as down. */
const TIMEOUT_MS = 3000;
const PING_EVERY_MS = 2000;
const REPORT_EVERY_MS = 30_000;

/** Commands fail at once during an outage, and are never sent twice. */
const FAIL_FAST: RedisOptions = {
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  autoResubscribe: false,
  maxRetriesPerRequest: 0,
  connectTimeout: TIMEOUT_MS,
  socketTimeout: TIMEOUT_MS,
  reconnectOnError: isWrongNode,
};

/** BullMQ requires connections that retry through an outage. */
const RETRY_FOREVER: RedisOptions = {
  enableOfflineQueue: true,
  maxRetriesPerRequest: null,
  commandTimeout: undefined,
  connectTimeout: TIMEOUT_MS,
  socketTimeout: undefined,
  // Returning 2 tells ioredis to reconnect and also resend the failed command.
  reconnectOnError: (error) => isWrongNode(error) && 2,
};

/** Whether a node says that it cannot serve as our master, so that a new connection must find the one that can. */
function isWrongNode(error: Error): boolean {
  return /\b(?:READONLY|UNBLOCKED|MOVED|MASTERDOWN|CLUSTERDOWN|LOADING)\b/.test(error.message);
}

/** Closes the socket at once, even if the node is silent. The client then connects again. */
function reconnect(redis: Redis): void {
  if (redis.status === 'ready' || redis.status === 'connect') redis.stream.destroy();
}

interface Clients {
  commands: Redis;
  subscriber: Redis;
  /** Probes both connections, to detect a network that fails silently and a master that was demoted. */
  pings: ReturnType<typeof setInterval>;
  /** Resolves once it is up, or known to be down. */
  settled: Promise<unknown>;
}

/** Two Redis connections, for commands and for pub/sub. They stay open while any server instance has joined. */
export class RedisConnection implements Bus {
  readonly prefix: string;
  /** Runs whenever Redis has been reached, before members are told. */
  onup: (() => Promise<unknown>) | undefined;
  readonly #source: Redis | Cluster;
  /** The client whose settings every connection copies. */
  #template: Promise<Redis> | undefined;
  readonly #workerClients = new Set<Redis>();
  /** The prefix of every channel. It includes the database number, since all databases share their channels. */
  readonly #channelPrefix: string;
  readonly #members = new Set<BackendMember>();
  readonly #topics = new Topics();
  #clients: Clients | undefined;
  #wasDown = false;
  #reportedAt = 0;

  constructor(source: Redis | Cluster, prefix: string) {
    const { keyPrefix = '', db = 0 } = source.options as RedisOptions;
    this.#source = source;
    // The braces are a hash tag, which puts all keys in one Cluster slot. The tag must not be empty.
    this.prefix = source.isCluster ? `${keyPrefix}{${prefix || ':'}}:` : `${keyPrefix}${prefix}:`;
    this.#channelPrefix = `${this.prefix}${db}:`;
  }

  async join(member: BackendMember): Promise<{ leave(): Promise<void> }> {
    this.#members.add(member);
    const template = await this.#loadTemplate();
    this.#clients ??= detached(() => this.#open(template));
    await this.#clients.settled;
    return { leave: () => this.#leave(member) };
  }

  /** A connection for a BullMQ worker. The caller disconnects it. */
  async connectWorker(): Promise<Redis> {
    return this.#connectWorker(await this.#loadTemplate(), RETRY_FOREVER);
  }

  /** Runs commands. A failure is reported to `onerror`, and the caller gets a `BackendError` without its details. */
  async run<T>(work: (redis: Redis) => Promise<T>): Promise<T> {
    const redis = this.#clients?.commands;
    try {
      if (redis?.status === 'ready') return await work(redis);
    } catch (error) {
      if (error instanceof BackendError) throw error;
      this.report(error);
    }
    throw new BackendError('down', 'This needs Redis, which the server cannot use right now');
  }

  runScript(script: string, keys: string[], ...args: (string | number)[]): Promise<unknown> {
    return this.run((redis) => redis.eval(script, keys.length, ...keys, ...args));
  }

  /** Reports a failure to the members, at most once every 30 seconds, since an outage causes many. */
  report(cause: unknown): void {
    if (Date.now() - this.#reportedAt < REPORT_EVERY_MS) return;
    this.#reportedAt = Date.now();
    const error = new Error(`Redis failed: ${toError(cause).message || toError(cause).name}`, { cause });
    for (const member of this.#members) member.onerror(error);
  }

  async publish(topic: string, message: string): Promise<boolean> {
    return (await this.run((redis) => redis.publish(this.#channelPrefix + topic, message))) > 0;
  }

  async subscribe(topic: string, listener: (message: string) => void): Promise<() => void> {
    const channel = this.#channelPrefix + topic;
    const remove = this.#topics.add(channel, listener);
    // If this fails, the connection is down, and subscribes to everything when it is back.
    await this.#clients?.subscriber.subscribe(channel).catch(ignore);
    return () => void (remove() && this.#clients?.subscriber.unsubscribe(channel).catch(ignore));
  }

  #loadTemplate(): Promise<Redis> {
    const source = this.#source;
    this.#template ??= source.isCluster
      ? import('./cluster.js').then(({ clientOfSlot }) => clientOfSlot(source as Cluster, this.prefix))
      : Promise.resolve(source as Redis);
    return this.#template;
  }

  /** Another connection to the master, which keeps trying to reach it. */
  #connect(template: Redis, options: RedisOptions): Redis {
    const retryStrategy = (attempts: number): number => Math.min(attempts * 100, 1000);
    const redis = template.duplicate({
      keyPrefix: '',
      lazyConnect: false,
      retryStrategy,
      // The ready check needs INFO, which an access list may deny. A node that is not ready refuses commands instead.
      enableReadyCheck: false,
      sentinelRetryStrategy: retryStrategy,
      sentinelCommandTimeout: TIMEOUT_MS,
      ...options,
    });
    return redis.on('error', (error) => this.report(error));
  }

  #connectWorker(template: Redis, options: RedisOptions): Redis {
    const redis = this.#connect(template, options);
    redis.on('connect', () => {
      this.#workerClients.add(redis);
      // Time out the handshake, since a frozen node accepts the connection and never answers.
      redis.stream.setTimeout(TIMEOUT_MS, () => reconnect(redis));
    });
    redis.on('ready', () => redis.stream.setTimeout(0)).on('close', () => this.#workerClients.delete(redis));
    // BullMQ makes a second connection, for blocking commands, which must follow a failover too.
    return Object.assign(redis, {
      duplicate: (more: RedisOptions) => this.#connectWorker(template, { ...options, ...more }),
    });
  }

  #open(template: Redis): Clients {
    const commands = this.#connect(template, { ...FAIL_FAST, failoverDetector: true });
    const subscriber = this.#connect(template, FAIL_FAST);
    // Only this connection learns of a failover promptly. The others follow it, or they would stay on the old master.
    commands.on('close', () => reconnect(subscriber));
    commands.once('close', () => commands.on('ready', () => this.#workerClients.forEach(reconnect)));
    subscriber.on('message', (channel, message) => this.#topics.deliver(channel, message));
    // Deleting a key that does not exist changes nothing, but only the master of our keys accepts it.
    const probe = (): unknown => Promise.all([subscriber.ping(), commands.del(`${this.prefix}v1:probe`)]).catch(ignore);
    const pings = setInterval(probe, PING_EVERY_MS).unref();
    this.#wasDown = false;
    const settled = new Promise<void>((resolve) => {
      const onready = (): void => {
        if (commands.status === 'ready' && subscriber.status === 'ready')
          void this.#restore(commands, subscriber).then(resolve);
      };
      const ondown = (): void => {
        resolve();
        if (this.#clients?.commands !== commands) return;
        this.#wasDown = true;
        // Report the outage here, since ioredis emits no error if its first reconnect succeeds.
        this.report('there is no connection');
      };
      for (const redis of [commands, subscriber]) redis.on('ready', onready).on('close', ondown);
      // A client that is still looking for its master is neither ready nor closed.
      setTimeout(() => commands.status === 'ready' || ondown(), TIMEOUT_MS).unref();
    });
    return { commands, subscriber, pings, settled };
  }

  async #restore(commands: Redis, subscriber: Redis): Promise<void> {
    const channels = [...this.#topics.listeners.keys()];
    await Promise.all([channels.length > 0 && subscriber.subscribe(...channels), this.onup?.()]).catch(ignore);
    // Do not announce a recovery if this node rejected those commands and is being disconnected.
    if (!this.#wasDown || !commands.stream.writable) return;
    [this.#wasDown, this.#reportedAt] = [false, 0];
    for (const member of this.#members) member.onrecover();
  }

  async #leave(member: BackendMember): Promise<void> {
    const clients = this.#clients;
    if (!this.#members.delete(member) || this.#members.size > 0 || !clients) return;
    this.#clients = undefined;
    clearInterval(clients.pings);
    // Redis replies in order, so this waits for every command in flight.
    await clients.commands.ping().catch(ignore);
    clients.commands.disconnect();
    clients.subscriber.disconnect();
  }
}

export function ignore(): void {}
