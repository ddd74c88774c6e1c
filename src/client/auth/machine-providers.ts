// OAuth providers for programs with no user to log in: client credentials, signed JWTs and token exchange.
import type { FetchLike } from '../../protocol/transport/transport.js';
import type { OAuthClientMetadata, StoredOAuthClientInformation, StoredOAuthTokens } from '../../protocol/types.js';
import { andThen, type MaybePromise } from '../../util/maybe-promise.js';
import { DirectProvider } from './direct-provider.js';
import { DpopSession } from './dpop.js';
import { OAuthClientFlowError } from './errors.js';
import type { AddClientAuthentication, GrantContext, OAuthClientProvider, OAuthTuning } from './provider.js';
import {
  type AssertionOptions,
  addClientAssertion,
  createPrivateKeyJwtAuth,
  type SigningKey,
} from './steps/private-key-jwt.js';
import { JWT_BEARER_GRANT } from './steps/token-endpoint.js';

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

export interface PrivateKeyJwtProviderOptions extends MachineOptions, AssertionOptions {
  privateKey: SigningKey;
  algorithm: string;
  /** 300 by default. */
  jwtLifetimeSeconds?: number;
}

export interface StaticPrivateKeyJwtProviderOptions extends MachineOptions {
  jwtBearerAssertion: string;
}

export interface CrossAppAccessProviderOptions extends MachineOptions {
  /** Returns an identity assertion grant (ID-JAG), usually from `discoverAndRequestJwtAuthGrant`. */
  assertion: AssertionCallback;
  clientSecret?: string;
  /** The fetch that `assertion` is given. */
  fetchFn?: FetchLike;
}

export interface WorkloadIdentityProviderOptions extends Partial<MachineOptions> {
  /** The workload's JWT. Give a function if the platform rotates it: that is called for each token request. */
  assertion: string | AssertionCallback;
}

type AnyMachineOptions = Partial<Omit<CrossAppAccessProviderOptions, 'assertion'> & WorkloadIdentityProviderOptions>;

/** A provider whose grant needs no user: its assertion if it has one, else client credentials. Tokens stay in memory. */
abstract class MachineProvider extends DirectProvider implements OAuthClientProvider {
  readonly clientMetadata: OAuthClientMetadata;
  readonly sdkLogger: OAuthClientProvider['sdkLogger'];
  readonly addClientAuthentication: AddClientAuthentication | undefined;
  readonly #options: AnyMachineOptions;
  #dpop?: Promise<DpopSession>;
  #tokens?: StoredOAuthTokens;

  constructor(options: AnyMachineOptions, required: string[], signer?: AddClientAuthentication) {
    super(options);
    // Fail early on an empty option, such as an unset environment variable, rather than with `invalid_client`.
    const missing = required.find((name) => !Reflect.get(options, name));
    if (missing) throw new TypeError(`The auth provider's ${missing} is missing or empty`);
    const secretMethod = options.clientSecret ? 'client_secret_basic' : 'none';
    this.clientMetadata = {
      client_name: options.clientName ?? options.clientId,
      redirect_uris: [],
      grant_types: [options.assertion ? JWT_BEARER_GRANT : 'client_credentials'],
      token_endpoint_auth_method: signer ? 'private_key_jwt' : secretMethod,
      scope: options.scope,
    };
    this.sdkLogger = options.logger;
    this.addClientAuthentication = signer;
    this.#options = options;
  }

  clientInformation(): StoredOAuthClientInformation {
    const { clientId = '', clientSecret, expectedIssuer } = this.#options;
    return { client_id: clientId, client_secret: clientSecret, issuer: expectedIssuer };
  }

  tokens(): StoredOAuthTokens | undefined {
    return this.#tokens;
  }

  saveTokens(tokens: StoredOAuthTokens): void {
    this.#tokens = tokens;
  }

  dpop(): Promise<DpopSession> | undefined {
    if (this.#options.dpop) this.#dpop ??= DpopSession.create();
    return this.#dpop;
  }

  prepareTokenRequest(scope = this.baseScope, context?: GrantContext): MaybePromise<URLSearchParams> {
    const { assertion, fetchFn } = this.#options;
    const scoped = scope ? { scope } : undefined;
    if (!assertion) return new URLSearchParams({ grant_type: 'client_credentials', ...scoped });
    if (!context) throw new OAuthClientFlowError('This grant needs to know its issuer: use auth()');
    return andThen(
      typeof assertion === 'string' ? assertion : assertion({ ...context, fetchFn: fetchFn ?? context.fetchFn }),
      (jwt) => new URLSearchParams({ grant_type: JWT_BEARER_GRANT, assertion: jwt.trim(), ...scoped }),
    );
  }
}

/**
 * An `authProvider` for a program with no user. It uses the client credentials grant with a client secret.
 * @example
 * await client.connect(url, { authProvider: new ClientCredentialsProvider({ clientId, clientSecret }) });
 */
export class ClientCredentialsProvider extends MachineProvider {
  constructor(options: ClientCredentialsProviderOptions) {
    super(options, ['clientId', 'clientSecret']);
  }
}

/**
 * The client credentials grant, with a JWT that is signed for each token request.
 * @example
 * const authProvider = new PrivateKeyJwtProvider({ clientId: 'reports', privateKey, algorithm: 'ES256', expectedIssuer });
 */
export class PrivateKeyJwtProvider extends MachineProvider {
  constructor(options: PrivateKeyJwtProviderOptions) {
    const { clientId, algorithm: alg, jwtLifetimeSeconds: lifetimeSeconds } = options;
    const signer = { ...options, issuer: clientId, subject: clientId, alg, lifetimeSeconds };
    super(options, ['clientId', 'privateKey', 'algorithm'], createPrivateKeyJwtAuth(signer));
  }
}

/** The client credentials grant, with a JWT that was signed elsewhere. */
export class StaticPrivateKeyJwtProvider extends MachineProvider {
  constructor(options: StaticPrivateKeyJwtProviderOptions) {
    const signer: AddClientAuthentication = (_, params) =>
      addClientAssertion(params, options.jwtBearerAssertion.trim());
    super(options, ['clientId', 'jwtBearerAssertion'], signer);
  }
}

/** Enterprise-managed authorization: the company's identity provider issues an ID-JAG for the user. */
export class CrossAppAccessProvider extends MachineProvider {
  constructor(options: CrossAppAccessProviderOptions) {
    super(options, ['clientId', 'assertion']);
  }
}

/** Workload identity federation: the JWT that a platform gives a workload is exchanged for an access token. */
export class WorkloadIdentityProvider extends MachineProvider {
  constructor(options: WorkloadIdentityProviderOptions) {
    super(options, ['assertion']);
  }
}
