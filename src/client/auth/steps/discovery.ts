// OAuth discovery: reads a server's protected-resource metadata, and then the metadata of the issuer that it names.
import { oauthMetadata, oauthProtectedResourceMetadata } from '../../../core/builders.js';
import { once } from '../../../core/once.js';
import { buildDiscoveryUrls, isMetadataOf, isSameIssuer, TENANT_PLACEHOLDER } from '../../../protocol/oauth/oauth.js';
import { findDocument, type Reply, request } from '../../../protocol/oauth/request.js';
import type { FetchLike } from '../../../protocol/transport/transport.js';
import type { AuthorizationServerMetadata, OAuthProtectedResourceMetadata } from '../../../protocol/types.js';
import { withoutTrailingSlash } from '../../../util/address.js';
import { IssuerMismatchError, OAuthClientFlowError } from '../errors.js';
import type { OAuthServerInfo } from '../provider.js';
import { assertMayReferTo } from './url-guard.js';

/** Issuer metadata with the login fields optional, since an issuer for machine clients has no login page. */
const issuerMetadata = /* @__PURE__ */ once(() =>
  oauthMetadata().partial({ authorization_endpoint: true, response_types_supported: true }),
);

const RESOURCE = { schema: oauthProtectedResourceMetadata, requiredMember: 'resource' } as const;

interface LookupOptions {
  fetchFn?: FetchLike;
  /** Sent as a header. In a browser that needs a preflight, which many issuers fail. */
  protocolVersion?: string;
}

interface DiscoveryOptions extends LookupOptions {
  resourceMetadataUrl?: string | URL;
  /** Accepts metadata that names another issuer than the one asked. This weakens security. */
  skipIssuerMetadataValidation?: boolean;
  allowPrivateAddresses?: boolean;
  /** The issuer to choose if the server lists it among others. */
  preferredIssuer?: string;
}

/** Fetches a server's protected-resource metadata, or undefined if it has none. Throws if its URL is not allowed. */
export function findResourceMetadata(
  serverUrl: string | URL,
  options: DiscoveryOptions,
): Promise<OAuthProtectedResourceMetadata | undefined> {
  return findDocument(resourceMetadataUrls(serverUrl, options), getter(options), RESOURCE);
}

/** Reads a server's protected-resource metadata, and throws if it has none. */
export async function discoverOAuthProtectedResourceMetadata(
  serverUrl: string | URL,
  options: Pick<DiscoveryOptions, 'protocolVersion' | 'resourceMetadataUrl'> = {},
  fetchFn?: FetchLike,
): Promise<OAuthProtectedResourceMetadata> {
  const metadata = await findResourceMetadata(serverUrl, { ...options, fetchFn });
  if (metadata) return metadata;
  throw new OAuthClientFlowError(`${new URL(serverUrl).origin} publishes no protected-resource metadata`);
}

/** Reads an issuer's OAuth or OpenID Connect metadata. Undefined if it publishes none. */
export async function discoverAuthorizationServerMetadata(
  authorizationServerUrl: string | URL,
  options: LookupOptions & { skipIssuerValidation?: boolean } = {},
): Promise<AuthorizationServerMetadata | undefined> {
  const issuer = String(authorizationServerUrl);
  const urls = buildDiscoveryUrls(issuer).map(({ url }) => url);
  const check = ({ issuer: named }: { issuer: string }): void => {
    if (options.skipIssuerValidation || isMetadataOf(issuer, named)) return;
    throw new IssuerMismatchError('metadata', issuer, named);
  };
  const found = await findDocument(urls, getter(options), { schema: issuerMetadata, requiredMember: 'issuer', check });
  if (found?.issuer.includes(TENANT_PLACEHOLDER)) found.issuer = issuer;
  return found as AuthorizationServerMetadata | undefined;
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
  let lookupError: unknown;
  const resourceMetadata = await findResourceMetadata(serverUrl, options).catch((error): undefined => {
    lookupError = error;
  });

  // If no issuer is listed, use the server's own origin, as revisions without resource metadata did.
  const issuers = resourceMetadata?.authorization_servers ?? [];
  const preferred = issuers.find((issuer) => isSameIssuer(issuer, options.preferredIssuer ?? ''));
  const authorizationServerUrl = preferred ?? issuers[0] ?? new URL('/', serverUrl).href;
  assertMayReferTo(serverUrl, authorizationServerUrl, options.allowPrivateAddresses);

  const authorizationServerMetadata = await discoverAuthorizationServerMetadata(authorizationServerUrl, {
    ...options,
    skipIssuerValidation: options.skipIssuerMetadataValidation,
  });
  if (lookupError && !authorizationServerMetadata) throw lookupError;
  return { authorizationServerUrl, authorizationServerMetadata, resourceMetadata };
}

function resourceMetadataUrls(serverUrl: string | URL, options: DiscoveryOptions): URL[] {
  const { origin, pathname, search } = new URL(serverUrl);
  const root = `${origin}/.well-known/oauth-protected-resource`;
  const named = options.resourceMetadataUrl ? [String(options.resourceMetadataUrl)] : [];
  for (const url of named) assertMayReferTo(serverUrl, url, options.allowPrivateAddresses);
  return [...new Set([...named, root + withoutTrailingSlash(pathname) + search, root])].map((url) => new URL(url));
}

function getter({ fetchFn, protocolVersion }: LookupOptions): (url: URL) => Promise<Reply> {
  const headers = protocolVersion ? { 'mcp-protocol-version': protocolVersion } : undefined;
  return (url) => request(url, { headers }, fetchFn);
}
