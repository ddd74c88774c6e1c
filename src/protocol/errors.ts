import { type MaybePromise, recover } from '../util/maybe-promise.js';
import { keepDigits } from './messages/json.js';
import type { ClientCapabilities, ElicitRequestURLParams, JSONRPCErrorResponse, RequestId } from './types.js';

export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;
export const METHOD_NOT_FOUND = -32601;
export const INVALID_PARAMS = -32602;
export const INTERNAL_ERROR = -32603;

/**
 * The base of our errors. Each subclass names itself in `brand`, so that `instanceof` also holds
 * between the ESM and CommonJS copies of the package in one process.
 */
export class BrandedError extends Error {
  static readonly brand: string = 'Error';
  override name: string = (this.constructor as typeof BrandedError).brand;

  static isInstance<T extends abstract new (...args: never[]) => unknown>(
    this: T,
    value: unknown,
  ): value is InstanceType<T> {
    // biome-ignore lint/complexity/noThisInStatic: `this` is the subclass that is asked about
    return value instanceof this;
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: `this` is the subclass that is asked about
    return value instanceof Error && descendsFrom(value.constructor, this);
  }
}

function descendsFrom(actual: unknown, expected: typeof BrandedError): boolean {
  const brand = Object.hasOwn(expected, 'brand') ? expected.brand : undefined;
  for (let type = actual as typeof BrandedError | null; type; type = Object.getPrototypeOf(type)) {
    if (type === expected || (brand !== undefined && type.brand === brand)) return true;
  }
  return false;
}

/** The JSON-RPC error codes that the protocol defines. */
export const ProtocolErrorCode = {
  ParseError: PARSE_ERROR,
  InvalidRequest: INVALID_REQUEST,
  MethodNotFound: METHOD_NOT_FOUND,
  InvalidParams: INVALID_PARAMS,
  InternalError: INTERNAL_ERROR,
  ResourceNotFound: -32002,
  HeaderMismatch: -32020,
  MissingRequiredClientCapability: -32021,
  UnsupportedProtocolVersion: -32022,
  UrlElicitationRequired: -32042,
} as const;
export type ProtocolErrorCode = (typeof ProtocolErrorCode)[keyof typeof ProtocolErrorCode];

/**
 * A JSON-RPC error. When a handler throws it, the caller receives its code, message and data.
 * @example
 * throw new ProtocolError(ProtocolErrorCode.InvalidParams, 'Unknown cursor');
 */
export class ProtocolError extends BrandedError {
  static override readonly brand: string = 'ProtocolError';
  override name = 'ProtocolError';
  readonly code: number;
  readonly data?: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }

  /** The most specific class for an error that a peer sent. Its code and data stay as they came. */
  static fromError(code: number, message: string, data?: unknown): ProtocolError {
    const error = new ProtocolError(code, message, data);
    const type = subclassFor(code, Object(data));
    return type ? Object.setPrototypeOf(error, type.prototype) : error;
  }
}

function subclassFor(code: number, data: Record<string, unknown>): { prototype: object } | undefined {
  const codes = ProtocolErrorCode;
  const isAboutResource = code === codes.InvalidParams || code === codes.ResourceNotFound;
  if (isAboutResource && typeof data.uri === 'string') return ResourceNotFoundError;
  if (code === codes.UrlElicitationRequired && Array.isArray(data.elicitations)) return UrlElicitationRequiredError;
  if (code === codes.UnsupportedProtocolVersion && Array.isArray(data.supported))
    return UnsupportedProtocolVersionError;
  const lacksCapability = code === codes.MissingRequiredClientCapability && data.requiredCapabilities;
  return lacksCapability ? MissingRequiredClientCapabilityError : undefined;
}

/**
 * No resource is at this URI. It is sent as -32602, with the URI in `data`.
 * @example
 * if (!note) throw new ResourceNotFoundError(uri.href);
 */
export class ResourceNotFoundError extends ProtocolError {
  static override readonly brand: string = 'ResourceNotFoundError';
  declare readonly data: { uri: string };

  constructor(uri: string, message = `Resource not found: ${uri}`) {
    super(INVALID_PARAMS, message, { uri });
  }

