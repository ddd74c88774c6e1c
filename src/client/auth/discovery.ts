import { oauthMetadata, oauthProtectedResourceMetadata } from '../../core/builders.js';
import { once } from '../../core/once.js';
import { toError } from '../../protocol/errors.js';
import { buildDiscoveryUrls, isSameIssuer, withoutTrailingSlash } from '../../protocol/oauth.js';
import { LATEST_PROTOCOL_VERSION } from '../../protocol/revisions.js';
import type { FetchLike } from '../../protocol/transport.js';
import type { AuthorizationServerMetadata, OAuthProtectedResourceMetadata } from '../../protocol/types.js';
import { IssuerMismatchError, OAuthClientFlowError } from './errors.js';
import { assertMayReferTo } from './guard.js';
import type { OAuthServerInfo } from './provider.js';
import { parseReply, type Reply, request } from './request.js';

/** An issuer for machines alone has no login page, and leaves out the members that describe one. */
const issuerMetadata = /* @__PURE__ */ once(() =>
  oauthMetadata().partial({ authorization_endpoint: true, response_types_supported: true }),
);

interface LookupOptions {
  fetchFn?: FetchLike;
  protocolVersion?: string;
}

export interface DiscoveryOptions extends LookupOptions {
  resourceMetadataUrl?: string | URL;
  /** Accepts metadata that names another issuer than the one asked. This weakens security. */
  skipIssuerMetadataValidation?: boolean;
  allowPrivateAddresses?: boolean;
  /** The issuer to choose if the server lists it among others. */
  preferredIssuer?: string;
}

/** Reads a server's protected-resource metadata, and throws if it has none. */
export async function discoverOAuthProtectedResourceMetadata(
  serverUrl: string | URL,
  options: Pick<DiscoveryOptions, 'protocolVersion' | 'resourceMetadataUrl'> = {},
  fetchFn?: FetchLike,
): Promise<OAuthProtectedResourceMetadata> {
  const metadata = await findResourceMetadata(resourceMetadataUrls(serverUrl, options), { ...options, fetchFn });
  if (metadata) return metadata;
  throw new OAuthClientFlowError(`${new URL(serverUrl).origin} publishes no protected-resource metadata`);
}

/** Reads an issuer's OAuth or OpenID Connect metadata. Undefined if it publishes none. */
export function discoverAuthorizationServerMetadata(
  authorizationServerUrl: string | URL,
  options: LookupOptions & { skipIssuerValidation?: boolean } = {},
): Promise<AuthorizationServerMetadata | undefined> {
  const issuer = String(authorizationServerUrl);
  const urls = buildDiscoveryUrls(issuer).map(({ url }) => url);
  return findDocument(urls, 'issuer', options, (json, url) => {
    const metadata = parseReply(issuerMetadata, json, `The metadata at ${url}`) as AuthorizationServerMetadata;
    if (options.skipIssuerValidation || isSameIssuer(metadata.issuer, issuer)) return metadata;
    throw new IssuerMismatchError('metadata', issuer, metadata.issuer);
  });
}

/** The older form of `discoverAuthorizationServerMetadata`. */
export function discoverOAuthMetadata(
  issuer: string | URL,
  options: { authorizationServerUrl?: string | URL; protocolVersion?: string } = {},
  fetchFn?: FetchLike,
): Promise<AuthorizationServerMetadata | undefined> {
  return discoverAuthorizationServerMetadata(options.authorizationServerUrl ?? issuer, { ...options, fetchFn });
}

/** Finds a server's issuer and that issuer's metadata. */
export async function discoverOAuthServerInfo(
  serverUrl: string | URL,
  options: DiscoveryOptions = {},
): Promise<OAuthServerInfo> {
  let fault: unknown;
  const resourceMetadata = await findResourceMetadata(resourceMetadataUrls(serverUrl, options), options).catch(
    (error): undefined => {
      fault = error;
    },
  );

  // Before protected-resource metadata existed, a server was its own issuer.
  const issuers = resourceMetadata?.authorization_servers ?? [];
  const preferred = issuers.find((issuer) => isSameIssuer(issuer, options.preferredIssuer ?? ''));
  const authorizationServerUrl = preferred ?? issuers[0] ?? new URL('/', serverUrl).href;
  assertMayReferTo(serverUrl, authorizationServerUrl, options.allowPrivateAddresses);

  const authorizationServerMetadata = await discoverAuthorizationServerMetadata(authorizationServerUrl, {
    ...options,
    skipIssuerValidation: options.skipIssuerMetadataValidation,
  });
  if (fault && !authorizationServerMetadata) throw fault;
  return { authorizationServerUrl, authorizationServerMetadata, resourceMetadata };
}

function resourceMetadataUrls(serverUrl: string | URL, options: DiscoveryOptions): URL[] {
  const { origin, pathname, search } = new URL(serverUrl);
  const root = `${origin}/.well-known/oauth-protected-resource`;
  const named = options.resourceMetadataUrl ? [String(options.resourceMetadataUrl)] : [];
  for (const url of named) assertMayReferTo(serverUrl, url, options.allowPrivateAddresses);
  return [...new Set([...named, root + withoutTrailingSlash(pathname) + search, root])].map((url) => new URL(url));
}

function findResourceMetadata(
  urls: URL[],
  options: LookupOptions,
): Promise<OAuthProtectedResourceMetadata | undefined> {
  return findDocument(urls, 'resource', options, (json, url) =>
    parseReply(oauthProtectedResourceMetadata, json, `The metadata at ${url.origin}${url.pathname}`),
  );
}

/**
 * The first good document among `urls`. A refusal or a catch-all page means "not here". An outage or a faulty
 * document is thrown if no other place has a good one, so that it is not taken for a lack of metadata.
 */
async function findDocument<T>(
  urls: URL[],
  telltale: string,
  options: LookupOptions,
  read: (json: unknown, url: URL) => T,
): Promise<T | undefined> {
  let fault: unknown;
  for (const url of urls) {
    try {
      const { ok, status, json } = await get(url, options);
      if (ok && json && telltale in json) return read(json, url);
      if (status >= 500 || status === 429) {
        throw new OAuthClientFlowError(`${url.origin}${url.pathname} answered HTTP ${status}`);
      }
    } catch (error) {
      fault ??= error;
    }
  }
  if (fault) throw fault;
  return undefined;
}

function get(url: URL, { fetchFn, protocolVersion = LATEST_PROTOCOL_VERSION }: LookupOptions): Promise<Reply> {
  const headers = { accept: 'application/json' };
  return request(url, { headers: { ...headers, 'mcp-protocol-version': protocolVersion } }, fetchFn).catch((error) => {
    // In a browser the version header needs a preflight, which many issuers fail; fetch reports that as a TypeError.
    if (toError(error).cause instanceof TypeError) return request(url, { headers }, fetchFn);
    throw error;
  });
}
