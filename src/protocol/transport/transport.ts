import type { AuthInfo } from '../auth-info.js';
import { CLIENT_LIMITS, type Limits } from '../limits.js';
import { explainFrame, type FrameError, parseFrame, type SizeLimits, toMessage } from '../messages/frames.js';
import type { JSONRPCMessage, RequestId } from '../types.js';

export type FetchLike = (url: string | URL, init?: RequestInit) => Promise<Response>;

export interface MessageExtraInfo {
  request?: globalThis.Request;
  authInfo?: AuthInfo;
  closeSSEStream?: () => void;
  closeStandaloneSSEStream?: () => void;
}

export interface TransportSendOptions {
  /** The incoming request that this message belongs to. */
  relatedRequestId?: RequestId;
  resumptionToken?: string;
  onresumptiontoken?: (token: string) => void;
  /** Ends this request's own stream, on a transport with `hasPerRequestStream`. */
  requestSignal?: AbortSignal;
  onRequestStreamEnd?: () => void;
  headers?: Readonly<Record<string, string>>;
}

/** How a peer is reached, as telemetry reports it. */
export interface NetworkDetails {
  transport: 'pipe' | 'tcp' | 'quic' | 'unix';
  /** Such as `'http'` or `'websocket'`. */
  protocol?: string;
  /** The version of `protocol`. */
  version?: string;
  /** The peer's host name or IP address. */
  address?: string;
  port?: number;
}

/** Carries messages to and from one peer. `connect` installs the callbacks, then calls `start`. */
export interface Transport {
  start(): Promise<void>;
  send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void>;
  close(): Promise<void>;
  onmessage?: <T extends JSONRPCMessage>(message: T, extra?: MessageExtraInfo) => void;
  onerror?: (error: Error) => void;
  onclose?: () => void;
  /** Takes a frame that is not one valid message: a batch, other JSON, or a `FrameError`. */
  onirregular?: (frame: unknown, extra?: MessageExtraInfo) => void;
  /** Takes each parsed frame with its JSON text, just before the frame is delivered. */
  onframe?: (frame: unknown, text: string) => void;
  /** The peer has finished sending but may still read. Whoever sets this closes the transport. */
  onend?: () => void;
  /** Takes the credentials of each HTTP request of a session, also one that carries no message. */
  onauthinfo?: (authInfo: AuthInfo | undefined) => void;
  sessionId?: string;
  /** The peer is across a network, so the messages of unexpected exceptions are masked. */
  readonly remote?: boolean;
  readonly network?: NetworkDetails;
  readonly hasPerRequestStream?: boolean;
  setProtocolVersion?: (version: string) => void;
  setSupportedProtocolVersions?: (versions: string[]) => void;
  setLimits?: (limits: Limits) => void;
}

/** A transport that calls `server.handleMessage` itself. `connect` only ties it to `server.close()`. */
export interface SelfDrivenTransport {
  start(): Promise<void> | void;
  close(): Promise<void> | void;
}

type Callbacks = Pick<Transport, 'onmessage' | 'onerror' | 'onclose'>;

/** Installs callbacks on a transport. Those that its owner had set still run, first. */
export function listenTo(transport: Transport, { onmessage, onerror, onclose }: Required<Callbacks>): void {
  transport.onmessage = after(transport.onmessage, onmessage);
  transport.onerror = after(transport.onerror, onerror);
  transport.onclose = after(transport.onclose, onclose);
}

type Callback<Args extends unknown[]> = (...args: Args) => void;

function after<Args extends unknown[]>(first: Callback<Args> | undefined, second: Callback<Args>): Callback<Args> {
  if (!first) return second;
  return (...args) => {
    first(...args);
    second(...args);
  };
}

/** The base of transports whose frames are JSON text. */
export abstract class TextTransport implements Transport {
  onmessage?: (message: JSONRPCMessage, extra?: MessageExtraInfo) => void;
  onirregular?: (frame: unknown, extra?: MessageExtraInfo) => void;
  onframe?: (frame: unknown, text: string) => void;
  onerror?: (error: Error) => void;
  onclose?: () => void;
  #limits: SizeLimits = CLIENT_LIMITS;

  abstract start(): Promise<void>;
  abstract send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void>;
  abstract close(): Promise<void>;

  setLimits(limits: SizeLimits): void {
    this.#limits = limits;
  }

  /** The frame in a text, or a `FrameError`. */
  protected parse(text: string): unknown {
    const frame = parseFrame(text, this.#limits);
    this.onframe?.(frame, text);
    return frame;
  }

  protected receive(text: string | FrameError, extra?: MessageExtraInfo): void {
    const frame = typeof text === 'string' ? this.parse(text) : text;
    const message = toMessage(frame);
    if (message) this.onmessage?.(message, extra);
    else if (this.onirregular) this.onirregular(frame, extra);
    else this.onerror?.(explainFrame(frame));
  }
}