  get uri(): string {
    return this.data.uri;
  }
}

/** The user must visit these URLs before the request can succeed. */
export class UrlElicitationRequiredError extends ProtocolError {
  static override readonly brand: string = 'UrlElicitationRequiredError';
  declare readonly data: { elicitations: ElicitRequestURLParams[] };

  constructor(elicitations: ElicitRequestURLParams[], message = 'URL elicitation required') {
    super(ProtocolErrorCode.UrlElicitationRequired, message, { elicitations });
  }

  get elicitations(): ElicitRequestURLParams[] {
    return this.data.elicitations;
  }
}

export interface UnsupportedProtocolVersionErrorData {
  supported: string[];
  requested: string;
}

/** The server does not speak the requested revision. `supported` lists those that it does. */
export class UnsupportedProtocolVersionError extends ProtocolError {
  static override readonly brand: string = 'UnsupportedProtocolVersionError';
  declare readonly data: UnsupportedProtocolVersionErrorData;

  constructor(
    data: UnsupportedProtocolVersionErrorData,
    message = `Unsupported protocol version: ${data.requested} (supported: ${data.supported.join(', ')})`,
  ) {
    super(ProtocolErrorCode.UnsupportedProtocolVersion, message, data);
  }

  get supported(): string[] {
    return this.data.supported;
  }

  get requested(): string {
    return this.data.requested;
  }
}

export interface MissingRequiredClientCapabilityErrorData {
  requiredCapabilities: ClientCapabilities;
}

/** The request needs a capability that the client has not declared. */
export class MissingRequiredClientCapabilityError extends ProtocolError {
  static override readonly brand: string = 'MissingRequiredClientCapabilityError';
  declare readonly data: MissingRequiredClientCapabilityErrorData;

  constructor(
    data: MissingRequiredClientCapabilityErrorData,
    message = `The client lacks a required capability: ${JSON.stringify(data.requiredCapabilities)}`,
  ) {
    super(ProtocolErrorCode.MissingRequiredClientCapability, message, data);
  }

  get requiredCapabilities(): ClientCapabilities {
    return this.data.requiredCapabilities;
  }
}

/**
 * A tool failure whose message is safe to show. It becomes an `isError` result, and is never masked.
 * @example
 * if (!order) throw new ToolError(`There is no order ${id}`);
 */
export class ToolError extends BrandedError {
  static override readonly brand: string = 'ToolError';
}

export function toError(thrown: unknown): Error {
  if (thrown instanceof Error) return thrown;
  const text = typeof thrown === 'object' ? (thrown as { message?: unknown } | null)?.message : String(thrown);
  return new Error(typeof text === 'string' ? text : 'A value that is no Error was thrown', { cause: thrown });
}

/** Builds a JSON-RPC error response. `id` is omitted if the request's could not be read. */
export function errorResponse(id: RequestId | undefined, cause: JSONRPCErrorResponse['error']): JSONRPCErrorResponse {
  const { code, message, data } = cause;
  const error = data === undefined ? { code, message } : keepDigits({ code, message, data }, cause);
  return id === undefined ? { jsonrpc: '2.0', error } : { jsonrpc: '2.0', id, error };
}

/** The error that a peer has sent, as an exception. */
export function receivedError(error: JSONRPCErrorResponse['error']): ProtocolError {
  return keepDigits(ProtocolError.fromError(error.code, error.message, error.data), error);
}

/** Passes an error to an `onerror` callback, or to stderr if there is none or it throws. */
export function reportTo(onerror: ((error: Error) => unknown) | undefined, error: unknown, note = 'mcpwire:'): void {
  if (!onerror) console.error(note, error);
  else recover(() => onerror(toError(error)), console.error);
}

/** Runs work that has no caller to throw to. Its exception or rejection goes to `hooks.onerror`. */
export function runReported(hooks: { onerror?: (error: Error) => void }, work: () => unknown): MaybePromise<unknown> {
  return recover(work, (error) => reportTo(hooks.onerror, error));
}

export function isMethodNotFound(error: unknown): boolean {
  return error instanceof ProtocolError && error.code === METHOD_NOT_FOUND;
}
