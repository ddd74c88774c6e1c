import { ProtocolError, receivedError, ToolError, toError } from '../../protocol/errors.js';
import { copyJson, keepDigits } from '../../protocol/messages/json.js';
import { connectionClosed } from '../../protocol/sdk-errors.js';
import { detached } from '../../util/detached.js';
import { sleep, startIdleTimer, type Timer } from '../../util/timers.js';
import type { PeerCallOptions, PeerOutcome, PeerRequest, Peers } from '../runtime/peers.js';
import {
  CHECK_EVERY_MS,
  MAX_MISSED_CHECKS,
  type Messenger,
  type PackedError,
  type PeerMessage,
  type PeerReply,
} from './messages.js';

/** After an outage, the others may take this long to subscribe again, and do not count as gone meanwhile. */
const RECONNECT_MS = 3000;
const RECONNECT_POLL_MS = 100;

/** The open calls between this instance and one other, by id. */
interface Peer {
  readonly sent: Map<number, { isDelivered: boolean; settle(reply: PeerReply): void }>;
  readonly served: Map<number, { controller: AbortController; isBackground: boolean }>;
  missedChecks: number;
  timer?: Timer;
}

interface PeerHost extends Messenger {
  readonly isStopped: boolean;
  onSessionEnd: Peers['onSessionEnd'];
}

/** Calls between instances over the bus. Two instances with open calls check each other once a second. */
export class PeerCalls implements Peers {
  readonly #host: PeerHost;
  readonly #report: (error: unknown) => void;
  readonly #services = new Map<string, (payload: never, request: PeerRequest) => unknown>();
  readonly #peers = new Map<string, Peer>();
  readonly #recoveryListeners = new Set<() => void>();
  #lastId = 0;
  #reconnectingUntil = 0;

  constructor(host: PeerHost, report: (error: unknown) => void) {
    this.#host = host;
    this.#report = report;
  }

  get isClosing(): boolean {
    return this.#host.isStopped;
  }

