import { OAuthError, OAuthErrorCode } from '../../../protocol/oauth/oauth.js';
import { sleep } from '../../../util/timers.js';
import { refreshAuthorization } from '../steps/token-endpoint.js';
import { loadClient, loadTokens, saveTokens } from './credentials.js';
import { type Flow, tokenRequestOptions } from './flow.js';
import { exclusively, memoryOf } from './memory.js';
import { documentClient } from './registration.js';

/** Without a lock, how long a refused refresh waits for a concurrent one to save its tokens. */
const RACE_GRACE_MS = 250;

/** `obtained`: this call got new tokens. `adopted`: another call or process had already replaced them. */
export type Renewal = 'obtained' | 'adopted';

/** These errors mean an outage. The tokens are kept, and no login is started. */
const TEMPORARY: string[] = [OAuthErrorCode.TemporarilyUnavailable, OAuthErrorCode.TooManyRequests];
const REFUSED_CLIENT: string[] = [OAuthErrorCode.InvalidClient, OAuthErrorCode.UnauthorizedClient];
/** Only these errors invalidate a refresh token. After another, such as one for clock skew, it may work again. */
const FINAL: string[] = [OAuthErrorCode.InvalidGrant, ...REFUSED_CLIENT];

/** Replaces the access token `stale` with a refresh token, if there is one. `isEarly`: it has not expired yet. */
export function refresh(flow: Flow, stale: string | undefined, isEarly = false): Promise<Renewal | undefined> {
  const { provider } = flow;
  return exclusively(provider, async () => {
    const tokens = await loadTokens(flow);
    if (tokens && tokens.access_token !== stale) return 'adopted';
    if (!tokens?.refresh_token) return undefined;
    // Prefer the client that obtained these tokens, since an unfinished step-up may have stored another.
    const { grant } = memoryOf(provider);
    const known = grant?.accessToken === stale ? grant : undefined;
    const stored = (await loadClient(flow)) ?? documentClient(flow);
    const client = known && known.client.client_id !== stored?.client_id ? known.client : stored;
    if (!client) return undefined;
    try {
      const fresh = await refreshAuthorization(flow.issuer, {
        ...(await tokenRequestOptions(flow, client)),
        refreshToken: tokens.refresh_token,
        scope: await provider.scopeForRefresh?.(tokens),
      });
      await saveTokens({ flow, client, scope: known?.scope ?? tokens.scope }, { scope: tokens.scope, ...fresh });
      return 'obtained';
    } catch (error) {
      if (isEarly || !(error instanceof OAuthError) || TEMPORARY.includes(error.code)) throw error;
      return afterRefusal(flow, stale, error);
    }
  });
}

async function afterRefusal(flow: Flow, stale: string | undefined, error: OAuthError): Promise<Renewal | undefined> {
  const { provider } = flow;
  if (!provider.withLock) await sleep(RACE_GRACE_MS);
  const current = await loadTokens(flow);
  if (current && current.access_token !== stale) return 'adopted';

  provider.sdkLogger?.warn?.(`The issuer ${flow.issuer} refused to refresh the tokens (${error.code})`);
  if (FINAL.includes(error.code)) await provider.invalidateCredentials?.('tokens');
  await forgetRefusedClient(flow, error);
  return undefined;
}

/** Drops a registration that the issuer no longer accepts, so that the next login makes a new one. */
export async function forgetRefusedClient(flow: Flow, error: unknown): Promise<void> {
  if (!(error instanceof OAuthError) || !REFUSED_CLIENT.includes(error.code)) return;
  flow.clientRefused = true;
  await flow.provider.invalidateCredentials?.('client');
}
