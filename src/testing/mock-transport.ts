import { stringifyMessage } from '../protocol/messages/serialize.js';
import { connectionClosed } from '../protocol/sdk-errors.js';
import { type MessageExtraInfo, TextTransport } from '../protocol/transport/transport.js';
import type { JSONRPCMessage } from '../protocol/types.js';

/**
 * A transport whose other end is the test. It records what a client or a server sends.
 * @example
 * const transport = new MockTransport();
 * await server.connect(transport);
 * transport.deliver({ jsonrpc: '2.0', id: 1, method: 'ping' });
 * const response = await transport.next();
 */
export class MockTransport extends TextTransport {
  /** Every message so far, as the other end would parse it. */
  readonly sent: JSONRPCMessage[] = [];
  started = false;
  closed = false;
  /** Sees each message as it is sent. */
  onsend?: (message: JSONRPCMessage) => void;

  #read = 0;
  readonly #readers: { resolve(message: JSONRPCMessage): void; reject(error: Error): void }[] = [];

  async start(): Promise<void> {
    this.started = true;
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (this.closed) throw connectionClosed();
    const copy: JSONRPCMessage = JSON.parse(stringifyMessage(message));
    this.sent.push(copy);
    this.#readers.shift()?.resolve(copy);
    this.onsend?.(copy);
  }

  /** Delivers a message from the peer. A string is passed on unchanged, so it may be malformed. */
  deliver(message: object | string, extra?: MessageExtraInfo): void {
    this.receive(typeof message === 'string' ? message : JSON.stringify(message), extra);
  }

  /** Resolves with the next sent message that has not been read yet. Rejects if the transport closes first. */
  next(): Promise<JSONRPCMessage> {
    const message = this.sent[this.#read++];
    if (message) return Promise.resolve(message);
    if (this.closed) return Promise.reject(connectionClosed());
    return new Promise((resolve, reject) => this.#readers.push({ resolve, reject }));
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    for (const { reject } of this.#readers.splice(0)) reject(connectionClosed());
    this.onclose?.();
  }
}
