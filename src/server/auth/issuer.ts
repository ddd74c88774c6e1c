import { toError } from '../../protocol/errors.js';
import { buildDiscoveryUrls, isSameIssuer, OAuthError } from '../../protocol/oauth.js';
import type { FetchLike } from '../../protocol/transport.js';
import { secureUrl } from './options.js';
import { RemoteValue } from './remote-value.js';

const TIMEOUT_MS = 5000;
const METADATA_MAX_AGE_MS = 60 * 60_000;
const REPORT_EVERY_MS = 10_000;

type Document = Record<string, unknown>;

/** The authorization server, as a resource server sees it. */
export class Issuer {
  readonly metadata: RemoteValue<Document>;
  readonly #url: string;
  readonly #fetch: FetchLike;
  readonly #report: (error: Error) => void;
  #reportedAt = 0;

  constructor(url: string, fetchFn: FetchLike | undefined, report: (error: Error) => void) {
    this.#url = url;
    this.#fetch = (target, init) => (fetchFn ?? fetch)(target, init);
    this.#report = report;
    this.metadata = new RemoteValue(() => this.attempt(() => this.#discover()), METADATA_MAX_AGE_MS);
  }

  /** An address from the metadata. */
  async endpoint(name: 'jwks_uri' | 'introspection_endpoint'): Promise<URL> {
    return secureUrl((await this.metadata.get())[name], `The ${name} of its metadata`);
  }

  /** Redirects are not followed: they could take a token elsewhere, or bring keys over plain http. */
  async fetchJson(
    url: URL,
    init?: { method: 'POST'; headers: Record<string, string>; body: string },
  ): Promise<Document> {
    const response = await this.#fetch(url, {
      ...init,
      headers: { accept: 'application/json', ...init?.headers },
      redirect: 'manual',
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch((error) => {
      throw new Error(`${url} did not answer (${toError(toError(error).cause ?? error).message})`);
    });
    const json: unknown = await response.json().catch(() => undefined);
    if (!response.ok) throw new Error(`${url} answered HTTP ${response.status}`);
    if (typeof json !== 'object' || json === null) throw new Error(`${url} did not answer with a JSON object`);
    return Object.fromEntries(Object.entries(json).filter(([, member]) => member !== null));
  }

  /** If work with the issuer fails, the operator learns why, and the caller only that it is not the token's fault. */
  async attempt<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (error instanceof OAuthError) throw error;
      if (Date.now() - this.#reportedAt >= REPORT_EVERY_MS) {
        this.#reportedAt = Date.now();
        this.#report(new Error(`The issuer ${this.#url} cannot be used: ${toError(error).message}`));
      }
      throw cannotCheck();
    }
  }

  async #discover(): Promise<Document> {
    const faults: string[] = [];
    for (const { url } of buildDiscoveryUrls(this.#url)) {
      try {
        const document = await this.fetchJson(url);
        // Only what a resource server reads is checked, so that a flaw elsewhere locks nobody out.
        const { issuer } = document;
        if (typeof issuer === 'string' && isSameIssuer(issuer, this.#url)) return document;
        faults.push(`${url} names another issuer, ${JSON.stringify(issuer)}`);
      } catch (error) {
        faults.push(toError(error).message);
      }
    }
    throw new Error(faults.join('; '));
  }
}

export function cannotCheck(): OAuthError {
  return new OAuthError('temporarily_unavailable', 'Tokens cannot be checked at the moment. Try again shortly.');
}
