import type { InteractiveLoginOptions } from '../../adapters/node/login/index.js';
import type { CommandEntry, UrlEntry } from '../../gateway/types.js';
import { isLoopbackHost, parseUrl } from '../../util/address.js';
import { orUndefined } from '../../util/maybe-promise.js';

export type LoginSettings = Omit<InteractiveLoginOptions, 'openBrowser'>;
export type UrlTarget = UrlEntry & { login?: LoginSettings };
/** A server as the command line or a file describes it. */
export type Target = CommandEntry | UrlTarget;

export function isUrl(word: string): boolean {
  return /^(?:https?|wss?):\/\//i.test(word);
}

export function isValidHeader(name: string, value: string): boolean {
  return orUndefined(() => new Headers([[name, value]]).has(name)) ?? false;
}

export function checkLogin(login: LoginSettings, fail: (cause: string) => never): LoginSettings {
  const { clientId, clientSecret, redirectUrl } = login;
  if (clientSecret && !clientId) fail('A client secret needs its client id');
  const url = parseUrl(String(redirectUrl));
  if (redirectUrl && !(url?.protocol === 'http:' && isLoopbackHost(url.hostname))) {
    fail(`The redirect URL must be on this machine, such as http://127.0.0.1:8976/callback, not ${redirectUrl}`);
  }
  return login;
}
