/** What a server's `WWW-Authenticate` header asks for. */
export interface Challenge {
  resourceMetadataUrl?: URL;
  scope?: string;
  error?: string;
  errorDescription?: string;
}

/** Matches one token of the header: a scheme name, or a `name=value` parameter with a quoted or bare value. */
const PART = /([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"?|([^\s,]*)))?/g;

/** Reads the Bearer and DPoP challenges of a header, and ignores those of other schemes. */
export function parseChallenge(header: string | null | undefined): Challenge {
  const params = new Map<string, string>();
  let scheme = '';
  for (const [, word = '', quoted, bare] of (header ?? '').matchAll(PART)) {
    const name = word.toLowerCase();
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare;
    if (value === undefined) scheme = name;
    else if (value && (scheme === 'bearer' || scheme === 'dpop')) {
      // The first value wins, except `use_dpop_nonce`: that error is cheap to fix, so it overrides the other's.
      if (!params.has(name) || value === 'use_dpop_nonce') params.set(name, value);
    }
  }
  const metadataUrl = params.get('resource_metadata') ?? '';
  return {
    resourceMetadataUrl: URL.canParse(metadataUrl) ? new URL(metadataUrl) : undefined,
    scope: params.get('scope'),
    error: params.get('error'),
    errorDescription: params.get('error_description'),
  };
}

/** Reads the challenge of a 401 or 403. */
export function extractWWWAuthenticateParams(response: Response): Challenge {
  return parseChallenge(response.headers.get('www-authenticate'));
}

/** Where a 401 or 403 says that the server's metadata is. */
export function extractResourceMetadataUrl(response: Response): URL | undefined {
  return extractWWWAuthenticateParams(response).resourceMetadataUrl;
}
