import type { MessageExtraInfo, Transport, TransportSendOptions } from '../../protocol/transport/transport.js';
import type { JSONRPCMessage, RequestId } from '../../protocol/types.js';
import type { ReconnectionOptions } from '../../util/backoff.js';

/** What names a legacy session in HTTP headers. */
export type HttpSession = Pick<ClientTransport, 'sessionId' | 'protocolVersion'>;

export interface ClientSendOptions extends TransportSendOptions {
  /** The request's stream has ended. If no reply came, `cause` says why. */
  onRequestStreamEnd?: (cause?: Error) => void;
  /** Pauses the request's timeout while a login is awaited, until the returned function is called. */
  pauseTimeout?: () => (() => void) | undefined;
  /** Asked at each 401 or 403. With false, the refusal fails the request, and no refresh or login starts. */
  shouldAuthorize?: (refusal: { hadToken: boolean; challenge: string }) => boolean;
  /** The session of an answer or a cancellation, if a newer one has replaced it. See `reachesEarlierSessions`. */
  earlierSession?: HttpSession;
}

export interface ClientExtra extends MessageExtraInfo {
  /** The request on whose stream the message came. */
  relatedRequestId?: RequestId;
}

/** What a transport may offer a client beyond the common contract. All of it is optional. */
export interface ClientTransport extends Transport {
  start(options?: Pick<ClientSendOptions, 'pauseTimeout'>): Promise<void>;
  send(message: JSONRPCMessage, options?: ClientSendOptions): Promise<void>;
  /** Names the server in a cache that several clients share. */
  readonly serverKey?: string;
  /** The revision of a session that is being resumed. */
  readonly protocolVersion?: string;
  readonly reconnectionOptions?: ReconnectionOptions;
  /** It carries no modern revision, so there is nothing to probe for. */
  readonly legacyOnly?: boolean;
  /** Why the transport closed by itself. */
  readonly closeReason?: Error;
  /** Returns a cache key for the current user, which reveals no credential. */
  principalKey?(): Promise<string>;
  /** Its requests may carry credentials that `principalKey` cannot see. */
  readonly hidesCredentials?: boolean;
  /** Ends one request's stream. It is a cheaper alternative to `requestSignal`. */
  endRequest?(id: RequestId): void;
  /** `send` honours `earlierSession`, and each message of a reply stream comes with `relatedRequestId`. */
  readonly reachesEarlierSessions?: boolean;
  /** The server no longer knows the session. */
  onsessionexpired?: () => void;
  /** Notifications may have been missed. */
  ongap?: () => void;
}

/** A copy of a transport's current session, which stays the same when that is renewed. */
export function currentSession({ sessionId, protocolVersion }: HttpSession): HttpSession {
  return { sessionId, protocolVersion };
}

/** An error's `code`. There is no `instanceof` test, since the error may come from another SDK's transport. */
export function codeOf(error: unknown): unknown {
  return Object(error).code;
}

/** The HTTP status behind an error of any SDK's transport. */
export function statusOf(error: unknown): number | undefined {
  const { status, code } = Object(error) as { status?: unknown; code?: unknown };
  const candidate = status ?? code;
  return typeof candidate === 'number' && candidate >= 200 && candidate < 600 ? candidate : undefined;
}

/** Whether the server has forgotten the session. That should be a 404, but many servers say it with a 400 or 410. */
export function isSessionLost(error: unknown): boolean {
  const status = statusOf(error);
  return (
    status === 404 || ((status === 400 || status === 410) && /session|not initiali[sz]ed/i.test(Object(error).message))
  );
}
