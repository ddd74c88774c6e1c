// The server's own headers and query parameters, and the names that no argument may set.
import type { ServerContext } from '../../../server/index.js';
import { type ApiDocument, recordOf } from '../document/document.js';
import type { OpenApiOptions, RequestValues } from '../options.js';

const CREDENTIAL_HEADER =
  /(?:^|[-_])(?:auth|authorization|authentication|cookie|secret|password|(?:api|access|secret|subscription)[-_]?key|(?:x|api|auth|access|private|security|session)[-_]?token)$/i;
/** Headers that frame or route a request. */
const TRANSPORT_HEADER =
  /^(?:accept|accept-encoding|content-(?:type|length)|host|connection|keep-alive|transfer-encoding|te|trailer|upgrade|expect|forwarded|x-forwarded-.*|x-(?:http-)?method(?:-override)?)$/i;
/** Shorter secrets are not redacted, since they are likely to occur in a response by chance. */
const SHORTEST_SECRET = 8;

/** The configured headers and query parameters, resolved for one call. */
export interface CallCredentials {
  headers: Record<string, string>;
  query: Record<string, string>;
  /** Removes the secrets among them from a text, since some APIs repeat the request in their response. */
  redact(text: string): string;
}

/** Resolves the configured headers and query for each call, and knows which parameters no argument may set. */
export class Credentials {
  readonly #options: OpenApiOptions;
  /** The document's API keys, as `header:x-key`. */
  readonly #apiKeys: Set<string>;
  readonly #configured: Set<string>;

  constructor(document: ApiDocument, options: OpenApiOptions) {
    this.#options = options;
    const apiKeys = Object.values(document.securitySchemes)
      .map(recordOf)
      .filter(({ type }) => type === 'apiKey');
    this.#apiKeys = new Set(apiKeys.map((scheme) => keyOf(scheme.in, scheme.name)));
    this.#configured = new Set([
      ...Object.keys(options.headers ?? {}).map((name) => keyOf('header', name)),
      ...Object.keys(options.query ?? {}).map((name) => keyOf('query', name)),
    ]);
    checkHeaders(fixedValues(options.headers));
  }

  /** Whether only the server may set this parameter. */
  isReserved(location: string, name: string): boolean {
    if (this.#configured.has(keyOf(location, name)) || this.#isSecret(location, name)) return true;
    return location === 'header' && TRANSPORT_HEADER.test(name);
  }

  async forCall(ctx: ServerContext): Promise<CallCredentials> {
    const headers = checkHeaders(await valuesFor(this.#options.headers, ctx));
    const query = await valuesFor(this.#options.query, ctx);
    const secrets = [
      ...Object.entries(headers).filter(([name]) => this.#isSecret('header', name)),
      ...Object.entries(query).filter(([name]) => this.#isSecret('query', name) || /key|token|secret|sig/i.test(name)),
    ]
      .map(([, value]) => value.trim().replace(/^\w+ /, ''))
      .filter(({ length }) => length >= SHORTEST_SECRET)
      .flatMap((secret) => [secret, encodeURIComponent(secret)]);
    return {
      headers,
      query,
      redact: (text) => secrets.reduce((left, each) => left.replaceAll(each, '[redacted]'), text),
    };
  }

  #isSecret(location: string, name: string): boolean {
    return this.#apiKeys.has(keyOf(location, name)) || (location === 'header' && CREDENTIAL_HEADER.test(name));
  }
}

function keyOf(location: unknown, name: unknown): string {
  return `${location}:${name}`.toLowerCase();
}

/** The values that are constants, leaving out those that a function computes for each call. */
export function fixedValues(values: RequestValues = {}): Record<string, string> {
  const fixed = Object.entries(values).filter(([, value]) => value !== undefined && typeof value !== 'function');
  return Object.fromEntries(fixed.map(([name, value]) => [name, String(value)]));
}

async function valuesFor(values: RequestValues | undefined, ctx: ServerContext): Promise<Record<string, string>> {
  if (typeof values === 'function') return fixedValues(await values(ctx));
  const entries = Object.entries(values ?? {}).map(async ([name, value]) => [
    name,
    typeof value === 'function' ? await value(ctx) : value,
  ]);
  return fixedValues(Object.fromEntries(await Promise.all(entries)));
}

/** Throws for an invalid header, naming only the header. The runtime's own error would quote the secret value. */
function checkHeaders(headers: Record<string, string>): Record<string, string> {
  for (const [name, value] of Object.entries(headers)) {
    try {
      new Headers().set(name, value);
    } catch {
      throw new TypeError(`"headers" has an invalid name or value for "${name}": it must be plain text on one line`);
    }
  }
  return headers;
}
