import type { Store } from '../../backend/backend.js';
import type { AccessTokens } from './access-tokens.js';
import type { Logins } from './logins.js';
import type { SignInOptions } from './options.js';
import type { Keys } from './storage/keys.js';

/** The dependencies that the parts of the authorization server share. */
export interface Services {
  options: SignInOptions;
  keys: Keys;
  store: Store;
  logins: Logins;
  tokens: AccessTokens;
  /** The scopes that the server's tools, prompts and resources require. */
  scopes(): Promise<string[]>;
  report(error: unknown): void;
}
