import type { OutgoingRequest } from '../protocol/connection.js';
import type { ClientCapabilities, Result, ServerCapabilities } from '../protocol/types.js';
import { exchangeOf, type ServerContext } from '../server/context.js';
import type { ServerEvent } from '../server/events.js';

/** The four lists, by the field of the result that holds the items. */
export const KINDS = {
  tools: { method: 'tools/list', lister: 'listTools', capability: 'tools', key: 'name' },
  prompts: { method: 'prompts/list', lister: 'listPrompts', capability: 'prompts', key: 'name' },
  resources: { method: 'resources/list', lister: 'listResources', capability: 'resources', key: 'uri' },
  resourceTemplates: {
    method: 'resources/templates/list',
    lister: 'listResourceTemplates',
    capability: 'resources',
    key: 'uriTemplate',
  },
} as const;
export type Kind = keyof typeof KINDS;

/** What a caller needs of a connection to an upstream. */
export interface Needs {
  capabilities: ClientCapabilities;
  /** The text of unexpected exceptions is kept from the caller. */
  masked: boolean;
}

export function needsOf(ctx: ServerContext): Needs {
  const { server, carrier } = exchangeOf(ctx);
  const { hub, remote } = carrier.channel;
  const exposed = hub.options.exposeErrors ?? server._options.exposeErrors ?? !remote;
  return { capabilities: carrier.caller.capabilities, masked: !exposed };
}

export interface UpstreamEvents {
  /** It is up, for the first time or again. */
  onstart(): void;
  onchange(event: ServerEvent): void;
  onerror(error: unknown): void;
}

/** A server behind the gateway, spoken to in its own names. */
export interface Upstream {
  /** It runs in this process and sees who calls, so what it tells one caller says nothing of the next. */
  readonly isLocal: boolean;
  /** Undefined until it has started. */
  readonly capabilities: ServerCapabilities | undefined;
  readonly instructions: string | undefined;
  start(needs: Needs): Promise<unknown>;
  /** Every page of a list. */
  list(kind: Kind, ctx: ServerContext): Promise<Result>;
  send(request: OutgoingRequest, ctx: ServerContext, headers?: Record<string, string>): Promise<Result>;
  /** Without a caller, it restores what was granted earlier. */
  watch(uri: string, ctx?: ServerContext): Promise<unknown>;
  unwatch(uri: string): void;
  rootsChanged?(ctx: ServerContext): void;
  /** Ends its processes and connections. A later request starts them again. */
  stop?(): Promise<unknown>;
  close(): Promise<unknown>;
}
