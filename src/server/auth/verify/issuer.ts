import { oauthMetadata, openIdProviderMetadata } from '../../../core/oauth.js';
import { once } from '../../../core/once.js';
import { toError } from '../../../protocol/errors.js';
import {
  buildDiscoveryUrls,
  isMetadataOf,
  MULTI_TENANT_PATH,
  OAuthError,
  TENANT_PLACEHOLDER,
} from '../../../protocol/oauth/oauth.js';
import { findDocument, type Reply, request, secureUrl } from '../../../protocol/oauth/request.js';
import type { FetchLike } from '../../../protocol/transport/transport.js';
import { RemoteValue } from '../caches.js';
import { cannotCheck } from '../token.js';
import { tenantOf, v1Issuer } from './entra.js';

const TIMEOUT_MS = 5000;
const METADATA_MAX_AGE_MS = 60 * 60_000;
const REPORT_EVERY_MS = 10_000;

/** Only what a resource server reads is checked, so that an error in another field locks nobody out. */
const metadataSchema = /* @__PURE__ */ once(() =>
  oauthMetadata()
    .pick({ issuer: true, introspection_endpoint: true })
    .extend({ jwks_uri: openIdProviderMetadata().shape.jwks_uri.optional() }),
);

/** An HTTP client for an authorization server: it discovers the metadata, and calls the endpoints listed there. */
export class Issuer {
  readonly metadata = new RemoteValue(() => this.attempt(() => this.#discover()), METADATA_MAX_AGE_MS);
  readonly #url: string;
  readonly #fetch: FetchLike | undefined;
  readonly #report: (error: Error) => void;
  /** The issuer that the metadata must name. */
  readonly #name: string;
  #reportedAt = 0;

  constructor(url: string, fetchFn: FetchLike | undefined, report: (error: Error) => void, name: string = url) {
    this.#url = url;
    this.#name = name;
    this.#fetch = fetchFn;
    this.#report = report;
  }

  /** The v1.0 endpoint of this Entra v2.0 issuer, which publishes the keys of v1.0 tokens. */
  v1Endpoint(): Issuer {
    const tenant = tenantOf(this.#url.replace(MULTI_TENANT_PATH, TENANT_PLACEHOLDER)) ?? '';
    return new Issuer(this.#url.replace(/\/v2\.0\/?$/, ''), this.#fetch, this.#report, v1Issuer(tenant));
  }

  /** Fetches JSON from an endpoint: at the `given` URL, or else at the one in the issuer's metadata. */
  async ask(
    name: 'jwks_uri' | 'introspection_endpoint',
    given: string | URL | undefined,
    init?: RequestInit,
  ): Promise<Record<string, unknown>> {
    const url = secureUrl(given ?? (await this.metadata.get())[name], `The ${name} of its metadata`);
    const { ok, status, json } = await this.#request(url, init);
    if (ok && json) return json;
    throw new Error(`${url} answered HTTP ${status}${ok ? ' without a JSON object' : ''}`);
  }

  /** Runs `work`. A failure is reported to `onerror` at a limited rate, and the caller gets a generic 503. */
  async attempt<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof OAuthError) && Date.now() - this.#reportedAt >= REPORT_EVERY_MS) {
        this.#reportedAt = Date.now();
        this.#report(new Error(`The issuer ${this.#url} cannot be used: ${toError(error).message}`));
      }
      throw cannotCheck();
    }
  }

  #request(url: URL, init?: RequestInit): Promise<Reply> {
    return request(url, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) }, this.#fetch);
  }

  async #discover(): Promise<Record<string, unknown>> {
    const urls = buildDiscoveryUrls(this.#url).map(({ url }) => url);
    const metadata = await findDocument(urls, (url) => this.#request(url), {
      schema: metadataSchema,
      requiredMember: 'issuer',
      check: ({ issuer }) => {
        if (!isMetadataOf(this.#name, issuer)) throw new Error(`it names another issuer, ${JSON.stringify(issuer)}`);
      },
    });
    if (metadata) return metadata;
    throw new Error(`it has no metadata at ${urls.join(' or ')}`);
  }
}
