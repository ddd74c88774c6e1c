import { type Extension, type ExtensionContext, setUpExtensions } from '../protocol/rpc/extensions.js';
import type { MiddlewareMethod, RequestMiddleware } from '../protocol/rpc/handler-types.js';
import type { SelfDrivenTransport, Transport } from '../protocol/transport/transport.js';
import type * as Spec from '../protocol/types.js';
import { fitOfficialHandler } from './compat/official-handler.js';
import type { ServerContext, ToolInfo } from './context.js';
import type { ContextFor } from './define/locals.js';
import type { DefinedPrompt } from './define/prompt.js';
import type { DefinedResource } from './define/resource.js';
import type { DefinedTool } from './define/tool.js';
import type { CloseOptions, ServerOptions } from './options.js';
import type { Provider } from './providers/provider.js';
import type { OptionalSchema } from './registry/callbacks.js';
import {
  RegisteredPrompt,
  RegisteredResource,
  RegisteredResourceTemplate,
  RegisteredTool,
} from './registry/handles.js';
import { createPrompt, type PromptCallback, type PromptConfig } from './registry/prompt-item.js';
import { Registry, type RegistryOptions } from './registry/registry.js';
import {
  providedResource,
  type ReadResourceCallback,
  type ReadResourceTemplateCallback,
  type ResourceConfig,
  type ResourceTemplate,
} from './registry/resource-item.js';
import type { ToolConfig, ToolHandler } from './registry/tool.js';
import { createTool } from './registry/tool-item.js';
import { withResourcesAsTools } from './registry/tool-resource-bridge.js';
import { LISTS } from './runtime/events.js';
import { type HandleMessageOptions, Server, type ServerConnectionHandle } from './server.js';

export interface McpServerOptions<
  Locals = unknown,
  Tools extends readonly DefinedTool[] = readonly DefinedTool[],
  Prompts extends readonly DefinedPrompt[] = readonly DefinedPrompt[],
  Resources extends readonly DefinedResource[] = readonly DefinedResource[],
> extends ServerOptions<Locals>,
    RegistryOptions {
  /** Made by `defineTool`. A `Client<typeof server>` knows their types. */
  tools?: Tools;
  /** Made by `definePrompt`. */
  prompts?: Prompts;
  /** Made by `defineResource`. */
  resources?: Resources;
  /** Further sources of tools, resources and prompts. Their items are listed after the registered ones. */
  providers?: readonly Provider[];
  extensions?: readonly ServerExtension[];
}

/** Adds methods, middleware and providers to a server, and advertises itself under `capabilities.extensions[id]`. */
export interface ServerExtension extends Extension<ServerExtensionContext> {}

export interface ServerExtensionContext extends ExtensionContext, Pick<Server, 'use' | 'setRequestHandler'> {
  readonly mcp: McpServer;
}

/**
 * A server of tools, resources and prompts. Build it once, and it serves any number of transports and callers.
 *
 * @example
 * const greet = defineTool('greet', { inputSchema: { name: z.string() } }, ({ name }) => `Hello, ${name}`);
 * serveStdio(new McpServer({ name: 'greeter', version: '1.0.0' }, { tools: [greet] }));
 */
export class McpServer<
  Locals = unknown,
  const Tools extends readonly DefinedTool[] = readonly DefinedTool[],
  const Prompts extends readonly DefinedPrompt[] = readonly DefinedPrompt[],
  const Resources extends readonly DefinedResource[] = readonly DefinedResource[],
