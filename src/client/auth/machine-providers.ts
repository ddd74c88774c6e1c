import type { MaybePromise } from '../../protocol/maybe-promise.js';
import type { FetchLike } from '../../protocol/transport.js';
import type { OAuthClientMetadata, StoredOAuthClientInformation, StoredOAuthTokens } from '../../protocol/types.js';
import { JWT_BEARER_GRANT } from './cross-app.js';
import { DirectProvider } from './direct-provider.js';
import { DpopSession } from './dpop.js';
import { OAuthClientFlowError } from './errors.js';
import { addClientAssertion, createPrivateKeyJwtAuth, type SigningKey } from './private-key-jwt.js';
import type { AddClientAuthentication, GrantContext, OAuthClientProvider, OAuthTuning } from './provider.js';

export type CrossAppAccessContext = GrantContext;
export type AssertionCallback = (context: GrantContext) => MaybePromise<string>;

interface MachineOptions extends Pick<OAuthTuning, 'tokenParams' | 'nonConforming'> {
  clientId: string;
  clientName?: string;
  /** By default, what the server asks for. */
  scope?: string;
  /** The only issuer that may see the credentials. Without it, that is the first one that the server names. */
  expectedIssuer?: string;
  /** Asks for tokens that are bound to a key made for this provider. */
  dpop?: boolean;
  logger?: OAuthClientProvider['sdkLogger'];
}

export interface ClientCredentialsProviderOptions extends MachineOptions {
  clientSecret: string;
}

export interface PrivateKeyJwtProviderOptions extends MachineOptions {
  privateKey: SigningKey;
  algorithm: string;
  /** 300 by default. */
  jwtLifetimeSeconds?: number;
  claims?: Record<string, unknown>;
}

export interface StaticPrivateKeyJwtProviderOptions extends MachineOptions {
  jwtBearerAssertion: string;
}

export interface CrossAppAccessProviderOptions extends MachineOptions {
  /** Gives an ID-JAG, usually from `discoverAndRequestJwtAuthGrant`. */
  assertion: AssertionCallback;
  clientSecret?: string;
  /** The fetch that `assertion` is given. */
  fetchFn?: FetchLike;
}

export interface WorkloadIdentityProviderOptions extends Partial<MachineOptions> {
  /** The workload's JWT. Give a function if the platform rotates it: that is called for each token request. */
  assertion: string | AssertionCallback;
}

/** A provider whose grant needs no user. It keeps its tokens in memory. */
abstract class MachineProvider extends DirectProvider implements OAuthClientProvider {
  readonly clientMetadata: OAuthClientMetadata;
  readonly sdkLogger: OAuthClientProvider['sdkLogger'];
  readonly #client: StoredOAuthClientInformation;
  readonly #wantsDpop: boolean;
  #dpop?: Promise<DpopSession>;
  #tokens?: StoredOAuthTokens;

  constructor(options: Partial<ClientCredentialsProviderOptions>, grant: string, authMethod: string) {
    super(options);
    const { clientId = '', clientSecret, clientName = clientId, scope, expectedIssuer } = options;
    this.clientMetadata = {
      client_name: clientName,
      redirect_uris: [],
      grant_types: [grant],
      token_endpoint_auth_method: authMethod,
      scope,
    };
    this.sdkLogger = options.logger;
    this.#client = { client_id: clientId, client_secret: clientSecret, issuer: expectedIssuer };
    this.#wantsDpop = options.dpop === true;
  }

  clientInformation(): StoredOAuthClientInformation {
    return this.#client;
  }

  tokens(): StoredOAuthTokens | undefined {
    return this.#tokens;
  }

  saveTokens(tokens: StoredOAuthTokens): void {
    this.#tokens = tokens;
  }

  dpop(): Promise<DpopSession> | undefined {
    if (this.#wantsDpop) this.#dpop ??= DpopSession.create();
    return this.#dpop;
  }
}

/** An unset environment variable would otherwise surface as the issuer's `invalid_client`. */
function assertGiven<T>(options: T, ...names: (keyof T & string)[]): T {
  const missing = names.find((name) => !options[name]);
  if (missing) throw new TypeError(`The auth provider's ${missing} is missing or empty`);
  return options;
}

abstract class ClientCredentialsGrant extends MachineProvider {
  constructor(options: MachineOptions, authMethod: string) {
    super(assertGiven(options, 'clientId'), 'client_credentials', authMethod);
  }

  prepareTokenRequest(scope = this.baseScope): URLSearchParams {
    return new URLSearchParams({ grant_type: 'client_credentials', ...(scope && { scope }) });
  }
}

/** The client credentials grant, with a client secret. */
export class ClientCredentialsProvider extends ClientCredentialsGrant {
  constructor(options: ClientCredentialsProviderOptions) {
    super(assertGiven(options, 'clientSecret'), 'client_secret_basic');
  }
}

/** The client credentials grant, with a JWT that is signed for each token request. */
export class PrivateKeyJwtProvider extends ClientCredentialsGrant {
  addClientAuthentication: AddClientAuthentication;

  constructor(options: PrivateKeyJwtProviderOptions) {
    super(assertGiven(options, 'privateKey', 'algorithm'), 'private_key_jwt');
    const { clientId, privateKey, algorithm: alg, jwtLifetimeSeconds: lifetimeSeconds, claims } = options;
    const signer = { issuer: clientId, subject: clientId, privateKey, alg, lifetimeSeconds, claims };
    this.addClientAuthentication = createPrivateKeyJwtAuth(signer);
  }
}

/** The client credentials grant, with a JWT that was signed elsewhere. */
export class StaticPrivateKeyJwtProvider extends ClientCredentialsGrant {
  addClientAuthentication: AddClientAuthentication;

  constructor(options: StaticPrivateKeyJwtProviderOptions) {
    super(assertGiven(options, 'jwtBearerAssertion'), 'private_key_jwt');
    this.addClientAuthentication = (_headers, params) => addClientAssertion(params, options.jwtBearerAssertion.trim());
  }
}

abstract class JwtBearerGrant extends MachineProvider {
  readonly #assertion: string | AssertionCallback;
  readonly #fetchFn: FetchLike | undefined;

  constructor(options: WorkloadIdentityProviderOptions & { clientSecret?: string; fetchFn?: FetchLike }) {
    super(assertGiven(options, 'assertion'), JWT_BEARER_GRANT, options.clientSecret ? 'client_secret_basic' : 'none');
    this.#assertion = options.assertion;
    this.#fetchFn = options.fetchFn;
  }

  async prepareTokenRequest(scope?: string, context?: GrantContext): Promise<URLSearchParams> {
    if (!context) throw new OAuthClientFlowError('This grant needs to know its issuer: use auth() or fetchToken()');
    const source = this.#assertion;
    const fetchFn = this.#fetchFn ?? context.fetchFn;
    const assertion = typeof source === 'string' ? source : await source({ ...context, fetchFn });
    return new URLSearchParams({ grant_type: JWT_BEARER_GRANT, assertion: assertion.trim(), ...(scope && { scope }) });
  }
}

/** Enterprise-managed authorization: the company's identity provider vouches for the user with an ID-JAG. */
export class CrossAppAccessProvider extends JwtBearerGrant {
  constructor(options: CrossAppAccessProviderOptions) {
    super(assertGiven(options, 'clientId'));
  }
}

/** Workload identity federation: the JWT that a platform gives a workload is traded for an access token. */
export class WorkloadIdentityProvider extends JwtBearerGrant {}
