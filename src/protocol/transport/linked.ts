import type { AuthInfo } from '../auth-info.js';
import { stringifyMessage } from '../messages/serialize.js';
import { connectionClosed } from '../sdk-errors.js';
import type { JSONRPCMessage } from '../types.js';
import { TextTransport, type Transport } from './transport.js';

/** A server in this process, such as an `McpServer`. */
export interface LocalServer {
  connect(transport: Transport): Promise<void>;
}

/** One of two linked transports that serialize each message to JSON, as a real connection would. */
export class LinkedTransport extends TextTransport {
  #other: LinkedTransport | undefined;
  #authInfo: AuthInfo | undefined;

  /** Every message reaches the server's end with `authInfo`. */
  static createPair(authInfo: AuthInfo | undefined): [client: LinkedTransport, server: LinkedTransport] {
    const client = new LinkedTransport();
    const server = new LinkedTransport();
    client.#other = server;
    server.#other = client;
    server.#authInfo = authInfo;
    return [client, server];
  }

  /** A client's end, which connects the server to the other end when it starts. */
  static to(server: LocalServer): LinkedTransport {
    const [clientEnd, serverEnd] = LinkedTransport.createPair(undefined);
    clientEnd.start = () => server.connect(serverEnd);
    return clientEnd;
  }

  async start(): Promise<void> {}

  async send(message: JSONRPCMessage): Promise<void> {
    const other = this.#other;
    if (!other) throw connectionClosed();
    const text = stringifyMessage(message);
    await Promise.resolve();
    other.receive(text, other.#authInfo && { authInfo: other.#authInfo });
  }

  async close(): Promise<void> {
    const other = this.#other;
    if (!other) return;
    this.#other = undefined;
    // What has been sent still arrives.
    await Promise.resolve();
    await other.close();
    this.onclose?.();
  }
}
