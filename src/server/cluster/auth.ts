import type { AuthInfo } from '../../protocol/auth-info.js';

/** An `AuthInfo` as JSON and without its token, so that it can be stored or sent to another instance. */
export type PackedAuth = Omit<AuthInfo, 'token' | 'resource'> & { resource?: string };

export function packAuth(auth: AuthInfo | undefined): PackedAuth | undefined {
  if (!auth) return undefined;
  const { token, ...rest } = auth;
  const withoutToken = (_key: string, value: unknown): unknown =>
    typeof value === 'string' && (value === token || value.endsWith(` ${token}`)) ? undefined : value;
  const { clientId, scopes, issuer, subject } = auth;
  // The identity fields are kept even if one equals the token, as when a verifier's tokens are user names.
  return { ...JSON.parse(JSON.stringify(rest, withoutToken)), clientId, scopes, issuer, subject };
}

export function unpackAuth(packed: PackedAuth | undefined, token = ''): AuthInfo | undefined {
  return packed && { ...packed, token, resource: packed.resource === undefined ? undefined : new URL(packed.resource) };
}