  /** Whether it serves a call that a shutdown should wait for. */
  get isBusy(): boolean {
    return [...this.#peers.values()].some(({ served }) => [...served.values()].some((call) => !call.isBackground));
  }

  serve<Payload>(service: string, handler: (payload: Payload, request: PeerRequest) => unknown): () => void {
    this.#services.set(service, handler);
    return () => void (this.#services.get(service) === handler && this.#services.delete(service));
  }

  async call<Value>(
    instance: string,
    service: string,
    payload: unknown,
    { signal, isBackground = false }: PeerCallOptions = {},
  ): Promise<PeerOutcome<Value>> {
    signal?.throwIfAborted();
    const id = ++this.#lastId;
    const { sent } = this.#peerOf(instance);
    const call = { isDelivered: false, settle: (_reply: PeerReply): void => undefined };
    const replied = new Promise<PeerReply>((resolve) => {
      call.settle = resolve;
    });
    const cancel = (): void => {
      this.#host.post({ kind: 'peer', step: 'cancel', id }, instance);
      call.settle({ status: 'interrupted' });
    };
    sent.set(id, call);
    signal?.addEventListener('abort', cancel);
    try {
      const message = { kind: 'peer', step: 'call', id, service, payload, isBackground } as const;
      // Send again only if nobody has received it.
      for (;;) {
        const wasReceived = await this.#host.send(message, instance).catch(() => undefined);
        if (wasReceived) break;
        if (wasReceived === undefined || !this.#isReconnecting)
          return { status: wasReceived === false ? 'absent' : 'interrupted' };
        await sleep(RECONNECT_POLL_MS);
        signal?.throwIfAborted();
      }
      call.isDelivered = true;
      const reply = await replied;
      signal?.throwIfAborted();
      if (reply.status === 'failed') throw unpackError(reply.error);
      return reply as PeerOutcome<Value>;
    } finally {
      signal?.removeEventListener('abort', cancel);
      sent.delete(id);
    }
  }

  notify(service: string, payload: unknown, instance?: string): void {
    this.#host.send({ kind: 'peer', step: 'notify', service, payload }, instance).catch(() => undefined);
  }

  onRecover(listener: () => void): () => void {
    this.#recoveryListeners.add(listener);
    return () => void this.#recoveryListeners.delete(listener);
  }

  async whenReconnected(): Promise<void> {
    while (this.#isReconnecting) await sleep(RECONNECT_POLL_MS);
  }

  onSessionEnd(sessionId: string, listener: () => void): () => void {
    return this.#host.onSessionEnd(sessionId, listener);
  }

  receive(message: PeerMessage, from: string): void {
    const peer = this.#peers.get(from);
    if (peer) peer.missedChecks = 0;
    if (message.step === 'call') void this.#serve(message, from);
    else if (message.step === 'notify')
      void this.#run(message, { from, signal: new AbortController().signal }).catch(this.#report);
    else if (message.step === 'reply') peer?.sent.get(message.id)?.settle(message.reply);
    else if (message.step === 'cancel') abort(peer, message.id);
    else if (message.step === 'check') this.#answerCheck(message, from);
    else if (message.step === 'checked')
      for (const id of message.lost) peer?.sent.get(id)?.settle({ status: 'interrupted' });
    else if (message.step === 'leave') this.#endCalls(from, 'gone');
  }

  recover(): void {
    this.#reconnectingUntil = performance.now() + RECONNECT_MS;
    for (const peer of this.#peers.values()) peer.missedChecks = 0;
    for (const listener of this.#recoveryListeners) listener();
  }

  /** Ends all calls, and tells the instances that have some open. */
  async leave(): Promise<void> {
    this.#services.clear();
    const leaving = Array.from(this.#peers, ([instance, { timer }]) => {
      clearTimeout(timer);
      this.#endCalls(instance, 'interrupted');
      return this.#host.send({ kind: 'peer', step: 'leave' }, instance);
    });
    this.#peers.clear();
    await Promise.allSettled(leaving);
  }

  get #isReconnecting(): boolean {
    return performance.now() < this.#reconnectingUntil;
  }

  #peerOf(instance: string): Peer {
    let peer = this.#peers.get(instance);
    if (!peer) {
      peer = { sent: new Map(), served: new Map(), missedChecks: 0 };
      this.#peers.set(instance, peer);
      this.#scheduleCheck(instance, peer);
    }
    return peer;
  }

  async #run({ service, payload }: { service: string; payload: unknown }, request: PeerRequest): Promise<unknown> {
    return this.#services.get(service)?.(payload as never, request);
  }

  async #serve(message: PeerMessage & { step: 'call' }, from: string): Promise<void> {
    const { id, service, isBackground } = message;
    const { served } = this.#peerOf(from);
    const controller = new AbortController();
    served.set(id, { controller, isBackground });
    let reply: PeerReply = { status: 'absent' };
    try {
      // Copy the value here, so that one which JSON cannot hold fails the call.
      if (this.#services.has(service))
        reply = copyJson({ status: 'answered', value: await this.#run(message, { from, signal: controller.signal }) });
    } catch (error) {
      reply = { status: 'failed', error: packError(toError(error)) };
    }
    // The call stays listed until its reply is out, or a check would report it as lost.
    if (served.has(id)) await this.#host.post({ kind: 'peer', step: 'reply', id, reply }, from);
    served.delete(id);
  }

  #scheduleCheck(instance: string, peer: Peer): void {
    peer.timer = detached(() => startIdleTimer(() => void this.#check(instance, peer), CHECK_EVERY_MS));
  }

  async #check(instance: string, peer: Peer): Promise<void> {
    if (peer.sent.size + peer.served.size === 0) return void this.#peers.delete(instance);
    this.#scheduleCheck(instance, peer);
    const open = [...peer.sent.keys()];
    const unconfirmed = open.filter((id) => !peer.sent.get(id)?.isDelivered);
    const isSilent = ++peer.missedChecks > MAX_MISSED_CHECKS;
    const message = { kind: 'peer', step: 'check', open, unconfirmed } as const;
    const wasReceived = await this.#host.send(message, instance).catch(() => undefined);
    if (this.#isReconnecting) return;
    if (wasReceived === false || isSilent) this.#endCalls(instance, wasReceived === undefined ? 'interrupted' : 'gone');
  }

  /** Aborts the calls that the sender no longer waits for, and tells it of those that this instance does not have. */
  #answerCheck({ open, unconfirmed }: PeerMessage & { step: 'check' }, from: string): void {
    const peer = this.#peers.get(from);
    const [wanted, inTransit] = [new Set(open), new Set(unconfirmed)];
    for (const id of peer?.served.keys() ?? []) if (!wanted.has(id)) abort(peer, id);
    const lost = open.filter((id) => !peer?.served.has(id) && !inTransit.has(id));
    this.#host.send({ kind: 'peer', step: 'checked', lost }, from).catch(() => undefined);
  }

  #endCalls(instance: string, status: 'gone' | 'interrupted'): void {
    const peer = this.#peers.get(instance);
    for (const call of peer?.sent.values() ?? []) call.settle({ status });
    for (const id of peer?.served.keys() ?? []) abort(peer, id);
  }
}

function abort(peer: Peer | undefined, id: number): void {
  const call = peer?.served.get(id);
  peer?.served.delete(id);
  call?.controller.abort(connectionClosed('The call was given up'));
}

function packError(error: Error): PackedError {
  const { message } = error;
  if (error instanceof ProtocolError) return keepDigits({ code: error.code, message, data: error.data }, error);
  return { message, isToolError: error instanceof ToolError };
}

function unpackError(error: PackedError): Error {
  if ('code' in error) return receivedError(error);
  return error.isToolError ? new ToolError(error.message) : new Error(error.message);
}
