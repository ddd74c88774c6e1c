// Instrumentation such as Sentry's replaces `server.connect`, and watches the transports that pass through it. A server
// behind `createMcpHandler` or `serveStdio` is never connected to one, so a wrapped server is given a tap in its place.

import { isMessage } from '../../protocol/messages/frames.js';
import type { LocalServer } from '../../protocol/transport/linked.js';
import type { MessageExtraInfo, Transport, TransportSendOptions } from '../../protocol/transport/transport.js';
import type { JSONRPCMessage } from '../../protocol/types.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { RequestOrigin, Respond } from '../request/origin.js';

/** Where a message goes once the wrapper has seen it. It travels in the second argument of `onmessage` and `send`. */
interface Onward {
  onward?(message: JSONRPCMessage): MaybePromise<void>;
}

/** A stand-in transport that passes each message through whatever wraps `server.connect`. */
export class MessageTap implements Transport {
  onmessage = (message: JSONRPCMessage, extra?: MessageExtraInfo & Onward): void => void extra?.onward?.(message);
  onclose = (): void => {};
  readonly #connected: Promise<void>;

  /** Copies the `constructor` of `standsFor`, since instrumentation names a transport by its class. */
  constructor(server: LocalServer, standsFor?: Transport) {
    if (standsFor) this.constructor = standsFor.constructor;
    this.#connected = Promise.resolve(server.connect(this));
    // `pass` reports the failure.
    this.#connected.catch(() => {});
  }

  async start(): Promise<void> {}

  async send(message: JSONRPCMessage, options?: TransportSendOptions & Onward): Promise<void> {
    await options?.onward?.(message);
  }

  async close(): Promise<void> {
    this.onclose();
  }

  /** Runs `serve` inside the wrapper's `onmessage`, with an origin and a `respond` that go through its `send`. */
  async pass<T>(
    frame: unknown,
    origin: RequestOrigin,
    respond: Respond,
    serve: (frame: JSONRPCMessage, origin: RequestOrigin, respond: Respond) => T,
  ): Promise<T | undefined> {
    await this.#connected;
    if (!isMessage(frame)) return serve(frame as JSONRPCMessage, origin, respond);
    const { send, authInfo, http } = origin;
    const tapped: RequestOrigin = {
      ...origin,
      send:
        send &&
        ((message, relatedRequestId) =>
          this.send(message, { relatedRequestId, onward: (seen) => send(seen, relatedRequestId) })),
    };
    const respondTapped: Respond = (reply, cause) =>
      reply && !Array.isArray(reply)
        ? this.send(reply, { onward: (seen) => respond(seen as typeof reply, cause) })
        : respond(reply, cause);
    let served: T | undefined;
    const onward = (seen: JSONRPCMessage): void => {
      served = serve(seen, tapped, respondTapped);
    };
    await this.onmessage(frame, { authInfo, request: http?.webRequest(), onward });
    return served;
  }
}

/** The tap of one HTTP request. It closes with the reply, which ends the span of a request that was cancelled. */
export class StreamableHttpTap extends MessageTap {
  override pass: MessageTap['pass'] = (frame, origin, respond, serve) => {
    const respondAndClose: Respond = (reply, cause) => {
      this.onclose();
      return respond(reply, cause);
    };
    return super.pass(frame, origin, respondAndClose, serve);
  };
}
