import type { AuthInfo } from '../../protocol/auth-info.js';
import { INVALID_REQUEST } from '../../protocol/errors.js';
import { Refusal } from '../runtime/refusal.js';

export interface Admitted extends AuthInfo {
  /** What every request needs. A challenge names these too, since some clients ask for nothing but its scopes. */
  requiredScopes?: readonly string[];
}

/** A `WWW-Authenticate` challenge. Whatever the values hold, they stay inside their quotes. */
export function formatChallenge(scheme: string, parameters: Record<string, string | undefined>): string {
  const quoted = Object.entries(parameters).flatMap(([name, value]) =>
    value ? [`${name}="${value.replace(/[^\x20-\x7e]/g, ' ').replace(/["\\]/g, '\\$&')}"`] : [],
  );
  return `${scheme} ${quoted.join(', ')}`.trim();
}

/** The thumbprint of the DPoP key that a token is bound to. */
export function boundKeyOf(auth: AuthInfo): unknown {
  return (auth.extra?.cnf as { jkt?: unknown } | undefined)?.jkt;
}

/** Tells a caller which scopes to come back with. */
export function insufficientScope(
  scopes: readonly string[],
  auth: Admitted | undefined,
  description?: string,
): Refusal {
  if (!auth) return new NotAuthenticated(scopes);
  const scope = [...new Set([...(auth.requiredScopes ?? []), ...scopes])].join(' ');
  // No quotation marks: RFC 6750 allows none here, and some clients stop reading at an escaped one.
  const message = description ?? `Insufficient scope: this needs ${scope}`;
  return new InsufficientScope(message, scopes, auth);
}

export class NotAuthenticated extends Refusal {
  readonly needed: readonly string[];

  constructor(needed: readonly string[]) {
    const what = needed.length > 0 ? `the scope "${needed.join(' ')}"` : 'a login';
    super(403, INVALID_REQUEST, `This needs ${what}, and the caller is not authenticated`);
    this.needed = needed;
  }

  /** Makes this a 401 with a challenge, on a server where the caller can log in. */
  challenge(headers: Record<string, string> | undefined): void {
    if (headers) Object.assign(this, { status: 401, headers });
  }
}

export class InsufficientScope extends Refusal {
  readonly #auth: Admitted;
  readonly #needed: readonly string[];

  constructor(message: string, needed: readonly string[], auth: Admitted) {
    super(403, INVALID_REQUEST, message, {}, { requiredScopes: needed });
    this.#auth = auth;
    this.#needed = needed;
    this.keepScopes([]);
  }

  /** Also names those of these scopes that the caller has, which a client that asks for only the challenge's would lose. */
  keepScopes(scopes: readonly string[]): void {
    const auth = this.#auth;
    const held = scopes.filter((scope) => auth.scopes.includes(scope));
    const challenge = formatChallenge(boundKeyOf(auth) ? 'DPoP' : 'Bearer', {
      error: 'insufficient_scope',
      scope: [...new Set([...(auth.requiredScopes ?? []), ...held, ...this.#needed])].join(' '),
      resource_metadata: auth.resourceMetadataUrl,
      error_description: this.message,
    });
    Object.assign(this.headers as object, { 'www-authenticate': challenge });
  }
}
