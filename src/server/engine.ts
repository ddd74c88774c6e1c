import { TASKS_EXTENSION_ID } from '../core/ext/task-builders.js';
import { checkScopeList } from '../protocol/auth-info.js';
import { capabilityFor, mergeCapabilities } from '../protocol/capabilities.js';
import { reportTo, runReported } from '../protocol/errors.js';
import type { Handler, MiddlewareRunner } from '../protocol/rpc/handlers.js';
import type * as Spec from '../protocol/types.js';
import { lazyModule } from '../util/lazy-module.js';
import { andThen, type MaybePromise } from '../util/maybe-promise.js';
import { ConnectedClients } from './connections/connected-clients.js';
import type { ServerContext } from './context.js';
import { discover, initialize, ping, setLevel } from './lifecycle.js';
import { ChangeFeed } from './providers/change-feed.js';
import {
  describeTool,
  ITEM_METHODS,
  providedHandler,
  routedHandler,
  scopesOf,
} from './providers/methods/item-methods.js';
import { ITEM_KINDS, type ItemSource, KIND_NAMES, type ProvidedItem, type Provider } from './providers/provider.js';
import { Router } from './providers/router.js';
import { invocationOf } from './request/invocation.js';
import { contextOn } from './request/locals.js';
import { runMiddleware } from './request/middleware.js';
import { type InputSupport, ServerCore } from './request/server-core.js';
import { type ListName, listChanged, type ServerEvent } from './runtime/events.js';
import { TASK_METHODS } from './tasks/eligibility.js';
import { serveTaskRequest } from './tasks/entry.js';

type BuiltIn = (router: Router, request: Spec.JSONRPCRequest, ctx: ServerContext) => MaybePromise<Spec.Result>;

/** The methods whose state the server keeps itself. Each also runs the application's handler, if there is one. */
const BUILT_IN = /* @__PURE__ */ new Map<string, BuiltIn>([
  ['initialize', initialize],
  ['server/discover', discover],
  ['ping', ping],
  ['logging/setLevel', setLevel],
  ['resources/subscribe', (...args) => andThen(loadSubscriptions(), ({ subscribe }) => subscribe(...args))],
  ['resources/unsubscribe', (...args) => andThen(loadSubscriptions(), ({ unsubscribe }) => unsubscribe(...args))],
  ['subscriptions/listen', (...args) => andThen(loadSubscriptions(), ({ listen }) => listen(...args))],
]);

const DEFAULTS = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
};

const loadInput = /* @__PURE__ */ lazyModule<InputSupport>(() => import('./input/support.js'));
const loadSubscriptions = /* @__PURE__ */ lazyModule(() => import('./subscriptions/support.js'));

/** One server's handlers, middleware, router and capabilities. `Server` and `McpServer` are its public API. */
export class ServerEngine extends ServerCore {
  readonly router: Router = new Router(this, (method) => {
    const handler = this.handlers.requests.get(method);
    return handler === this.#routed.get(method) ? undefined : handler;
  });
  readonly changes: ChangeFeed = new ChangeFeed();
  readonly clients = new ConnectedClients(this.hooks, this.changes, () => this.tellProviders('release'));

  readonly #routed = new Map<string, Handler<ServerContext>>();
  readonly #offered = new Set<string>();
  readonly #announcing = new Set<ListName>();

