import { DirectProvider } from '../../../client/auth/direct-provider.js';
import type { DpopSession } from '../../../client/auth/dpop.js';
import type { LoginChannel, OAuthClientProvider } from '../../../client/auth/provider.js';
import type { OAuthClientMetadata, StoredOAuthClientInformation, StoredOAuthTokens } from '../../../protocol/types.js';
import type { InteractiveLoginOptions } from './options.js';
import type { Login, TokenFile } from './token-file.js';

/** An OAuth provider that keeps one server's login in the token file. File and socket code loads on first use. */
export class FileProvider extends DirectProvider implements OAuthClientProvider {
  readonly clientMetadata: OAuthClientMetadata;
  readonly clientMetadataUrl: string | undefined;
  readonly saveClientInformation: OAuthClientProvider['saveClientInformation'];
  readonly #options: InteractiveLoginOptions;
  readonly #resource: string;
  readonly #app: string;
  /** Cached, so that a request need not read the file. It is read again after the server refuses a token. */
  #current?: { tokens: StoredOAuthTokens | undefined };
  /** The issuer that the flow asked about last. */
  #issuer?: string;
  /** A new registration, held until its tokens are saved, so the file never pairs tokens with another client. */
  #newClient?: StoredOAuthClientInformation;
  #dpop?: DpopSession;

  constructor(resource: string, options: InteractiveLoginOptions) {
    super(options);
    const { clientName = 'mcpwire', clientId } = options;
    this.#options = options;
    this.#resource = resource;
    this.#app = clientId ?? options.clientMetadataUrl ?? clientName;
    this.clientMetadata = {
      client_name: clientName,
      redirect_uris: [],
      grant_types: ['authorization_code', 'refresh_token'],
      response_types: ['code'],
      token_endpoint_auth_method: 'none',
    };
    this.clientMetadataUrl = options.clientMetadataUrl;
    if (clientId) return;
    this.saveClientInformation = (client) => {
      this.#newClient = client;
    };
  }

  async clientInformation(context?: { issuer: string }): Promise<StoredOAuthClientInformation | undefined> {
    const { clientId, clientSecret, expectedIssuer } = this.#options;
    if (!clientId) return (await this.#read(context?.issuer))?.client;
    // A client secret is bound to its first issuer for every server. An id without a secret may be used with several.
    const { logins } = await (await this.#file()).read();
    const first = (await this.#read()) ?? logins.findLast(({ app }) => clientSecret && app === clientId);
    return { client_id: clientId, client_secret: clientSecret, issuer: expectedIssuer ?? first?.issuer };
  }

  async tokens(context?: { issuer: string }): Promise<StoredOAuthTokens | undefined> {
    if (context || !this.#current) {
      const login = await this.#read(context?.issuer);
      this.#issuer = context?.issuer ?? login?.issuer;
      this.#current = { tokens: login?.tokens };
    }
    return this.#current.tokens;
  }

  async saveTokens(tokens: StoredOAuthTokens, context?: { issuer: string }): Promise<void> {
    const issuer = context?.issuer ?? tokens.issuer;
    if (!issuer) throw new TypeError('Tokens are kept by issuer, and these name none');
    const client = this.#newClient;
    this.#newClient = undefined;
    await this.#change(issuer, { tokens, ...(client && { client }) });
    this.#current = { tokens };
  }

  async invalidateCredentials(scope: 'all' | 'client' | 'tokens' | 'verifier' | 'discovery'): Promise<void> {
    if (scope === 'all') await this.logout();
    const isStored = scope === 'client' || scope === 'tokens';
    if (isStored && this.#issuer) await this.#change(this.#issuer, { [scope]: undefined });
    this.#current = undefined;
  }

  logout(): Promise<boolean> {
    return this.withLock(async () => {
      const found = (await this.#read()) !== undefined;
      await (await this.#file()).update(({ logins }) => ({ logins: logins.filter((login) => !this.#owns(login)) }));
      this.#current = undefined;
      return found;
    });
  }

  async withLock<T>(work: () => Promise<T>): Promise<T> {
    return (await this.#file()).withLock(`${this.#app} ${this.#resource}`, work);
  }

  async beginLogin(registeredRedirectUrl?: string): Promise<LoginChannel> {
    const { openCallback } = await import('./callback.js');
    return openCallback(this.#options, registeredRedirectUrl);
  }

  async dpop(): Promise<DpopSession | undefined> {
    if (this.#options.dpop) this.#dpop ??= await (await this.#file()).dpopSession();
    return this.#dpop;
  }

  async #file(): Promise<TokenFile> {
    const { TokenFile } = await import('./token-file.js');
    return new TokenFile(this.#options.tokenFile);
  }

  #owns(login: Login, issuer = login.issuer): boolean {
    return login.resource === this.#resource && login.app === this.#app && login.issuer === issuer;
  }

  /** The login with an issuer, or else the latest with any. */
  async #read(issuer?: string): Promise<Login | undefined> {
    const { logins } = await (await this.#file()).read();
    return logins.find((login) => this.#owns(login, issuer));
  }

  async #change(issuer: string, changes: Pick<Login, 'client' | 'tokens'>): Promise<void> {
    await (await this.#file()).update(({ logins }) => {
      const old = logins.find((login) => this.#owns(login, issuer));
      const changed = { resource: this.#resource, issuer, app: this.#app, ...old, ...changes };
      return { logins: [changed, ...logins.filter((login) => login !== old)] };
    });
  }
}
