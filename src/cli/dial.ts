import type { Client } from '../client/client.js';
import type { UpstreamEntry } from '../gateway/types.js';
import * as childTransport from '../gateway/upstream/child-transport.js';
import { dial, loadChildTransport } from '../gateway/upstream/dial.js';

/** Connects a client to a command or a URL. The CLI always runs on Node, so it supplies the child transport itself. */
export function dialServer(client: Client, entry: UpstreamEntry): Promise<void> {
  loadChildTransport.provide(childTransport);
  return dial(client, entry, false);
}