  /** Runs one middleware function, first updating `ctx.tool` if earlier middleware has renamed the call. */
  readonly #runMiddleware: MiddlewareRunner<ServerContext> = (middleware, request, ctx, inner) => {
    const name = request.params?.name;
    const isRenamed = request.method === 'tools/call' && ctx.tool?.name !== name;
    if (!isRenamed) return runMiddleware(middleware, request, ctx, inner);
    return andThen(describeTool(this.router, String(name), ctx), () => runMiddleware(middleware, request, ctx, inner));
  };

  get hasProviders(): boolean {
    return this.router.added.length > 0;
  }

  /** Whether it has a task tool, or mounts a server that has one. */
  get hasTaskTools(): boolean {
    return this.router.known('tools').some((tools) => tools.some(({ key }) => this.router.knownTask(key)));
  }

  run(request: Spec.JSONRPCRequest, ctx: ServerContext, handler?: Handler<ServerContext>): MaybePromise<Spec.Result> {
    const chosen = handler ?? this.#handlerFor(request.method);
    if (!this.options.context) return this.handlers.run(request, ctx, chosen, this.#runMiddleware);
    return andThen(contextOn(this, ctx), (own) => this.handlers.run(request, own, chosen, this.#runMiddleware));
  }

  runNested(
    request: Spec.JSONRPCRequest,
    ctx: ServerContext,
    handler?: Handler<ServerContext>,
  ): MaybePromise<Spec.Result> {
    return this.handlers.run(request, ctx, handler ?? this.#handlerFor(request.method), this.#runMiddleware, true);
  }

  notify(notification: Spec.JSONRPCNotification, ctx: ServerContext): MaybePromise<unknown> {
    const { handlers, hooks, router } = this;
    const hasHandler = handlers.notifications.has(notification.method) || hooks.fallbackNotificationHandler;
    const isHeard = hasHandler || router.added.some((provider) => provider.onNotification);
    return andThen(isHeard ? contextOn(this, ctx) : ctx, (own) => {
      for (const provider of router.added) provider.onNotification?.(notification, own);
      return handlers.notify(notification, own);
    });
  }

  beginCall(ctx: ServerContext): (() => void) | undefined {
    return this.clients.beginCall(invocationOf(ctx));
  }

  itemScopes(): string[] {
    return scopesOf(this.router);
  }

  loadInput(): MaybePromise<InputSupport> {
    return loadInput();
  }

  registerCapabilities(capabilities: Spec.ServerCapabilities): void {
    this.capabilities = mergeCapabilities(this.capabilities, capabilities);
  }

  /** Makes requests wait for an asynchronous set-up. If that rejects, they fail. */
  waitFor(setUp: Promise<unknown>): void {
    this.ready = setUp;
    setUp.then(
      () => {
        this.ready = undefined;
      },
      (error) => reportTo(this.hooks.onerror, error),
    );
  }

  publish(event: ServerEvent): void {
    if (event.kind !== 'resource_updated') this.router.noteListChange();
    else this.clients.deliverUntracked(event);
    this.changes.publish(event);
  }

  /** Notifies clients that a list has changed. The changes of one tick produce one notification. */
  announceListChange(list: ListName): void {
    if (!this.changes.hasSinks || this.#announcing.has(list)) return;
    this.#announcing.add(list);
    queueMicrotask(() => {
      this.#announcing.delete(list);
      if (this.capabilities[list]?.listChanged) this.publish(listChanged(list));
    });
  }

  /** Has the router serve a capability's methods for registered items. Throws if the application handles one of them. */
  offer(capability: ListName | 'completions'): void {
    if (this.#offered.has(capability)) return;
    const methods = ITEM_METHODS.filter((method) => capabilityFor(method) === capability);
    if (capability !== 'completions') for (const method of methods) this.handlers.assertFree(method);
    for (const method of methods)
      this.handlers.requests.set(method, this.handlers.requests.get(method) ?? this.#routerHandler(method));
    this.#offered.add(capability);
    this.#declare(capability);
  }

  offerTasks(): void {
    this.registerCapabilities({ extensions: { [TASKS_EXTENSION_ID]: {} } });
  }

  /** Returns a function that removes the provider. */
  addProvider(provider: Provider): () => void {
    checkScopeList(provider.scopes);
    const { router } = this;
    const lists = new Set(KIND_NAMES.filter((kind) => provider[kind]).map((kind) => ITEM_KINDS[kind].capability));
    const setAdded = (added: readonly Provider[]): void => {
      router.setAdded(added);
      this.changes.setProviders(added);
      for (const list of lists) this.announceListChange(list);
    };
    const mayComplete = (source: ItemSource<Pick<ProvidedItem, 'complete'>> | undefined): boolean =>
      source !== undefined && (source.known?.()?.some((item) => item.complete) ?? true);

    for (const list of lists) this.#declare(list);
    if (mayComplete(provider.prompts) || mayComplete(provider.resourceTemplates)) this.#declare('completions');
    setAdded([...router.added, provider]);
    if (this.hasTaskTools) this.offerTasks();
    return () => setAdded(router.added.filter((other) => other !== provider));
  }

  tellProviders(hook: 'release' | 'close'): Promise<unknown> {
    return Promise.all(this.router.added.map((provider) => runReported(this.hooks, () => provider[hook]?.())));
  }

  #declare(capability: ListName | 'completions'): void {
    this.registerCapabilities({ [capability]: { ...DEFAULTS[capability], ...this.capabilities[capability] } });
  }

  showFrame(frame: unknown, text: string): void {
    for (const provider of this.router.added) provider.onFrame?.(frame, text);
  }

  #handlerFor(method: string): Handler<ServerContext> | undefined {
    const { router, hasProviders } = this;
    const builtIn = BUILT_IN.get(method);
    if (builtIn) return { run: (request, ctx) => builtIn(router, request, ctx) };
    // Completion always goes through the router, so that an item's guards come before the application's own handler.
    const isRouted = hasProviders || (method === 'completion/complete' && router.registry);
    const capability = isRouted && ITEM_METHODS.includes(method) && capabilityFor(method);
    if (capability && this.capabilities[capability]) return this.#routerHandler(method);

    const handler = this.handlers.requests.get(method);
    if (handler) return handler;
    const hasTasks = this.capabilities.extensions?.[TASKS_EXTENSION_ID] !== undefined;
    const fallback = this.hooks.fallbackRequestHandler;
    if (!TASK_METHODS.includes(method)) return fallback ? undefined : providedHandler(router, method);
    const otherwise = hasTasks && this.hasTaskTools ? undefined : fallback;
    return { run: (request, ctx) => serveTaskRequest(router, hasTasks, request, ctx, otherwise) };
  }

  #routerHandler(method: string): Handler<ServerContext> {
    const handler = this.#routed.get(method) ?? routedHandler(this.router, method);
    this.#routed.set(method, handler);
    return handler;
  }
}
