// Loads and saves a provider's tokens and client, and makes sure that each is used only with its own issuer.
import { isSameIssuer } from '../../../protocol/oauth/oauth.js';
import type { OAuthTokens, StoredOAuthClientInformation, StoredOAuthTokens } from '../../../protocol/types.js';
import { AuthorizationServerMismatchError } from '../errors.js';
import type { Flow } from './flow.js';
import { type Grant, memoryOf } from './memory.js';

/** Tokens are renewed this long before they expire, or after 90% of their lifetime if that is later. */
const RENEWAL_MARGIN_SECONDS = 30;

/** The issuer that a credential belongs to. One that was stored without an issuer is bound to the first that is used. */
function ownerOf({ provider, issuer, formerIssuer }: Flow, id: string, stored: string | undefined): string {
  const { issuers } = memoryOf(provider);
  const owner = stored ?? issuers.get(id) ?? formerIssuer ?? issuer;
  issuers.set(id, owner);
  return owner;
}

export function isForServer(tokens: StoredOAuthTokens & { server_origin?: string }, origin: string): boolean {
  return (tokens.server_origin ?? origin) === origin;
}

/** The stored tokens, unless they belong to another issuer or server. */
export async function loadTokens(flow: Flow): Promise<StoredOAuthTokens | undefined> {
  const tokens = await flow.provider.tokens({ issuer: flow.issuer });
  if (!tokens || !isForServer(tokens, flow.serverUrl.origin)) return undefined;
  return isSameIssuer(ownerOf(flow, tokens.access_token, tokens.issuer), flow.issuer) ? tokens : undefined;
}

/** Saves tokens and sets their renewal time. If the issuer returned no `scope`, the requested one was granted. */
export async function saveTokens({ flow, client, scope }: Grant, tokens: OAuthTokens): Promise<void> {
  const { provider, issuer, serverUrl } = flow;
  const { access_token: accessToken, expires_in: lifetime } = tokens;
  const dueAt = lifetime ? Date.now() + 1000 * Math.max(lifetime - RENEWAL_MARGIN_SECONDS, 0.9 * lifetime) : Infinity;
  const memory = memoryOf(provider);
  memory.issuers.set(accessToken, issuer);
  const stored = { ...(scope && { scope }), ...tokens, issuer, server_origin: serverUrl.origin };
  await provider.saveTokens(stored, { issuer });
  memory.grant = { flow, client, scope, accessToken, dueAt };
}

/** Loads the stored client. For one of another issuer, returns undefined if `replaceable`, and otherwise throws. */
export async function loadClient(
  flow: Flow,
  replaceable = Boolean(flow.provider.saveClientInformation),
): Promise<StoredOAuthClientInformation | undefined> {
  const { provider, issuer, formerIssuer } = flow;
  const client = await provider.clientInformation({ issuer });
  // A metadata document URL is a valid client id at any issuer, unless a pending login has saved it with one.
  if (!client || (client.client_id === provider.clientMetadataUrl && !client.issuer)) return client;
  // If the provider returns a different client for the previous issuer, it stores clients per issuer.
  const former = formerIssuer ? await provider.clientInformation({ issuer: formerIssuer }) : undefined;
  const isPerIssuer = former?.client_id !== client.client_id;
  const owner = ownerOf(isPerIssuer ? { ...flow, formerIssuer: undefined } : flow, client.client_id, client.issuer);
  if (isSameIssuer(owner, issuer)) return client;
  if (replaceable) return undefined;
  throw new AuthorizationServerMismatchError(owner, issuer);
}

export async function saveClient({ provider, issuer }: Flow, client: StoredOAuthClientInformation): Promise<void> {
  memoryOf(provider).issuers.set(client.client_id, issuer);
  await provider.saveClientInformation?.({ ...client, issuer }, { issuer });
}
