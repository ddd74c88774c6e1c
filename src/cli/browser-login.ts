import { interactiveLogin } from '../adapters/node/login/index.js';
import type { UrlEntry } from '../gateway/types.js';
import type { UrlTarget } from '../host/config/target.js';
import { offerPage } from './questions.js';
import { hasTerminal } from './terminal.js';

/** Lets the user log in when the server asks, unless the entry has credentials of its own. */
export function withLogin({ login, ...entry }: UrlTarget, { open = false, waits = false }): UrlEntry {
  if (new Headers(entry.headers).has('authorization')) return entry;
  const { host } = new URL(entry.url);
  const openBrowser = (url: URL): Promise<unknown> => {
    if (open || waits || hasTerminal()) return offerPage(`To log in to ${host}, visit:`, url, open);
    throw new Error('It needs a login. Run this once at a terminal, or pass --open, or a token with --header.');
  };
  return { ...entry, authProvider: interactiveLogin({ ...login, openBrowser }) };
}
