// The `Provider` interface, through which the router gets tools, prompts and resources, and the types of its items.
import type * as Spec from '../../protocol/types.js';
import type { MaybePromise } from '../../util/maybe-promise.js';
import type { ServerContext, ToolInfo } from '../context.js';
import type { ServerEvent } from '../runtime/events.js';
import type { AccessOptions } from './access.js';

/** Answers one request. */
export type RequestHandler = (request: Spec.JSONRPCRequest, ctx: ServerContext) => MaybePromise<Spec.Result>;

/**
 * A tool, prompt, resource or resource template. Treat it as immutable: the server caches its JSON, so return a new
 * object for an item that has changed. `providedTool`, `providedPrompt` and `providedResource` make one from a schema
 * and a callback.
 */
export interface ProvidedItem<Definition = object> extends AccessOptions {
  /** The name of a tool or prompt, the URI of a resource, or the URI template of a template. */
  readonly key: string;
  /** The item as a list shows it. If this throws, the item is reported and left out. An unlisted item has none. */
  readonly definition?: () => MaybePromise<Definition>;
  /** Answers `tools/call`, `prompts/get` or `resources/read`, after the guards have passed. */
  readonly handle: RequestHandler;
  /** Answers `completion/complete`. */
  readonly complete?: RequestHandler;
  /** Among the items that several providers find for one key, the highest wins. 0 by default. */
  readonly priority?: number;
  /** Marks an unlisted item that a fallback may be able to serve. An item that is not a guess wins over it. */
  readonly isGuess?: boolean;
  /** Returns the request with its arguments as the handler will get them. Middleware and guards see this form. */
  readonly repair?: (request: Spec.JSONRPCRequest, ctx: ServerContext) => MaybePromise<Spec.JSONRPCRequest>;
  /**
   * Set if `handle` passes the request on: to an `'other'` server, which issues and verifies its own `requestState`,
   * or to another item of the `'same'` server.
   */
  readonly forwards?: 'other' | 'same';
}

export type ProvidedTool = ProvidedItem<Spec.Tool>;

export interface TaskSettings {
  /** Refuses a client without tasks. */
  required?: boolean;
  /** It may run again if its worker is lost. By default, what `annotations.idempotentHint` says. */
  idempotent?: boolean;
  /** How long the task may run and is kept, from its creation. A day by default. */
  ttlMs?: number;
  /** By default it grows with the task's age, from 100 ms to five seconds. */
  pollIntervalMs?: number;
}

/** A tool whose handler runs in this server. */
export interface LocalTool extends ProvidedTool {
  /** Its JSON Schema, which is cheaper to make than its whole definition. */
  readonly inputJson?: () => MaybePromise<object | undefined>;
  readonly task?: LocalTask;
  readonly timeoutMs?: number;
  /** A ready-made `ctx.tool` without scopes. It is valid only while the item still has this `definition`. */
  readonly described?: { info: ToolInfo; definition: ProvidedTool['definition'] };
}

export interface LocalTask extends TaskSettings {
  readonly before?: (first: never, ctx: ServerContext) => unknown;
  /** Whether a call's arguments would pass as they are. */
  accepts(request: Spec.JSONRPCRequest, ctx?: ServerContext): MaybePromise<boolean>;
}

export type ProvidedPrompt = ProvidedItem<Spec.Prompt>;

export interface ProvidedResource extends ProvidedItem<Spec.Resource> {
  /** Runs when a caller subscribes. It throws to refuse, and may return a function to run when the subscription ends. */
  readonly watch?: (ctx: ServerContext) => MaybePromise<(() => void) | undefined>;
}

export interface ProvidedTemplate extends Omit<ProvidedItem<Spec.ResourceTemplateType>, 'handle'> {
  /** The resource at a URI, if the template matches it. */
  readonly resourceAt?: (uri: string) => ProvidedResource | undefined;
  /** Its resources that `resources/list` shows. */
  readonly listResources?: (ctx: ServerContext) => Promise<ProvidedResource[]>;
}

