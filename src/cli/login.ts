// The login of a server at a URL: its options on the command line, and advice when one of them is needed.
import { checkLogin, type LoginSettings } from '../host/config/target.js';
import { expandVariables, type Flags, usageError } from './command-line.js';

export const LOGIN_OPTIONS = {
  'client-id': { type: 'string' },
  'client-secret': { type: 'string' },
  'client-metadata-url': { type: 'string' },
  'login-scope': { type: 'string', multiple: true },
  'login-issuer': { type: 'string' },
  'login-param': { type: 'string', multiple: true },
  'redirect-url': { type: 'string' },
  'assume-pkce': { type: 'boolean' },
  'omit-resource': { type: 'boolean' },
  'allow-private-addresses': { type: 'boolean' },
  dpop: { type: 'boolean' },
} as const;

/** Advice in the library's errors, each with the CLI flag and the `oauth` config key to suggest in its place. */
const ADVICE: [text: string, verb: string, flag: keyof typeof LOGIN_OPTIONS, key: string][] = [
  ["set the provider's nonConforming.assumePkce", 'pass', 'assume-pkce', 'assumePkce'],
  ['see nonConforming.allowPrivateAddresses', 'see', 'allow-private-addresses', 'allowPrivateAddresses'],
  ["turn on the provider's dpop", 'pass', 'dpop', 'dpop'],
  ['give the provider that client id', 'pass its id with', 'client-id', 'clientId'],
];

/** An error message whose advice names the command's options in place of the library's. */
export function withLoginAdvice(message: string): string {
  const [text, verb, flag, key] = ADVICE.find(([advice]) => message.includes(advice)) ?? [];
  return text ? message.replace(text, `${verb} --${flag}, or "${key}" under "oauth" in a configuration file`) : message;
}

/** The first login option that was given. */
export function findLoginFlag(flags: Flags<typeof LOGIN_OPTIONS>): string | undefined {
  return Object.keys(flags).find((name) => Object.hasOwn(LOGIN_OPTIONS, name));
}

export function readLoginFlags(flags: Flags<typeof LOGIN_OPTIONS>): LoginSettings {
  const text = (name: 'client-id' | 'client-secret'): string | undefined => {
    const value = flags[name] && expandVariables(flags[name], `--${name}`).trim();
    if (value === '') throw usageError(`--${name} is empty.`);
    return value;
  };
  const params = (flags['login-param'] ?? []).map((pair) => {
    const [, name, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (!name) throw usageError(`--login-param takes name=value, not "${pair}".`);
    return [name, value];
  });
  const login: LoginSettings = {
    clientId: text('client-id'),
    clientSecret: text('client-secret'),
    clientMetadataUrl: flags['client-metadata-url'],
    scope: flags['login-scope']?.join(' '),
    expectedIssuer: flags['login-issuer'],
    authorizationParams: Object.fromEntries(params),
    redirectUrl: flags['redirect-url'],
    dpop: flags.dpop,
    nonConforming: {
      assumePkce: flags['assume-pkce'],
      omitResource: flags['omit-resource'],
      allowPrivateAddresses: flags['allow-private-addresses'],
    },
  };
  return checkLogin(login, (cause) => {
    throw usageError(`${cause}.`);
  });
}
