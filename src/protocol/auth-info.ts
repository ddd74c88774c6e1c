/** What a verified token says of its bearer. */
export interface AuthInfo {
  token: string;
  clientId: string;
  scopes: string[];
  /** With `subject`, the principal: the user, where `clientId` is only the application. */
  issuer?: string;
  subject?: string;
  /** Seconds since the epoch. */
  expiresAt?: number;
  resource?: URL;
  resourceMetadataUrl?: string;
  extra?: Record<string, unknown>;
}

/**
 * Who may use something that has an unguessable id of its own: a session, a parked call, a task.
 * With no subject it is the client, not the token, so that a refresh keeps it. Never key a cache on this.
 */
export function ownerOf(auth: AuthInfo | undefined): string {
  if (!auth) return '';
  return JSON.stringify(auth.subject === undefined ? [auth.issuer, null, auth.clientId] : [auth.issuer, auth.subject]);
}