/** A provider's items of one kind. */
export interface ItemSource<Item> {
  /** Every item for this caller. The server applies guards and paging, and reuses its work on an unchanged array. */
  list(ctx: ServerContext): MaybePromise<readonly Item[]>;
  /** Finds one item. By default it is looked up in `list`, and a resource also in the provider's templates. */
  resolve?(key: string, ctx: ServerContext): MaybePromise<Item | undefined>;
  /** Asked when no provider resolves a key. A proxy uses it to pass on what its server may serve without listing it. */
  fallback?(key: string, ctx: ServerContext): MaybePromise<Item | undefined>;
  /**
   * The items that are known without a caller. The server reads them before middleware runs: to repair arguments, to
   * queue a task, and to ask for scopes at a login. Given a `ctx`, it may return the list that was last fetched for
   * that caller. Return a new array when they have changed.
   */
  known?(ctx?: ServerContext): readonly Item[] | undefined;
  /** Every caller gets the same list, so the server's `cacheHints` may call it public. */
  readonly isPublic?: boolean;
}

export interface ProvidedItems {
  tools: ProvidedTool;
  prompts: ProvidedPrompt;
  resources: ProvidedResource;
  resourceTemplates: ProvidedTemplate;
}

export type ItemKind = keyof ProvidedItems;

/** What a provider adds to the server's answer to a handshake. */
export type Introduction = Pick<Spec.InitializeResult, 'instructions'> & Pick<Spec.ServerCapabilities, 'extensions'>;

/** The tool call that an alias resolves to. Middleware, guards and tasks see only this call. */
export interface ToolAlias {
  name: string;
  /** By default, those of the call as it came. */
  arguments?: Record<string, unknown>;
  /** Runs after the tool's guards, with its definition if it is listed, and throws to refuse the call. */
  check?: (tool: Spec.Tool | undefined, ctx: ServerContext) => MaybePromise<void>;
}

export type ItemSources = { readonly [Kind in ItemKind]?: ItemSource<ProvidedItems[Kind]> };

/**
 * A source of tools, prompts and resources. `visible` and `scopes` guard all of its items.
 *
 * @example
 * const reports: Provider = {
 *   tools: {
 *     list: async () => (await db.reports()).map(({ name, sql }) => providedTool(name, {}, () => db.run(sql))),
 *   },
 * };
 * const server = new McpServer({ name: 'reports', version: '1.0.0' }, { providers: [reports] });
 */
export interface Provider extends ItemSources, Pick<AccessOptions, 'visible' | 'scopes'> {
  /** Its name in error messages. */
  readonly name?: string;
  /** Calls the listener when a list or a resource changes, until the returned function is called. */
  onChange?(listener: (event: ServerEvent) => void): () => void;
  /** Runs for each handshake of a caller that may see the provider. */
  introduce?(request: Spec.JSONRPCRequest, ctx: ServerContext): MaybePromise<Introduction>;
  /** Runs before middleware for each `tools/call`. It may return another call that this one stands for. */
  resolveAlias?(call: Spec.CallToolRequestParams, ctx: ServerContext): MaybePromise<ToolAlias | undefined>;
  /** A handler for a method that the server has none for. */
  handlerFor?(method: string): RequestHandler | undefined;
  /** Gets each notification that a client sends. */
  onNotification?(notification: Spec.Notification, ctx: ServerContext): void;
  /**
   * Gets the JSON that a client has sent, with its text, before it is checked or served. The text is empty if the
   * application has parsed the body itself. It must not throw.
   */
  onFrame?(frame: unknown, text: string): void;
  /** The server has no caller left. Release processes and connections, which a later request may start again. */
  release?(): unknown;
  /** The server is being closed. */
  close?(): unknown;
}

/** An item, and the provider that has it. */
export interface Found<Kind extends ItemKind = ItemKind> {
  readonly provider: Provider;
  readonly item: ProvidedItems[Kind];
}

/** For each kind: its list method, its capability, the field of a definition that is its key, and its name in errors. */
export const ITEM_KINDS = {
  tools: { method: 'tools/list', capability: 'tools', field: 'name', noun: 'Tool' },
  prompts: { method: 'prompts/list', capability: 'prompts', field: 'name', noun: 'Prompt' },
  resources: { method: 'resources/list', capability: 'resources', field: 'uri', noun: 'Resource' },
  resourceTemplates: {
    method: 'resources/templates/list',
    capability: 'resources',
    field: 'uriTemplate',
    noun: 'Resource template',
  },
} as const;

export const KIND_NAMES: readonly ItemKind[] = ['tools', 'resources', 'resourceTemplates', 'prompts'];

export const NO_ITEMS: readonly never[] = [];
