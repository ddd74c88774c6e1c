import type { Backend } from '../../backend/backend.js';
import type { CloseOptions } from '../drain.js';
import { InMemoryServerEventBus, listChanged, type ServerEventBus } from '../events.js';
import type { ServingOptions } from '../hub.js';
import { hubFor, type ServerSource, serverOf } from '../source.js';
import { Endpoint, type EndpointOptions } from './endpoint.js';
import { type FetchHandler, toFetchHandler } from './web.js';

export interface CreateMcpHandlerOptions extends ServingOptions, EndpointOptions {
  /** What several instances share. */
  backend?: Backend;
  /** Carries change events in place of the backend's bus. */
  bus?: ServerEventBus;
}

export interface ServerNotifier {
  toolsChanged(): void;
  promptsChanged(): void;
  resourcesChanged(): void;
  resourceUpdated(uri: string): void;
}

export interface McpHttpHandler {
  fetch: FetchHandler;
  /** Turns new calls away, lets running ones finish, for five seconds by default, and answers the rest with an error. */
  close(options?: CloseOptions): Promise<void>;
  notify: ServerNotifier;
  bus: ServerEventBus;
}

/** Serves Streamable HTTP, of every revision, as a web-standard `fetch` function. */
export function createMcpHandler(source: ServerSource, options: CreateMcpHandlerOptions = {}): McpHttpHandler {
  const hub = hubFor(source, { ...options, rejectsLegacy: options.legacy === 'reject' });
  const endpoint = new Endpoint(source, hub, options);
  const bus = options.bus ?? new InMemoryServerEventBus(options.onerror);
  const unsubscribe = bus.subscribe(hub.deliver);
  hub.publish = (event) => bus.publish(event);
  const peers = typeof source === 'function' ? undefined : serverOf(source).peers;
  peers?.share();
  peers?.hubs.add(hub);

  return {
    fetch: toFetchHandler(endpoint.handle),
    async close(closing) {
      await endpoint.close(closing);
      peers?.hubs.delete(hub);
      unsubscribe();
    },
    notify: {
      toolsChanged: () => hub.publish(listChanged('tools')),
      promptsChanged: () => hub.publish(listChanged('prompts')),
      resourcesChanged: () => hub.publish(listChanged('resources')),
      resourceUpdated: (uri) => hub.publish({ kind: 'resource_updated', uri }),
    },
    bus,
  };
}
