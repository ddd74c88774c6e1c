import { errorResponse, INTERNAL_ERROR, INVALID_PARAMS, ProtocolError } from '../../protocol/errors.js';
import { copyJson } from '../../protocol/messages/json.js';
import { connectionClosed } from '../../protocol/sdk-errors.js';
import { orUndefined } from '../../util/maybe-promise.js';
import { parkedByHandle } from '../input/parked-call.js';
import { invalidHandle } from '../input/resume.js';
import { type Dispatched, dispatch } from '../request/dispatch.js';
import type { Invocation } from '../request/invocation.js';
import type { Reply, RequestOrigin, Respond } from '../request/origin.js';
import { Refusal } from '../runtime/refusal.js';
import type { ServerRuntime } from '../runtime/runtime.js';
import { packAuth, unpackAuth } from './auth.js';
import { CHECK_EVERY_MS, MAX_MISSED_CHECKS, type Messenger, type RelayMessage } from './messages.js';

/** Forwards the retry of a parked call to the instance that holds the call, and carries its messages and response back. */
export class Relay {
  readonly #runtime: ServerRuntime;
  readonly #cluster: Messenger;
  /** For each retry that this instance has forwarded, by ticket, what takes the holder's messages. */
  readonly #forwarded = new Map<number, (message: RelayMessage) => void>();
  /** Retries that this instance serves for another, by instance and ticket. */
  readonly #served = new Map<string, Dispatched>();
  #tickets = 0;

  constructor(runtime: ServerRuntime, cluster: Messenger) {
    this.#runtime = runtime;
    this.#cluster = cluster;
  }

  /** Resolves when the retry has been answered, or given up. */
  async forward(holder: string, retry: Invocation): Promise<void> {
    const ticket = ++this.#tickets;
    let missedChecks = 0;
    const ended = new Promise<void>((done) => {
      this.#forwarded.set(ticket, (message) => {
        missedChecks = 0;
        deliver(message, retry, done);
      });
      retry.signal.addEventListener('abort', () => done());
    });
    const checks = setInterval(async () => {
      const isAlive = await this.#cluster.send({ kind: 'check', ticket }, holder).catch(() => false);
      if (!isAlive || ++missedChecks > MAX_MISSED_CHECKS) failUnreachable(retry);
    }, CHECK_EVERY_MS);
    try {
      const auth = packAuth(retry.first.origin.authInfo);
      const message = { kind: 'retry', ticket, request: retry.first.message, auth } as const;
      const isSent = holder && (await this.#cluster.send(message, holder));
      if (!isSent)
        throw new ProtocolError(INVALID_PARAMS, 'Invalid requestState: the instance that held this call is gone');
      if (!retry.signal.aborted) await ended;
      if (retry.signal.aborted) this.#cluster.post({ kind: 'cancel', ticket }, holder);
    } finally {
      clearInterval(checks);
      this.#forwarded.delete(ticket);
    }
  }

  receive(message: RelayMessage, from: string): void {
    const { ticket } = message;
    const served = this.#served.get(`${from} ${ticket}`);
    if (message.kind === 'retry') this.#serve(message, from);
    else if (message.kind === 'cancel') served?.cancel(connectionClosed('The client disconnected'));
    else if (message.kind === 'check') this.#cluster.post({ kind: served ? 'running' : 'lost', ticket }, from);
    else this.#forwarded.get(ticket)?.(message);
  }

  #serve({ ticket, request, auth }: RelayMessage & { kind: 'retry' }, from: string): void {
    const key = `${from} ${ticket}`;
    const respond: Respond = (outcome, cause) => {
      // Throws if JSON cannot hold it, and is then called again with an error.
      const reply = outcome && copyJson(outcome as Exclude<Reply, unknown[]>);
      const refusal = cause instanceof Refusal ? { status: cause.status, headers: cause.headers } : undefined;
      this.#served.delete(key);
      this.#cluster.post({ kind: 'reply', ticket, reply, refusal }, from);
    };
    const parked = parkedByHandle.get(String(request.params?.requestState))?.invocation;
    if (!parked) return void respond(errorResponse(request.id, invalidHandle()));

    const { authInfo, http } = parked.current.origin;
    const origin: RequestOrigin = {
      runtime: this.#runtime,
      remote: true,
      // Tokens are not forwarded, so the parked call's is reused. `resume` checks that the owner is the same.
      authInfo: unpackAuth(auth, authInfo?.token),
      http: http && { webRequest: () => http.webRequest() },
      send: async (message) =>
        void (await this.#cluster.send({ kind: 'message', ticket, message }, from).catch(() => {})),
    };
    const retry = dispatch(parked.server, request, origin, respond);
    if (retry?.open) this.#served.set(key, retry);
  }
}

/** Passes a message of the holder on to the retry's client, and calls `onreply` after the response. */
function deliver(message: RelayMessage, retry: Invocation, onreply: () => void): void {
  if (message.kind === 'message') orUndefined(() => retry.send(message.message));
  else if (message.kind === 'reply' && message.reply) {
    const { reply, refusal } = message;
    retry.first.answer(reply, refusal && new Refusal(refusal.status, INTERNAL_ERROR, 'Refused', refusal.headers));
    onreply();
  } else if (message.kind !== 'running') failUnreachable(retry);
}

function failUnreachable(retry: Invocation): void {
  if (!retry.first.open) return;
  retry.sendError({ code: INTERNAL_ERROR, message: 'The instance that was running this call cannot be reached' });
}
