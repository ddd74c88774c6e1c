import type { AsyncResource } from 'node:async_hooks';

interface DenoRuntime {
  internal: symbol;
  [internal: symbol]: { core: { getAsyncContext(): unknown; setAsyncContext(context: unknown): void } };
}

const { Bun: bun, Deno: deno } = globalThis as { Bun?: object; Deno?: DenoRuntime };

// `hooks` is undefined where there is no context to leave: without `node:async_hooks`, and on Cloudflare Workers,
// whose timers and sockets end with the request that started them.
const hooks =
  globalThis.navigator?.userAgent === 'Cloudflare-Workers'
    ? undefined
    : globalThis.process?.getBuiltinModule?.('node:async_hooks');

/** An empty scope for Bun, which cannot clear a resource's context but evaluates modules in an empty one. */
const bunScope = bun && hooks && new hooks.AsyncResource('mcpwire');

/**
 * Runs `work` at once, outside the current request's `AsyncLocalStorage` context. Start every loop, timer and
 * connection that outlives the request or serves other callers with it, or it keeps the first caller's context.
 */
export function detached<T>(work: () => T): T {
  return hooks ? (bunScope ?? emptyScope(hooks.AsyncResource)).runInAsyncScope(work) : work();
}

// Creates a resource with an empty context, by clearing runtime internals, since no public API does so. A snapshot at
// load time would not do: on Node and Deno it has a request's context if the library is imported lazily.
function emptyScope(Resource: typeof AsyncResource): AsyncResource {
  const core = deno?.[deno.internal]?.core;
  const current = core?.getAsyncContext();
  core?.setAsyncContext(undefined);
  const scope = new Resource('mcpwire');
  core?.setAsyncContext(current);
  // Node keeps the inherited stores, or since version 24 their context frame, under symbols beside the numeric ids.
  for (const key of Object.getOwnPropertySymbols(scope)) {
    const isId = typeof Reflect.get(scope, key) === 'number' && key.description !== 'kResourceStore';
    if (!isId) Reflect.set(scope, key, undefined);
  }
  return scope;
}
