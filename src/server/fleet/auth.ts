import type { AuthInfo } from '../../protocol/auth-info.js';

/** What is known of a caller, as it may be stored or sent to another instance: as JSON, and with no token. */
export type PackedAuth = Omit<AuthInfo, 'token' | 'resource'> & { resource?: string };

export function packAuth(auth: AuthInfo | undefined): PackedAuth | undefined {
  if (!auth) return undefined;
  const { token, clientId, scopes, issuer, subject, expiresAt, resource, resourceMetadataUrl, extra } = auth;
  const withoutToken = (_key: string, value: unknown): unknown =>
    value === token || value === `Bearer ${token}` ? undefined : value;
  return {
    ...{ clientId, scopes, issuer, subject, expiresAt, resourceMetadataUrl },
    resource: resource?.href,
    extra: extra && JSON.parse(JSON.stringify(extra, withoutToken)),
  };
}

export function unpackAuth(packed: PackedAuth | undefined, token = ''): AuthInfo | undefined {
  return packed && { ...packed, token, resource: packed.resource === undefined ? undefined : new URL(packed.resource) };
}
