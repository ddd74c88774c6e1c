// `WWW-Authenticate` challenges, and the errors for a caller that is not logged in or lacks a scope.
import type { AuthInfo } from '../../protocol/auth-info.js';
import { INVALID_REQUEST } from '../../protocol/errors.js';
import { Refusal } from '../runtime/refusal.js';

export interface Admitted extends AuthInfo {
  /** The server's `requiredScopes`. Challenges repeat them, since some clients request only a challenge's scopes. */
  requiredScopes?: readonly string[];
}

/** Formats a `WWW-Authenticate` header. Values are escaped, so that they cannot break out of their quotes. */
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

/** The error for a caller that lacks these scopes, or is not authenticated at all. */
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

  /** Adds those of `scopes` that the caller has to the challenge, so that its next token does not lose them. */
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
