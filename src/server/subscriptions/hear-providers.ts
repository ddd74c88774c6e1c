import { ChangeFeed } from '../providers/change-feed.js';
import type { Provider } from '../providers/provider.js';
import type { ServerRuntime } from '../runtime/runtime.js';

/**
 * A factory's server stops listening to its providers when its request ends, but a legacy session outlasts that.
 * This passes their changes to the runtime until the returned function is called.
 */
export function hearProviders(providers: readonly Provider[], runtime: ServerRuntime): () => void {
  const feed = new ChangeFeed();
  feed.setProviders(providers);
  feed.add(runtime);
  return () => feed.delete(runtime);
}
