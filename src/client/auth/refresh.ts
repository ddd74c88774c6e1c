import { OAuthError, OAuthErrorCode } from '../../protocol/oauth.js';
import type { StoredOAuthTokens } from '../../protocol/types.js';
import { documentClient, loadClient, loadTokens, saveTokens } from './credentials.js';
import { type Flow, tokenRequestOptions } from './flow.js';
import { exclusively } from './memory.js';
import { refreshAuthorization } from './token-endpoint.js';

/** How long the loser of a race gives the winner to save its tokens, where the provider has no lock. */
const RACE_GRACE_MS = 250;

/** `adopted`: another call or process had already replaced the token. */
export type Renewal = 'obtained' | 'adopted';

/** Replaces the access token `stale` without the user's help. Undefined if that cannot be done. */
export function refresh(flow: Flow, stale: string | undefined): Promise<Renewal | undefined> {
  return exclusively(flow.provider, async () => {
    const tokens = await loadTokens(flow);
    if (tokens && tokens.access_token !== stale) return 'adopted';
    if (!tokens?.refresh_token) return undefined;
    const client = (await loadClient(flow)) ?? documentClient(flow);
    if (!client) return undefined;
    try {
      const fresh = await refreshAuthorization(flow.issuer, {
        ...(await tokenRequestOptions(flow, client)),
        refreshToken: tokens.refresh_token,
        scope: await flow.provider.scopeForRefresh?.(tokens),
      });
      await saveTokens(flow, fresh, tokens.scope);
      return 'obtained';
    } catch (error) {
      if (!(error instanceof OAuthError) || isPassing(error)) throw error;
      return afterRefusal(flow, tokens, error);
    }
  });
}

/** An outage is no reason to drop tokens, nor to trouble the user. */
function isPassing({ code }: OAuthError): boolean {
  return code === OAuthErrorCode.TemporarilyUnavailable || code === OAuthErrorCode.TooManyRequests;
}

async function afterRefusal(flow: Flow, used: StoredOAuthTokens, error: OAuthError): Promise<Renewal | undefined> {
  const { provider } = flow;
  if (!provider.withLock) await new Promise((resolve) => setTimeout(resolve, RACE_GRACE_MS));
  const current = await loadTokens(flow);
  if (current && current.access_token !== used.access_token) return 'adopted';

  provider.sdkLogger?.warn?.(`The issuer ${flow.issuer} refused to refresh the tokens (${error.code})`);
  // Some issuers answer a dead refresh token with a plain 500: go on to a login, but keep what may still be good.
  if (error.code === OAuthErrorCode.ServerError) return undefined;
  await provider.invalidateCredentials?.('tokens');
  await forgetRefusedClient(flow, error);
  return undefined;
}

/** Drops a registration that the issuer no longer knows, so that the next login makes a new one. */
export async function forgetRefusedClient(flow: Flow, error: unknown): Promise<void> {
  if (!(error instanceof OAuthError) || error.code !== OAuthErrorCode.InvalidClient) return;
  flow.clientRefused = true;
  await flow.provider.invalidateCredentials?.('client');
}
