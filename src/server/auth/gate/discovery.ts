import { DPOP_SUPPORTED_ALGS } from '../../../protocol/oauth/oauth.js';
import type { OAuthProtectedResourceMetadata } from '../../../protocol/types.js';
import type { HttpRequest, HttpResponse } from '../../http/request-response.js';
import type { AccessTokens } from '../access-tokens.js';
import {
  ANY_ORIGIN,
  documentReply,
  getOAuthProtectedResourceMetadataUrl,
  ISSUER_METADATA_PATH,
  RESOURCE_METADATA_PATH,
  routeOf,
} from '../metadata.js';
import type { AuthOptions } from '../options.js';
import type { ItemScopes } from './item-scopes.js';

/** What an entry of `auth` says about logging in. */
type Entry = Partial<AuthOptions>;

/** Serves the OAuth discovery documents, and chooses the scopes that a login challenge names. */
export class Discovery {
  /** The address of the protected-resource metadata. Undefined if no entry names the server's URL. */
  readonly url: string | undefined;
  readonly needsDpop: boolean;
  readonly itemScopes: ItemScopes;
  readonly #entries: Entry[];
  /** The entry whose scopes are named: clients log in at the first authorization server of the list. */
  readonly #main: Entry;
  readonly #tokens: AccessTokens[];

  constructor(entries: Entry[], tokens: AccessTokens[], itemScopes: ItemScopes) {
    const located = entries.filter(({ resource }) => resource);
    this.#entries = entries;
    this.#main = located.find(({ issuer }) => isServer(issuer)) ?? located[0] ?? {};
    this.#tokens = tokens;
    this.url = this.#main.resource && getOAuthProtectedResourceMetadataUrl(this.#main.resource);
    this.needsDpop = this.#main.dpop?.required ?? false;
    this.itemScopes = itemScopes;
  }

  /** The scopes for a 401 challenge. Clients request exactly these, or `scopes_supported` if there are none. */
  loginScopes(itemScopes: readonly string[] | undefined): readonly string[] {
    const { requiredScopes = [], scopesSupported = [] } = this.#main;
    if (itemScopes?.length === 0) return requiredScopes;
    const supported = requiredScopes.length === 0 || !itemScopes ? scopesSupported : [];
    return [...new Set([...requiredScopes, ...supported, ...(itemScopes ?? [])])];
  }

  async serve(request: HttpRequest, response: HttpResponse): Promise<void> {
    const route = routeOf(request.url);
    const remote = this.#tokens.find(({ options }) => options === this.#main)?.remoteIssuer;
    let document: object | undefined;
    if (this.url && (route === RESOURCE_METADATA_PATH || route === routeOf(this.url))) {
      document = this.#resourceMetadata(await this.itemScopes());
    } else if (route === ISSUER_METADATA_PATH && remote) {
      // Clients of 2025-03-26 look for the issuer's metadata at the server's own origin.
      document = await remote.metadata.get().catch(() => undefined);
      if (!document) return response.send(503, { ...ANY_ORIGIN, 'retry-after': '1' });
    } else return response.send(404, ANY_ORIGIN);
    const reply = documentReply(document, request.method, request.header('access-control-request-headers'));
    response.send(reply.status, reply.headers, reply.body);
  }

  #resourceMetadata(itemScopes: string[] = []): OAuthProtectedResourceMetadata {
    const { resource, requiredScopes, scopesSupported = requiredScopes, resourceName, dpop } = this.#main;
    const scopes = [...new Set([...(scopesSupported ?? []), ...itemScopes])];
    const issuers = [...new Set(this.#entries.map(({ issuer }) => issuer).filter(isServer))];
    return {
      resource: String(resource),
      authorization_servers: issuers.length > 0 ? issuers : undefined,
      scopes_supported: scopes.length > 0 ? scopes : undefined,
      bearer_methods_supported: ['header'],
      resource_name: resourceName,
      dpop_signing_alg_values_supported: this.#tokens.length > 0 ? [...DPOP_SUPPORTED_ALGS] : undefined,
      dpop_bound_access_tokens_required: dpop?.required,
    };
  }
}

function isServer(issuer: string | undefined): issuer is string {
  return /^https?:/i.test(issuer ?? '');
}
