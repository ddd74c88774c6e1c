import { oauthClientInformationFull } from '../../core/builders.js';
import { isLoopbackHost } from '../../protocol/address.js';
import { OAuthError, OAuthErrorCode } from '../../protocol/oauth.js';
import { parseReply, request } from '../../protocol/oauth-request.js';
import type { FetchLike } from '../../protocol/transport.js';
import type {
  AuthorizationServerMetadata,
  OAuthClientInformationFull,
  OAuthClientMetadata,
} from '../../protocol/types.js';
import { OAuthClientFlowError, RegistrationRejectedError } from './errors.js';
import { assertSecureUrl } from './guard.js';
import type { OAuthClientProvider } from './provider.js';

/** Whether a value can be a client id: an https URL with a path. */
export function isHttpsUrl(value = ''): boolean {
  if (!URL.canParse(value)) return false;
  const { protocol, pathname } = new URL(value);
  return protocol === 'https:' && pathname !== '/';
}

/** Throws if a `clientMetadataUrl` is given that cannot be a client id. */
export function validateClientMetadataUrl(url: string | undefined): void {
  if (!url || isHttpsUrl(url)) return;
  throw new OAuthError(
    OAuthErrorCode.InvalidClientMetadata,
    `clientMetadataUrl must be an https URL with a path, not ${JSON.stringify(url)}`,
  );
}

/** A provider's client metadata, with `application_type` and `grant_types` filled in where it has none. */
export function resolveClientMetadata(
  provider: Pick<OAuthClientProvider, 'clientMetadata' | 'redirectUrl'>,
): OAuthClientMetadata {
  const metadata = { ...provider.clientMetadata };
  if (provider.redirectUrl) metadata.grant_types ??= ['authorization_code', 'refresh_token'];
  metadata.application_type ??= metadata.redirect_uris?.some(isNativeRedirect) ? 'native' : 'web';
  return metadata;
}

function isNativeRedirect(uri: string): boolean {
  const { protocol, hostname } = new URL(uri);
  return !/^https?:$/.test(protocol) || isLoopbackHost(hostname);
}

/** Registers a client with an issuer. `scope` replaces that of the metadata. */
export async function registerClient(
  authorizationServerUrl: string | URL,
  options: {
    metadata?: AuthorizationServerMetadata;
    clientMetadata: OAuthClientMetadata;
    scope?: string;
    fetchFn?: FetchLike;
  },
): Promise<OAuthClientInformationFull> {
  const { metadata, clientMetadata, scope, fetchFn } = options;
  const endpoint = metadata ? metadata.registration_endpoint : new URL('/register', authorizationServerUrl);
  if (!endpoint) {
    throw new OAuthClientFlowError(
      `The issuer ${authorizationServerUrl} does not support dynamic client registration: ` +
        'register a client with it, and give the provider that client id',
    );
  }
  const submittedMetadata = { ...clientMetadata, ...(scope && { scope }) };
  const headers = { 'content-type': 'application/json' };
  const init = { method: 'POST', headers, body: JSON.stringify(submittedMetadata) };
  const { ok, status, text, json } = await request(assertSecureUrl(endpoint, 'registration endpoint'), init, fetchFn);
  if (!ok || json?.error) throw new RegistrationRejectedError({ status, body: text, submittedMetadata });
  const registered = { redirect_uris: clientMetadata.redirect_uris ?? [], ...json };
  return parseReply(oauthClientInformationFull, registered, "The issuer's registration response");
}
