// The paths of the OAuth discovery documents, and the HTTP reply that serves one.
import { withoutTrailingSlash } from '../../util/address.js';
import type { HeaderMap } from '../http/request-response.js';
import { JSON_HEADERS } from '../http/status.js';

export const RESOURCE_METADATA_PATH = '/.well-known/oauth-protected-resource';
export const ISSUER_METADATA_PATH = '/.well-known/oauth-authorization-server';

/** The documents are public, so any page may read them. */
export const ANY_ORIGIN: HeaderMap = { 'access-control-allow-origin': '*' };

export interface DocumentReply {
  status: number;
  headers: HeaderMap;
  body?: string;
}

/** Where a server's protected-resource metadata belongs (RFC 9728). */
export function getOAuthProtectedResourceMetadataUrl(serverUrl: URL | string): string {
  const { origin, pathname } = new URL(serverUrl);
  return origin + RESOURCE_METADATA_PATH + withoutTrailingSlash(pathname);
}

/** The path of a request target, as routes are compared. */
export function routeOf(url: string): string {
  return withoutTrailingSlash(url.replace(/^https?:\/\/[^/]*|\?.*/gs, ''));
}

/** The reply that serves a JSON document to any origin. `wantedHeaders` is `Access-Control-Request-Headers`. */
export function documentReply(document: unknown, method: string, wantedHeaders?: string | null): DocumentReply {
  const allow = 'GET, HEAD, OPTIONS';
  if (method === 'OPTIONS') {
    const cors = { 'access-control-allow-methods': allow, 'access-control-allow-headers': wantedHeaders ?? '*' };
    return { status: 204, headers: { ...ANY_ORIGIN, ...cors } };
  }
  if (method !== 'GET' && method !== 'HEAD') return { status: 405, headers: { ...ANY_ORIGIN, allow } };
  const body = method === 'GET' ? JSON.stringify(document) : undefined;
  return { status: 200, headers: { ...ANY_ORIGIN, ...JSON_HEADERS }, body };
}
