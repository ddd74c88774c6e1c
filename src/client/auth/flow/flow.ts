import { buildDiscoveryUrls, checkResourceAllowed, resourceUrlFromServerUrl } from '../../../protocol/oauth/oauth.js';
import type { FetchLike } from '../../../protocol/transport/transport.js';
import type * as Spec from '../../../protocol/types.js';
import { withoutTrailingSlash } from '../../../util/address.js';
import { OAuthClientFlowError } from '../errors.js';
import { isInteractive, type OAuthClientProvider, type OAuthDiscoveryState } from '../provider.js';
import { discoverAuthorizationServerMetadata, discoverOAuthServerInfo } from '../steps/discovery.js';
import { type TokenRequestOptions, tokenEndpointOf } from '../steps/token-endpoint.js';
import { assertMayReferTo } from '../steps/url-guard.js';

export interface FlowOptions {
  serverUrl: string | URL;
  /** From the server's challenge. */
  resourceMetadataUrl?: URL;
  fetchFn?: FetchLike;
  /** Accepts metadata that names another issuer than the one asked. This weakens security. */
  skipIssuerMetadataValidation?: boolean;
}

/** The server, issuer and endpoints of one attempt to get tokens, after discovery and validation. */
export interface Flow {
  provider: OAuthClientProvider;
  serverUrl: URL;
  fetchFn: FetchLike | undefined;
  issuer: string;
  /** The previously used issuer. Stored credentials that name no issuer are assumed to belong to it. */
  formerIssuer: string | undefined;
  metadata: Spec.AuthorizationServerMetadata | undefined;
  tokenEndpoint: URL;
  resourceMetadata: Spec.OAuthProtectedResourceMetadata | undefined;
  resource: string | undefined;
  /** Set once the issuer has said that it does not know the stored client. */
  clientRefused?: boolean;
}

/** Discovers and validates the server's issuer and endpoints. `rediscover` ignores a saved discovery result. */
export async function openFlow(provider: OAuthClientProvider, options: FlowOptions, rediscover = false): Promise<Flow> {
  const serverUrl = resourceUrlFromServerUrl(options.serverUrl);
  const saved = await provider.discoveryState?.();
  const reuse = saved && (!rediscover || isConfigured(saved, serverUrl));
  const found = reuse ? await withMetadata(saved, options) : await discover(provider, options, saved);
  const { authorizationServerUrl, authorizationServerMetadata: metadata, resourceMetadata } = found;

  if (!metadata && new URL(authorizationServerUrl).origin !== serverUrl.origin) {
    const tried = buildDiscoveryUrls(authorizationServerUrl).map(({ url }) => url);
    throw new OAuthClientFlowError(`The issuer ${authorizationServerUrl} has no metadata at ${tried.join(' or ')}`);
  }
  const tokenEndpoint = tokenEndpointOf(authorizationServerUrl, metadata);
  const namedBy = isConfigured(found, serverUrl) ? authorizationServerUrl : serverUrl;
  for (const endpoint of [tokenEndpoint, metadata?.authorization_endpoint, metadata?.registration_endpoint]) {
    if (endpoint) assertMayReferTo(namedBy, endpoint, provider.nonConforming?.allowPrivateAddresses);
  }
  if (resourceMetadata?.dpop_bound_access_tokens_required && !(await provider.dpop?.())) {
    throw new OAuthClientFlowError(`${serverUrl.origin} takes only DPoP-bound tokens: turn on the provider's dpop`);
  }
  const selected = await selectResourceURL(serverUrl, provider, resourceMetadata);
  // Issuers compare the `resource` parameter as text, so the server's own spelling is kept.
  const spelled = resourceMetadata?.resource ?? withoutTrailingSlash(serverUrl.origin + serverUrl.pathname);
  const resource = provider.validateResourceURL ? selected?.href : spelled;

  const issuer = issuerOf(found);
  if (found !== saved) await provider.saveDiscoveryState?.(found);
  await provider.saveAuthorizationServerUrl?.(issuer);
  if (resource) await provider.saveResourceUrl?.(resource);
  const formerIssuer = saved ? issuerOf(saved) : (await provider.tokens())?.issuer;
  const { fetchFn } = options;
  return { provider, serverUrl, fetchFn, issuer, formerIssuer, metadata, tokenEndpoint, resourceMetadata, resource };
}

function issuerOf(found: OAuthDiscoveryState): string {
  return found.authorizationServerMetadata?.issuer ?? found.authorizationServerUrl;
}

/** Whether the application configured the issuer: it is at another origin, and no resource metadata named it. */
function isConfigured(saved: OAuthDiscoveryState, serverUrl: URL): boolean {
  return !saved.resourceMetadata && new URL(saved.authorizationServerUrl).origin !== serverUrl.origin;
}

async function withMetadata(saved: OAuthDiscoveryState, options: FlowOptions): Promise<OAuthDiscoveryState> {
  if (saved.authorizationServerMetadata) return saved;
  const authorizationServerMetadata = await discoverAuthorizationServerMetadata(saved.authorizationServerUrl, {
    fetchFn: options.fetchFn,
    skipIssuerValidation: options.skipIssuerMetadataValidation,
  });
  return { ...saved, authorizationServerMetadata };
}

async function discover(
  provider: OAuthClientProvider,
  options: FlowOptions,
  saved: OAuthDiscoveryState | undefined,
): Promise<OAuthDiscoveryState> {
  const resourceMetadataUrl = options.resourceMetadataUrl?.href ?? saved?.resourceMetadataUrl;
  const known = isInteractive(provider) ? await provider.tokens() : await provider.clientInformation();
  const found = await discoverOAuthServerInfo(options.serverUrl, {
    ...options,
    resourceMetadataUrl,
    preferredIssuer: known?.issuer,
    allowPrivateAddresses: provider.nonConforming?.allowPrivateAddresses,
  });
  return { ...found, resourceMetadataUrl };
}

/** The resource that a server's metadata names. Throws if it does not cover that server. */
export async function selectResourceURL(
  serverUrl: string | URL,
  provider: OAuthClientProvider,
  resourceMetadata?: Spec.OAuthProtectedResourceMetadata,
): Promise<URL | undefined> {
  const server = resourceUrlFromServerUrl(serverUrl);
  if (provider.validateResourceURL) return provider.validateResourceURL(server, resourceMetadata?.resource);
  if (!resourceMetadata) return undefined;
  const { resource } = resourceMetadata;
  if (checkResourceAllowed({ requestedResource: server, configuredResource: resource })) return new URL(resource);
  throw new OAuthClientFlowError(
    `The server's metadata is for the resource ${resource}, which does not cover ${server.origin}${server.pathname}`,
  );
}

/** Collects the options that every token request of a flow carries. */
export async function tokenRequestOptions(
  { provider, metadata, resource, fetchFn }: Flow,
  clientInformation: Spec.StoredOAuthClientInformation,
): Promise<TokenRequestOptions> {
  return {
    metadata,
    clientInformation,
    fetchFn,
    resource: provider.nonConforming?.omitResource ? undefined : resource,
    addClientAuthentication: provider.addClientAuthentication?.bind(provider),
    tokenParams: provider.tokenParams,
    dpop: await provider.dpop?.(),
  };
}
