import { INVALID_PARAMS, ProtocolError } from '../../protocol/errors.js';
import type { ServerRuntime } from './runtime.js';

/** Throws if one client would be subscribed to more resource URIs than `limits.watchedUris` allows. */
export function checkWatchCount({ limits: { watchedUris } }: ServerRuntime, count: number): void {
  if (count <= watchedUris) return;
  throw new ProtocolError(INVALID_PARAMS, `At most ${watchedUris} URIs can be watched (limits.watchedUris)`);
}
