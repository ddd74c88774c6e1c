import { errorResponse, toError } from '../protocol/errors.js';
import { andThen, type MaybePromise, recover } from '../protocol/maybe-promise.js';
import { reportTo } from '../protocol/protocol.js';
import type { ProtocolEra } from '../protocol/revisions.js';
import { connectionClosed } from '../protocol/sdk-errors.js';
import { TextTransport } from '../protocol/text-transport.js';
import { listenTo, type MessageExtraInfo, type Transport, type TransportSendOptions } from '../protocol/transport.js';
import type { JSONRPCMessage, JSONRPCRequest } from '../protocol/types.js';
import { eraOf } from './caller.js';
import type { Channel, Respond } from './channel.js';
import { ServerConnection } from './connection.js';
import { dispatch, dispatchMessage, settle } from './dispatch.js';
import { type CloseOptions, drain } from './drain.js';
import { tellCaller } from './failure.js';
import type { Hub } from './hub.js';
import type { Server } from './server.js';

/** What our own HTTP transports add to a message, so that its replies find the stream that it came on. */
export interface LinkedExtra extends MessageExtraInfo {
  /** Overrides parts of the channel. */
  channel?: Partial<Channel>;
  /** Comes back in the options of every `send` that belongs to this message. */
  route?: unknown;
  /** Takes the outcome of a message for which no reply is due. */
  onsilent?: (cause?: Error) => void;
  /** Gets the means to cancel the request. */
  onstart?: (call: { cancel(reason: Error): void }) => void;
}

export interface LinkedSendOptions extends TransportSendOptions {
  route?: unknown;
  /** The error behind a response. */
  cause?: Error;
}

/** A connection over a `Transport`. */
export class Link extends ServerConnection {
  /** Short, since a host that closes a transport kills the process soon after. */
  static readonly drainMs: number = 1000;

  readonly transport: Transport;
  readonly #serverFor: (era: ProtocolEra) => MaybePromise<Server>;
  readonly #channel: Channel;
  readonly #respond: Respond = (reply) => reply && this.transport.send(reply as JSONRPCMessage);

  /** `legacyOnly` is asked for each message, since a hook may be set after connecting. */
  constructor(
    hub: Hub,
    transport: Transport,
    serverFor: (era: ProtocolEra) => MaybePromise<Server>,
    legacyOnly: () => boolean,
  ) {
    super(hub, (message, relatedRequestId) => transport.send(message, { relatedRequestId }));
    this.transport = transport;
    this.#serverFor = serverFor;
    this.#channel = {
      hub,
      connection: this,
      send: this.outlet,
      remote: transport.remote,
      get legacyOnly(): boolean {
        return legacyOnly();
      },
    };
  }

  override get sessionId(): string | undefined {
    return this.transport.sessionId;
  }

  async start(onerror: (error: Error) => void): Promise<void> {
    const { transport } = this;
    // These have checked the envelope already.
    const take = transport instanceof TextTransport ? dispatchMessage : dispatch;
    listenTo(transport, {
      onmessage: (message, extra) => this.#receive(take, message, extra),
      onerror,
      onclose: () => this.close(),
    });
    transport.onirregular = (frame, extra) => this.#receive(dispatch, frame as JSONRPCMessage, extra);
    transport.onend = () => void this.shutDown().catch(onerror);
    transport.setLimits?.(this.hub.limits);
    try {
      await transport.start();
    } catch (error) {
      this.close();
      throw error;
    }
  }

  async shutDown({ drainMs = Link.drainMs }: CloseOptions = {}): Promise<void> {
    await drain(() => this.running, drainMs);
    try {
      if (!this.closed) await this.transport.close();
    } finally {
      this.close();
    }
  }

  override close(reason: Error = connectionClosed()): void {
    // A remote caller may answer over another connection. A local one is gone for good.
    if (!this.transport.remote) this.hub.parked.abandon(reason, this);
    super.close(reason);
  }

  #receive(take: typeof dispatchMessage, frame: JSONRPCMessage, extra: LinkedExtra | undefined): void {
    if (this.closed) return;
    const [channel, respond] = extra ? this.#wayBack(extra) : [this.#channel, this.#respond];
    const era = typeof frame === 'object' && frame && 'method' in frame ? eraOf(frame, channel) : this.era;
    recover(
      () =>
        andThen(this.#serverFor(era ?? 'legacy'), (server) => {
          const exchange = take(server, frame, channel, respond);
          if (exchange) extra?.onstart?.(exchange);
        }),
      (error) => refuseUnserved(frame, channel, respond, toError(error)),
    );
  }

  #wayBack(extra: LinkedExtra): [Channel, Respond] {
    const { route, authInfo } = extra;
    const send = (message: JSONRPCMessage, options: LinkedSendOptions): Promise<void> =>
      this.transport.send(message, route ? { ...options, route } : options);
    const channel: Channel = {
      ...this.#channel,
      authInfo,
      send: (message, relatedRequestId) => send(message, { relatedRequestId }),
      ...(extra.channel ?? viaForeignHttp(extra)),
    };
    const respond: Respond = (reply, cause) =>
      reply ? send(reply as JSONRPCMessage, route ? { cause } : {}) : extra.onsilent?.(cause);
    return [channel, respond];
  }
}

function viaForeignHttp({ request, closeSSEStream, closeStandaloneSSEStream }: MessageExtraInfo): Partial<Channel> {
  if (!request) return {};
  const http = { webRequest: () => request, closeSSE: closeSSEStream, closeStandaloneSSE: closeStandaloneSSEStream };
  return { remote: true, http };
}

/** Answers a message for which no server could be made. */
export function refuseUnserved(frame: unknown, channel: Channel, respond: Respond, error: Error): void {
  const { id, method } = Object(frame) as Partial<JSONRPCRequest>;
  if (id !== undefined && method) settle(channel, respond, errorResponse(id, tellCaller({ channel }, error)), error);
  else {
    reportTo(channel.hub.options.onerror, error);
    settle(channel, respond);
  }
}
