import { SUBSCRIPTION_ID_META_KEY } from '../../protocol/constants.js';
import {
  REPLACES_META_KEY,
  type ReplacedStream,
  SUBSCRIPTION_GROUP_META_KEY,
} from '../../protocol/conventions/subscription-group.js';
import type { JSONRPCNotification } from '../../protocol/types.js';
import { randomId } from '../../util/bytes.js';
import { startTimer, type Timer } from '../../util/timers.js';
import { ListenStream, type ListenStreamOptions } from './listen-stream.js';

/** Time is counted in ticks, so that a blocked event loop reads its sockets before a stream is closed. */
const TICK_MS = 100;
const QUIET_TICKS = 5;
/** The streams of a busy resource are never quiet. */
const MAX_TICKS = 50;

interface Member {
  readonly stream: ListenStream;
  /** How often each notification has come on it, while the group has had several streams. */
  readonly copies: Map<string, number>;
  /** The id of its latest request, and the notifications that have come for that. */
  id?: unknown;
  received: number;
  /** Set once it has been replaced. */
  timer?: Timer;
}

/**
 * Streams that replace one another without losing a notification. One may be on its way on the old stream when the new
 * one is acknowledged, so the old one stays open until all that the server says it has sent has come, or else until both
 * have been quiet for a moment. What comes on both meanwhile is passed on once.
 */
export class StreamGroup {
  /** Made with the first stream, so that a client that never listens does not load Web Crypto. */
  #id: string | undefined;
  /** Oldest first. */
  readonly #members = new Set<Member>();
  /** Passes on the notifications that were last taken for copies. */
  readonly #withheld = new Map<string, () => void>();
  readonly #isWanted: (uri: string) => boolean;
  #heard = 0;

  constructor(isWanted: (uri: string) => boolean = () => true) {
    this.#isWanted = isWanted;
  }

  /** The replaced streams that are still open. */
  get replaced(): ListenStream[] {
    return [...this.#members].flatMap(({ timer, stream }) => (timer ? stream : []));
  }

  /** Makes a stream that replaces the earlier ones once it has been acknowledged. */
  add(options: ListenStreamOptions): ListenStream {
    this.#id ??= randomId();
    const stream = new ListenStream({
      ...options,
      meta: { [SUBSCRIPTION_GROUP_META_KEY]: this.#id },
      onacknowledged: (meta) => this.#takeOver(member, meta),
      intercept: (notification, deliver) => this.#receive(member, notification, deliver),
    });
    const member: Member = { stream, copies: new Map(), received: 0 };
    this.#members.add(member);
    void stream.closed.then((how) => this.#remove(member, how !== 'local' && member.timer !== undefined));
    return stream;
  }

  close(): void {
    for (const member of this.#members) this.#remove(member, false);
  }

  #takeOver(member: Member, meta: Record<string, unknown> = {}): void {
    const { id, sent }: Partial<ReplacedStream> = Object(meta[REPLACES_META_KEY]);
    member.id = meta[SUBSCRIPTION_ID_META_KEY];
    member.received = 0;
    for (const older of this.#members) {
      if (older === member) return;
      const due = id !== undefined && id === older.id ? sent : undefined;
      if (due === older.received || !older.stream.isConnected) this.#remove(older, false);
      else if (!older.timer) this.#closeWhenQuiet(older, due ?? 0);
    }
  }

  #closeWhenQuiet(member: Member, due: number): void {
    let [ticks, quietTicks, heard] = [0, 0, this.#heard];
    const tick = (): void => {
      quietTicks = heard === this.#heard ? quietTicks + 1 : 0;
      heard = this.#heard;
      const isOver = quietTicks >= QUIET_TICKS || ++ticks >= MAX_TICKS;
      if (isOver && member.received >= due) this.#remove(member, quietTicks < QUIET_TICKS);
      else member.timer = startTimer(tick, TICK_MS);
    };
    member.stream.stopReopening();
    member.timer = startTimer(tick, TICK_MS);
  }

  /** Notifications have no ids, so the nth of a kind is passed on from whichever stream has it first. */
  #receive(member: Member, { method, params }: JSONRPCNotification, deliver: () => void): void {
    member.received++;
    this.#heard++;
    const uri = String(params?.uri);
    // An update may also name a part of a resource, which the filter does not.
    const isStale = (): boolean =>
      !this.#isWanted(uri) && member.stream.honoredFilter.resourceSubscriptions?.includes(uri) === true;
    if (member.timer && isStale()) return;
    if (this.#members.size > 1) {
      const key = JSON.stringify([method, { ...params, _meta: { ...params?._meta, [SUBSCRIPTION_ID_META_KEY]: 0 } }]);
      const count = (member.copies.get(key) ?? 0) + 1;
      const isCopy = [...this.#members].some(({ copies }) => (copies.get(key) ?? 0) >= count);
      member.copies.set(key, count);
      if (isCopy) return void this.#withheld.set(key, () => isStale() || deliver());
      this.#withheld.delete(key);
    }
    deliver();
  }

  /** A stream that ends early may not have carried what was taken for its copy, so that is passed on after all. */
  #remove(member: Member, isEarly: boolean): void {
    if (!this.#members.delete(member)) return;
    clearTimeout(member.timer);
    void member.stream.close();
    const withheld = isEarly ? [...this.#withheld.values()] : [];
    if (isEarly || this.#members.size <= 1) this.#withheld.clear();
    if (this.#members.size === 1) for (const { copies } of this.#members) copies.clear();
    for (const deliver of withheld) deliver();
  }
}
