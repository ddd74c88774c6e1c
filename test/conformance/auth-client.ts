import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  type AuthProviderOption,
  ClientCredentialsProvider,
  CrossAppAccessProvider,
  PrivateKeyJwtProvider,
  requestJwtAuthorizationGrant,
  WorkloadIdentityProvider,
} from 'mcpwire/client';
import { type InteractiveLoginOptions, interactiveLogin } from 'mcpwire/node';

/** The suite's issuers approve at once, so following their redirect is all that a browser would do. */
function login(options: InteractiveLoginOptions): AuthProviderOption {
  const folder = mkdtempSync(join(tmpdir(), 'mcpwire-conformance-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  return interactiveLogin({ tokenFile: join(folder, 'tokens.json'), openBrowser: (url) => fetch(url), ...options });
}

function providerFor(scenario: string, context: Record<string, string>): AuthProviderOption {
  const { client_id: clientId, client_secret: clientSecret } = context;
  switch (scenario) {
    case 'auth/client-credentials-basic':
      return new ClientCredentialsProvider({ clientId, clientSecret });
    case 'auth/client-credentials-jwt':
      return new PrivateKeyJwtProvider({
        clientId,
        privateKey: context.private_key_pem,
        algorithm: context.signing_algorithm ?? 'ES256',
      });
    case 'auth/wif-jwt-bearer':
      return new WorkloadIdentityProvider({ clientId, assertion: context.valid_jwt });
    case 'auth/enterprise-managed-authorization':
      return new CrossAppAccessProvider({
        clientId,
        clientSecret,
        async assertion({ authorizationServerUrl, resourceUrl, scope }) {
          const grant = await requestJwtAuthorizationGrant({
            tokenEndpoint: context.idp_token_endpoint,
            clientId: context.idp_client_id,
            idToken: context.idp_id_token,
            audience: authorizationServerUrl,
            resource: resourceUrl,
            scope,
          });
          return grant.jwtAuthGrant;
        },
      });
    case 'auth/basic-cimd':
      return login({ clientMetadataUrl: 'https://conformance-test.local/client-metadata.json' });
    default:
      return login({ clientId, clientSecret, dpop: scenario.startsWith('auth/dpop') });
  }
}

/** The transport options of an `auth/*` scenario. The providers learn the server's URL from the transport. */
export function authOptionsFor(
  scenario: string,
  context: Record<string, string> = {},
  _serverUrl?: string | URL,
): { authProvider: AuthProviderOption } {
  return { authProvider: providerFor(scenario, context) };
}
