import type { MaybePromise } from './maybe-promise.js';

export interface LazyModule<Module> {
  /** The module itself once it has been loaded, and until then a promise of it. */
  (): MaybePromise<Module>;
  /** For code that imports the module statically, and needs it without waiting. */
  provide(module: Module): void;
}

/**
 * Wraps a dynamic import, so that the module is at hand synchronously once it has loaded. Until then each caller awaits
 * an import of its own, since Cloudflare Workers cannot share a pending promise between requests.
 */
export function lazyModule<Module>(load: () => Promise<Module>): LazyModule<Module> {
  let loaded: Module | undefined;
  const provide = (module: Module): Module => {
    loaded = module;
    return module;
  };
  return Object.assign(() => loaded ?? load().then(provide), { provide });
}
