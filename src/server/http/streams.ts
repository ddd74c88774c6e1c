import type { AuthInfo } from '../../protocol/auth-info.js';
import { INVALID_REQUEST } from '../../protocol/constants.js';
import type { MaybePromise } from '../../protocol/maybe-promise.js';
import type { Revision } from '../../protocol/revisions.js';
import type { JSONRPCMessage } from '../../protocol/types.js';
import { Refusal } from '../refusal.js';
import { type Accepts, acceptsOf } from './body.js';
import { HttpReply, STREAM_HEADERS } from './reply.js';
import {
  type EventId,
  type EventStore,
  ResumableReply,
  type ResumptionOptions,
  replay,
  retryField,
  type StreamId,
} from './resumable-reply.js';
import type { HttpRequest, HttpResponse } from './shape.js';

/** What is kept for a client whose GET stream is not open yet, as right after the handshake. */
const MAX_BACKLOG = 32;
const STANDALONE = 'get';

/** The streams of one legacy session: one for each POST, and the GET stream for what belongs to no request. */
export class Streams {
  /** Starts every stream id, so that no session can replay another's events. */
  readonly #prefix: string;
  readonly #options: ResumptionOptions;
  readonly #report: (error: unknown) => void;
  readonly #resumable = new Map<StreamId, ResumableReply>();
  #standalone: HttpReply | undefined;
  #listening = false;
  #backlog: JSONRPCMessage[] = [];

  constructor(sessionKey: string, options: ResumptionOptions, report: (error: unknown) => void) {
    // Many event stores join a stream id and a counter with an underscore.
    this.#prefix = `${sessionKey.replaceAll('_', '~')}.`;
    this.#options = options;
    this.#report = report;
  }

  /** Whether the GET stream is open. */
  get listening(): boolean {
    return this.#listening;
  }

  /** The reply to a POST. Pass it to `forget` once it has finished. */
  reply(response: HttpResponse, accepts: Accepts, revision: Revision): HttpReply {
    return this.#create(undefined, response, accepts, revision);
  }

  forget(reply: HttpReply): void {
    if (reply instanceof ResumableReply) this.#resumable.delete(reply.streamId);
  }

  /** Serves a GET. True if it has become the session's GET stream, whose earlier response is then closed. */
  async get(request: HttpRequest, response: HttpResponse, revision: Revision, auth?: AuthInfo): Promise<boolean> {
    const accepts = acceptsOf(request);
    if (!accepts.stream) throw new Refusal(406, INVALID_REQUEST, 'A GET must accept text/event-stream');
    const { eventStore } = this.#options;
    const lastEventId = request.header('last-event-id');
    const missed = eventStore && lastEventId ? await this.#resume(eventStore, lastEventId, response) : '';
    if (missed === undefined) return false;

    this.closeStandalone();
    const reply = this.#create(STANDALONE, response, accepts, revision);
    reply.ondisconnect = () => {
      this.#listening = false;
    };
    this.#standalone = reply;
    this.#listening = true;
    reply.open();
    void response.write(missed || ': open\n\n');
    for (const message of this.#backlog.splice(0)) void this.send(message);
    reply.wait();
    reply.expireAt(auth?.expiresAt);
    return true;
  }

  /** Sends what belongs to no request. */
  send(message: JSONRPCMessage): MaybePromise<void> {
    if (this.#listening || this.#standalone instanceof ResumableReply) return this.#standalone?.send(message);
    this.#backlog = [...this.#backlog.slice(1 - MAX_BACKLOG), message];
  }

  closeStandalone(): void {
    this.#standalone?.disconnect();
  }

  /** Resumes the stream of a POST. For the GET stream it gives the missed events, and leaves the response alone. */
  async #resume(store: EventStore, lastEventId: EventId, response: HttpResponse): Promise<string | undefined> {
    const { streamId } = await replay(store, lastEventId);
    if (!streamId?.startsWith(this.#prefix)) throw new Refusal(400, INVALID_REQUEST, 'Unknown Last-Event-ID');
    const live = this.#resumable.get(streamId);
    if (live) return void (await live.resume(response, lastEventId));
    // Read again, since the stream may have gone on meanwhile.
    const { text } = await replay(store, lastEventId);
    if (streamId === this.#prefix + STANDALONE) return text;
    // The call is over, or runs on another instance. In that case the client comes back for more.
    response.send(200, STREAM_HEADERS, `id: ${lastEventId}\n${retryField(this.#options)}data: \n\n${text}`);
    return undefined;
  }

  #create(name: string | undefined, response: HttpResponse, accepts: Accepts, revision: Revision): HttpReply {
    const store = this.#options.eventStore;
    const listening = name === STANDALONE;
    if (!store) return new HttpReply(response, accepts, revision, this.#options, listening);
    const stream = { id: this.#prefix + (name ?? crypto.randomUUID()), store, report: this.#report };
    const reply = new ResumableReply(stream, response, accepts, revision, this.#options, listening);
    if (!listening) this.#resumable.set(stream.id, reply);
    return reply;
  }
}
