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
  /** The notifications that have come on it while the group has had several streams, and how often each has. */
  log: string[];
  readonly copies: Map<string, number>;
  /** What its predecessor has carried already, and it will repeat. */
  repeats: string[];
  /** The id of its latest request, and the number of notifications that have come for that. */
  id?: unknown;
  received: number;
  isReplaced?: boolean;
  /** The number at which it is closed, if the server has given one. */
  due?: number;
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
    return [...this.#members].flatMap(({ isReplaced, stream }) => (isReplaced ? stream : []));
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
    const member: Member = { stream, log: [], repeats: [], copies: new Map(), received: 0 };
    this.#members.add(member);
    void stream.closed.then((how) => this.#remove(member, how !== 'local' && member.isReplaced === true));
    return stream;
  }

  close(): void {
    for (const member of this.#members) this.#remove(member, false);
  }

  #takeOver(member: Member, meta: Record<string, unknown> = {}): void {
    const { id, sent }: Partial<ReplacedStream> = Object(meta[REPLACES_META_KEY]);
    member.id = meta[SUBSCRIPTION_ID_META_KEY];
    member.received = 0;
    member.repeats = [];
    for (const older of this.#members) {
      if (older === member) return;
      if (older.isReplaced) continue;
      older.isReplaced = true;
      older.stream.stopReopening();
      if (!older.stream.isConnected) this.#remove(older, false);
      else if (typeof sent === 'number' && id === older.id) this.#closeAt(sent, older, member);
      else this.#closeWhenQuiet(older);
    }
  }

  /** Only the old stream has its first `due` notifications, and the new one has all that follow. */
  #closeAt(due: number, older: Member, successor: Member): void {
    older.due = due;
    older.copies.clear();
    if (older.received > due) successor.repeats = older.log.slice(due - older.received);
    if (older.received >= due) this.#remove(older, false);
  }

  #closeWhenQuiet(member: Member): void {
    let [ticks, quietTicks, heard] = [0, 0, this.#heard];
    const tick = (): void => {
      quietTicks = heard === this.#heard ? quietTicks + 1 : 0;
      heard = this.#heard;
      if (quietTicks >= QUIET_TICKS || ++ticks >= MAX_TICKS) this.#remove(member, quietTicks < QUIET_TICKS);
      else member.timer = startTimer(tick, TICK_MS);
    };
    member.timer = startTimer(tick, TICK_MS);
  }

  #receive(member: Member, notification: JSONRPCNotification, deliver: () => void): void {
    const uri = String(notification.params?.uri);
    // An update may also name a part of a resource, which the filter does not.
    const deliverIfWanted = (): void => {
      const isListed = member.isReplaced && member.stream.honoredFilter.resourceSubscriptions?.includes(uri);
      if (!isListed || this.#isWanted(uri)) deliver();
    };
    this.#heard++;
    if (++member.received === member.due) this.#remove(member, false);
    const isUnique = this.#isAlone(member) && member.repeats.length === 0;
    if (isUnique || this.#isFirstCopy(member, keyOf(notification), deliverIfWanted)) deliverIfWanted();
  }

  /** Whether no other stream can carry what comes on this one. */
  #isAlone(member: Member): boolean {
    return member.due !== undefined || this.#members.size === 1;
  }

  /** Notifications have no ids, so the nth of a kind is passed on from whichever stream has it first. */
  #isFirstCopy(member: Member, key: string, deliver: () => void): boolean {
    const repeat = member.repeats.indexOf(key);
    if (repeat >= 0) member.repeats.splice(repeat, 1);
    if (this.#isAlone(member)) return repeat < 0;
    const count = (member.copies.get(key) ?? 0) + 1;
    const isCopy = [...this.#members].some(({ copies }) => (copies.get(key) ?? 0) >= count);
    member.copies.set(key, count);
    member.log.push(key);
    if (isCopy) this.#withheld.set(key, deliver);
    else this.#withheld.delete(key);
    return !isCopy && repeat < 0;
  }

  /** A stream that ends early may not have carried what was taken for its copy, so that is passed on after all. */
  #remove(member: Member, isEarly: boolean): void {
    if (!this.#members.delete(member)) return;
    clearTimeout(member.timer);
    void member.stream.close();
    const withheld = isEarly ? [...this.#withheld.values()] : [];
    if (isEarly || this.#members.size <= 1) this.#withheld.clear();
    for (const last of this.#members.size === 1 ? this.#members : []) {
      last.log = [];
      last.copies.clear();
    }
    for (const deliver of withheld) deliver();
  }
}

/** Equal for the copies of one notification on two streams. */
function keyOf({ method, params }: JSONRPCNotification): string {
  return JSON.stringify([method, { ...params, _meta: { ...params?._meta, [SUBSCRIPTION_ID_META_KEY]: 0 } }]);
}