> {
  /** It exists only for the compiler, which reads a client's types from it. */
  declare readonly '~tools': Tools;
  /** The underlying low-level `Server`, for custom methods and notifications. */
  readonly server: Server;
  readonly #registry: Registry;

  constructor(
    info: Spec.Implementation,
    options?: McpServerOptions<Locals, Tools, Prompts, Resources> &
      NoInfer<ContextFor<Tools[number] | Prompts[number] | Resources[number]>>,
  );
  constructor(info: Spec.Implementation, options: McpServerOptions = {}) {
    const { capabilities, providers, extensions } = options;
    const server = new Server(info, { ...options, capabilities: { logging: {}, ...capabilities } });
    const engine = server._engine;
    this.server = server;
    fitOfficialHandler(McpServer.prototype);
    this.#registry = new Registry(engine, options);
    engine.router.setRegistry(this.#registry.provider);
    // A declared list is served even while it is empty.
    if (capabilities) for (const name of [...LISTS, 'completions'] as const) if (capabilities[name]) engine.offer(name);
    this.#registry.addDefined(options);
    for (const provider of providers ?? []) this.addProvider(provider);
    if (!extensions) return;
    const side = { mcp: this, use: server.use.bind(server), setRequestHandler: server.setRequestHandler.bind(server) };
    const setUp = setUpExtensions(server, extensions, () => side);
    if (setUp) engine.waitFor(setUp);
  }

  /** Adds a tool. Its handler gets `(args, ctx)`, or only `(ctx)` where there is no `inputSchema`. */
  registerTool<
    const Input extends OptionalSchema = undefined,
    const Output extends OptionalSchema = undefined,
    Prepared = undefined,
    Returned = never,
  >(
    name: string,
    config: ToolConfig<Input, Output, Prepared, Locals>,
    callback: ToolHandler<Input, Output, Prepared, Returned, Locals>,
  ): RegisteredTool {
    const tool = createTool(name, config as ToolConfig, callback, this.#registry.options);
    return new RegisteredTool(this.#registry, 'tools', tool);
  }

  /** Adds a resource at a fixed URI, or at every URI that a template matches. */
  registerResource(
    name: string,
    uri: string,
    config: ResourceConfig<Locals>,
    callback: ReadResourceCallback<Locals>,
  ): RegisteredResource;
  registerResource(
    name: string,
    template: ResourceTemplate,
    config: ResourceConfig<Locals>,
    callback: ReadResourceTemplateCallback<Locals>,
  ): RegisteredResourceTemplate;
  registerResource(
    name: string,
    at: string | ResourceTemplate,
    given: ResourceConfig<Locals>,
    callback: unknown,
  ): RegisteredResource | RegisteredResourceTemplate {
    const config = given as ResourceConfig;
    const read = callback as ReadResourceCallback & ReadResourceTemplateCallback;
    return typeof at === 'string'
      ? new RegisteredResource(this.#registry, 'resources', providedResource(name, at, config, read))
      : new RegisteredResourceTemplate(this.#registry, 'resourceTemplates', providedResource(name, at, config, read));
  }

  /** Adds a prompt. Its handler gets `(args, ctx)`, or only `(ctx)` where there is no `argsSchema`. */
  registerPrompt<const Args extends OptionalSchema = undefined>(
    name: string,
    config: PromptConfig<Args, Locals>,
    callback: NoInfer<PromptCallback<Args, Locals>>,
  ): RegisteredPrompt {
    const prompt = createPrompt(name, config as PromptConfig, callback, this.#registry.options);
    return new RegisteredPrompt(this.#registry, 'prompts', prompt);
  }

  /** Serves a provider's items after the registered ones. Returns a function that removes it. */
  addProvider(provider: Provider): () => void {
    const { options } = this.#registry;
    const isBridged = options.resourcesAsTools && (provider.resources || provider.resourceTemplates);
    return this.server.addProvider(isBridged ? withResourcesAsTools(this.server._engine, provider, options) : provider);
  }

  /** Adds middleware for one method, or for all with `'*'`. The first added runs outermost. Returns a remover. */
  use<const M extends string>(
    method: MiddlewareMethod<M>,
    middleware: RequestMiddleware<
      ServerContext<Locals> & (M extends 'tools/call' ? { tool: ToolInfo } : unknown),
      M,
      ServerContext
    >,
  ): () => void {
    return this.server.use<M>(method, middleware as RequestMiddleware<ServerContext, M>);
  }

  /** Serves one message, with no transport and no handshake. It never rejects, and gives undefined where no reply is due. */
  handleMessage(message: unknown, options?: HandleMessageOptions): Promise<Spec.JSONRPCResponse | undefined> {
    return this.server.handleMessage(message, options);
  }

  /** Creates a connection that keeps one client's state across `handleMessage` calls. Close it when done. */
  createConnection(options?: Pick<HandleMessageOptions, 'send'>): ServerConnectionHandle {
    return this.server.createConnection(options);
  }

  /** Serves a transport, on every revision. It may be called many times. */
  connect(transport: Transport | SelfDrivenTransport): Promise<void> {
    return this.server.connect(transport);
  }

  /** Lets running calls finish, for a second by default, then closes every connected transport and every provider. */
  close(options?: CloseOptions): Promise<void> {
    return this.server.close(options);
  }

  isConnected(): boolean {
    return this.server.isConnected();
  }

  sendToolListChanged(): void {
    void this.server.sendToolListChanged();
  }

  sendPromptListChanged(): void {
    void this.server.sendPromptListChanged();
  }

  sendResourceListChanged(): void {
    void this.server.sendResourceListChanged();
  }

  /** Tells the clients that watch this URI. */
  sendResourceUpdated(params: Spec.ResourceUpdatedNotificationParams): Promise<void> {
    return this.server.sendResourceUpdated(params);
  }

  /** Logs to the server's one client. A shared server drops it, so prefer `ctx.mcpReq.log`. */
  sendLoggingMessage(params: Spec.LoggingMessageNotificationParams, sessionId?: string): Promise<void> {
    return this.server.sendLoggingMessage(params, sessionId);
  }
}
