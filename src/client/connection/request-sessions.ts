import type { RequestOptions } from '../../protocol/rpc/connection.js';
import { connectionClosed, type SdkError } from '../../protocol/sdk-errors.js';
import type { RequestId } from '../../protocol/types.js';
import { type ClientTransport, currentSession, type HttpSession } from '../transports/transport.js';

/**
 * The legacy HTTP session that each pending request was sent in. A request may outlast the renewal of its session, and
 * a server may give the same id to a question in each session, so an answer must go to the session that asked.
 */
export class RequestSessions {
  /** Set once a renewal has begun. */
  wasRenewed = false;
  readonly #transport: ClientTransport;
  readonly #byRequest = new Map<RequestId | undefined, HttpSession>();
  readonly #running = new Set<RequestId>();

  constructor(transport: ClientTransport) {
    this.#transport = transport;
  }

  /** Records that a request is being sent in the current session. */
  add(id: RequestId): void {
    if (this.#transport.sessionId) this.#byRequest.set(id, currentSession(this.#transport));
    else this.delete(id);
  }

  delete(id: RequestId | undefined): void {
    if (this.#byRequest.size > 0 && this.#byRequest.delete(id)) this.#running.delete(id as RequestId);
  }

  /** The session of a pending request, or else the current one. */
  of(id: RequestId | undefined): HttpSession {
    return this.#byRequest.get(id) ?? currentSession(this.#transport);
  }

  /** Whether a session has been replaced. After a renewal into a modern revision, only the version tells. */
  isEarlier({ sessionId, protocolVersion }: HttpSession): boolean {
    if (!sessionId) return false;
    const transport = this.#transport;
    return sessionId !== transport.sessionId || (!!protocolVersion && protocolVersion !== transport.protocolVersion);
  }

  /** Records that the server has taken a request, so that it is not among those that a renewal sends again. */
  markRunning(id: RequestId): void {
    if (this.#byRequest.has(id)) this.#running.add(id);
  }

  /** The requests that are marked as running, and whose session has been replaced. */
  stranded(): RequestId[] {
    return [...this.#running].filter((id) => this.isEarlier(this.of(id)));
  }

  /**
   * Ties a request's resumption tokens to the current session, since each session may use the same event ids. A token
   * of the first session is its event id. A later one also has a line with its session id. Throws for another session's.
   */
  withSessionTokens<Options extends RequestOptions>(options: Options): Options {
    const { resumptionToken: token, onresumptiontoken } = options;
    if (!token && !onresumptiontoken) return options;
    const line = `\n${this.#transport.sessionId ?? ''}`;
    const isOurs = token?.includes('\n') ? token.endsWith(line) : !this.wasRenewed;
    if (token && !isOurs) throw sessionReplaced();
    const suffix = this.wasRenewed ? line : '';
    return {
      ...options,
      resumptionToken: token?.split('\n')[0],
      onresumptiontoken: (eventId: string) => onresumptiontoken?.(eventId + suffix),
    };
  }
}

export function sessionReplaced(): SdkError {
  return connectionClosed('The server has forgotten the session of this call');
}
