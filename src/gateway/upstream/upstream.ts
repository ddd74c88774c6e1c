import type { Client } from '../../client/index.js';
import { ToolError } from '../../protocol/errors.js';
import type { OutgoingRequest } from '../../protocol/rpc/connection.js';
import type {
  Caller,
  ItemKind,
  RequestMeta,
  Result,
  ServerContext,
  ServerEvent,
  startTask,
} from '../../server/index.js';
import type { CommandEntry, UpstreamEntry } from '../types.js';

/** The method of `Client` that lists each kind of item. */
export const LISTERS = {
  tools: 'listTools',
  prompts: 'listPrompts',
  resources: 'listResources',
  resourceTemplates: 'listResourceTemplates',
} as const;

/** The facts about a caller that decide how a connection to an upstream is opened. */
export type CallerProfile = Pick<Caller, 'capabilities' | 'masked' | 'isSession'>;

export type TaskOptions = NonNullable<Parameters<typeof startTask>[1]>;

/** What a connection needs of the context of a request that is on another instance. */
export interface ForwardedContext extends Pick<ServerContext, 'progress' | 'taskId'> {
  client: Pick<ServerContext['client'], 'era' | 'capabilities'>;
  mcpReq: Pick<ServerContext['mcpReq'], 'method' | 'signal' | '_meta' | 'notify'>;
  startTask(options: TaskOptions): Promise<void>;
}

export type CallContext = ServerContext | ForwardedContext;

/** A request on its way to an upstream. */
export interface Relay<Context extends CallContext = CallContext> {
  request: OutgoingRequest;
  ctx: Context;
  caller: Caller;
  headers?: Record<string, string>;
}

/** How many callers are remembered, so that they can be told of their lost state when they come back. */
export const MAX_UNTOLD_CALLERS = 10_000;

export function isCommand(entry: UpstreamEntry): entry is CommandEntry {
  return Boolean((entry as CommandEntry).command);
}

/** The connection errors already passed to `onerror`, so that the requests which they fail do not report them again. */
export const reported = new WeakSet<object>();

/** The error that tells a caller of its lost state. With `wasSent`, its request may have run. */
export function stateLost(what: string, wasSent: boolean, cause?: Error): ToolError {
  const next = wasSent ? 'The next request starts afresh.' : 'This request has not run, and the next starts afresh.';
  return new ToolError(`${what}. Any state that it kept for you is lost. ${next}`, { cause });
}

export interface UpstreamEvents {
  /** Called when the upstream has started or restarted. With a `callerId`, only that caller's connection is meant. */
  onstart(callerId?: string): void;
  onchange(event: ServerEvent): void;
  /** A list has changed on a connection of another instance, which has announced that to the clients. */
  onstale(event: ServerEvent): void;
  onerror(error: unknown): void;
}

/** A server in another process, addressed with its own names and URIs. */
export interface Upstream {
  /** Whether all callers share the upstream's state. If not, nothing from one caller's connection may reach another. */
  readonly isShared: boolean;
  /** The client that connected last, which knows what the server said of itself. Undefined until it has started. */
  readonly client: Client | undefined;
  /** Why a connection has failed or was lost, until one opens again. */
  readonly failure?: Error;
  /** Whether it is running a request for another instance, or for another gateway of a factory. */
  readonly isBusy?: boolean;
  /** `ctx` is that of the handshake that needs it, if there is one. */
  start?(profile: CallerProfile, ctx?: ServerContext): Promise<unknown>;
  /** Every page of a list. */
  list(kind: ItemKind, _meta: RequestMeta, ctx: ServerContext): Promise<Result>;
  send(relay: Relay<ServerContext>): Promise<Result>;
  /** Resolves with a function that ends the subscription. */
  watch(uri: string, caller: Caller, ctx: ServerContext): Promise<() => void>;
  /** The callers that it keeps state for, and those that have yet to be told of its loss. */
  callersWithState?(): string[];
  rootsChanged?(ctx: ServerContext): void;
  /** Announces a change of a connection that has outlived the gateway that a factory made it in. */
  publish?(event: ServerEvent): void;
  /** Leaves new requests to its replacement. */
  handOver?(tellCallers: boolean): void;
  /** Ends its processes and connections, unless a factory's later gateways use them. A later request starts them again. */
  stop?(): Promise<unknown>;
  close(): Promise<unknown>;
}
