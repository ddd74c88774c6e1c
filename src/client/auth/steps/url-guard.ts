// Checks the URLs that OAuth metadata names, so that a server cannot send the client to an insecure or private host.
import { isSecureUrl, OAuthClientFlowError } from '../../../protocol/oauth/request.js';
import { PRIVATE_ADDRESS, referralFault } from '../../../util/address.js';

export function assertSecureUrl(value: string | URL, what = 'token endpoint'): URL {
  const url = new URL(value);
  if (isSecureUrl(url)) return url;
  throw new OAuthClientFlowError(`Refused the ${what} ${JSON.stringify(url)}: it is neither https nor on loopback`);
}

/**
 * Throws if `source` may not direct the client to `target`. Host names are not resolved. A public server must give
 * https URLs, so a public name that resolves to a private host fails the TLS certificate check.
 */
export function assertMayReferTo(source: string | URL, target: string | URL, allowPrivate = false): void {
  const from = new URL(source);
  const fault = URL.canParse(target) ? referralFault(from, new URL(target), allowPrivate) : 'it is not a URL';
  if (!fault) return;
  const hint = fault === PRIVATE_ADDRESS ? ' (see nonConforming.allowPrivateAddresses)' : '';
  throw new OAuthClientFlowError(`Refused ${JSON.stringify(target)}, named by ${from.origin}: ${fault}${hint}`);
}
