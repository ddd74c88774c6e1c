// Finds an operation's base URL in the document's `servers`.
import { memoize } from '../../../util/memo.js';
import { type ApiDocument, type DocumentNode, recordOf, textOf } from './document.js';
import { PATH_VARIABLE } from './inputs.js';
import type { Operation } from './operations.js';

const HOST_WITHOUT_SCHEME = /^(?:[\w-]+\.)+[a-z]{2,}(?::\d+)?(?:\/|$)/i;

/** The first of an operation's servers whose URL is absolute, or can be made so. */
export function serverOf(document: ApiDocument, { pathItem, node }: Operation): URL | undefined {
  const servers = document.serversOf(pathItem, node);
  return servers.length > 0
    ? firstAbsolute(document)(servers)
    : document.networkUrl && new URL('/', document.networkUrl);
}

/** Picks the first usable HTTP URL of a server list. Memoized, since most operations share the document's list. */
const firstAbsolute = /* @__PURE__ */ memoize(({ networkUrl: base }: ApiDocument) =>
  memoize((servers: unknown[]): URL | undefined =>
    servers
      .map((server) => addressOf(recordOf(server)))
      .map((address) =>
        base ? address : address.replace(/^\/\//, 'https://').replace(HOST_WITHOUT_SCHEME, 'https://$&'),
      )
      .filter((address) => !address.includes('{') && URL.canParse(address, base))
      .map((address) => new URL(address, base))
      .find(({ protocol }) => /^https?:$/.test(protocol)),
  ),
);

/** The error for a document with no usable server URL. It names the base path that `baseUrl` must include. */
export function noServerError(document: ApiDocument, { pathItem, node }: Operation): TypeError {
  const address = addressOf(recordOf(document.serversOf(pathItem, node)[0]));
  const ending = /^\/[^/]/.test(address) ? ` that ends in ${address}` : '';
  return new TypeError(`The document names no server with an absolute URL. Give a "baseUrl"${ending}`);
}

/** A server's URL, with the default of each variable filled in. */
function addressOf({ url, variables }: DocumentNode): string {
  const fill = (whole: string, name: string): string => String(recordOf(recordOf(variables)[name]).default ?? whole);
  return (textOf(url) ?? '/').replace(PATH_VARIABLE, fill);
}
