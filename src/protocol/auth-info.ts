/** The caller's identity and permissions, from a verified access token. */
export interface AuthInfo {
  token: string;
  clientId: string;
  scopes: string[];
  /** `issuer` and `subject` together identify the user. `clientId` identifies only the application. */
  issuer?: string;
  subject?: string;
  /** Seconds since the epoch. */
  expiresAt?: number;
  resource?: URL;
  resourceMetadataUrl?: string;
  extra?: Record<string, unknown>;
}

/**
 * Identifies the owner of a session, a suspended call or a task, each of which also has an unguessable id.
 * Without a subject the owner is the OAuth client, so it survives a token refresh. Never use it as a cache key.
 */
export function ownerOf(auth: AuthInfo | undefined): string {
  if (!auth) return '';
  return JSON.stringify(auth.subject ? [auth.issuer, auth.subject] : [auth.issuer, null, auth.clientId]);
}

export function checkScopeList(scopes: unknown, subject = 'scopes'): void {
  if (scopes !== undefined && !Array.isArray(scopes)) throw new TypeError(`${subject} must be a list`);
}
