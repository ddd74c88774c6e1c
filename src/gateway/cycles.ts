// Detects cycles of gateways that mount each other over a network. Each gateway adds its id to the `_meta` of what it
// relays, and does not relay a message that already has its id.
import type { RequestMeta } from '../protocol/types.js';

const VIA_META_KEY = 'mcpwire/via';
/** A longer chain of gateways counts as a cycle. */
const MAX_HOPS = 16;
const LONGEST_ID = 64;

/** The ids of the gateways that a message has passed through. */
export function hopsOf(meta: RequestMeta | undefined): string[] {
  const hops = meta?.[VIA_META_KEY];
  return Array.isArray(hops)
    ? hops.slice(0, MAX_HOPS).map((id) => (typeof id === 'string' ? id.slice(0, LONGEST_ID) : ''))
    : [];
}

export function isCycle(meta: RequestMeta | undefined, gatewayId: string): boolean {
  const hops = hopsOf(meta);
  return hops.length >= MAX_HOPS || hops.includes(gatewayId);
}

/** The `_meta` entry for a message that is relayed because of one with this `meta`. */
export function nextHop(meta: RequestMeta | undefined, gatewayId: string): RequestMeta {
  return { [VIA_META_KEY]: [...hopsOf(meta), gatewayId] };
}
