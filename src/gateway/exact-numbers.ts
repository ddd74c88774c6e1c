// Relays long numbers such as 9007199254740993 without rounding. Each is parsed as usual, so validators and middleware
// see a number, and its parent object or list keeps the original digits for serialization.

import { isLarge } from '../protocol/limits.js';
import { endOfString } from '../protocol/messages/frames.js';
import { DIGITS, type Digits, digitsOf, exactJson } from '../protocol/messages/json.js';
import { randomId } from '../util/bytes.js';
import { hasProperties } from '../util/record.js';

const MAY_HAVE_LONG_NUMBER = /[:,[]\s*-?\d(?:[\d.]{15}|[\d.]*e[+-]?\d{3})/i;
const SHORT_TEXT = 1024;
const LONG_TEXT = 64 * 1024;

type Holder = Record<string, unknown>;

/** The prefix of a string that stands for a number. It is random and never sent, so no peer can forge it. */
let mark = '';
/** The frames already processed, since every mount of a server gets the same frame. */
const seenFrames = /* @__PURE__ */ new WeakSet<object>();

/** Lets this process read the long numbers that a gateway has stored, as in a task's result. Other text is not affected. */
export function readStoredDigits(): void {
  exactJson.parse = (json) => {
    const value: unknown = JSON.parse(json);
    attachDigits(value, json);
    return value;
  };
}

/** Attaches the digits of the long numbers in `text` to the frame that was parsed from it. */
export function attachDigits(frame: unknown, text: string): void {
  if (!hasProperties(frame) || seenFrames.has(frame)) return;
  // Searching a short text again costs less than remembering its frame.
  if (text.length < SHORT_TEXT && !MAY_HAVE_LONG_NUMBER.test(text)) return;
  seenFrames.add(frame);
  // Skip the regex pre-check for a long text that is mostly strings (an image, say): the tokenizer skips those faster.
  const isMostlyStrings = text.length > LONG_TEXT && !isLarge(frame);
  if (!isMostlyStrings && !MAY_HAVE_LONG_NUMBER.test(text)) return;
  // Made on first need, since Workers give no random values at start-up.
  mark ||= `number-${randomId()}:`;
  try {
    const marked = markLongNumbers(text);
    if (marked) findDigits(JSON.parse(marked.text), marked.hasTwins)?.attachTo(frame, true);
  } catch {
    // The text is not JSON, or is nested too deeply. The message is refused for that.
  }
}

/** Turns long numbers into marked strings. Undefined if all survive parsing. `hasTwins`: two round to one value. */
function markLongNumbers(text: string): { text: string; hasTwins: boolean } | undefined {
  const tokens = /"|-?\d[\d.eE+-]*/g;
  const found: RegExpExecArray[] = [];
  for (let match = tokens.exec(text); match; match = tokens.exec(text)) {
    if (match[0] === '"') tokens.lastIndex = endOfString(text, match.index) + 1;
    else if (match[0].length > 15 || /e[+-]?\d{3}/i.test(match[0])) found.push(match);
  }
  if (found.every(([token]) => String(Number(token)) === token)) return undefined;
  let marked = '';
  let copied = 0;
  for (const { 0: token, index } of found) {
    marked += `${text.slice(copied, index)}"${mark}${token}"`;
    copied = index + token.length;
  }
  const distinct = new Set(found.map(([token]) => token));
  return { text: marked + text.slice(copied), hasTwins: new Set(Array.from(distinct, Number)).size < distinct.size };
}

function findDigits(marked: Holder, hasTwins: boolean): DigitTree | undefined {
  let members: Members | undefined;
  for (const key of Object.keys(marked)) {
    const value = marked[key];
    const isMarked = typeof value === 'string' && value.startsWith(mark);
    const found = isMarked ? value.slice(mark.length) : hasProperties(value) && findDigits(value, hasTwins);
    if (found) members = (members ?? new Map()).set(key, found);
  }
  return members && new DigitTree(members, hasTwins);
}

/** By key: the digits of a number, or those inside an object or list. */
type Members = Map<string, string | DigitTree>;

class DigitTree implements Digits {
  readonly members: Members;
  readonly #hasTwins: boolean;

  constructor(members: Members, hasTwins: boolean) {
    this.members = members;
    this.#hasTwins = hasTwins;
  }

  attachTo(value: unknown, isOriginal = false): boolean {
    if (!hasProperties(value)) return false;
    const own = digitsOf(value) as DigitTree | undefined;
    // Skip a rebuilt list if two numbers round alike: after a filter or sort, an item could get the other's digits.
    if (this.#hasTwins && !own && !isOriginal && Array.isArray(value)) return false;
    // If the object already has digits, as when it was moved here, those take precedence.
    const tree = own && own !== this ? new DigitTree(new Map([...this.members, ...own.members]), this.#hasTwins) : this;
    let hasOwnNumber = false;
    let hasInnerNumber = false;
    for (const [key, digits] of tree.members) {
      if (typeof digits === 'string') hasOwnNumber ||= value[key] === Number(digits);
      else if (Object.hasOwn(value, key) && digits.attachTo(value[key], isOriginal)) hasInnerNumber = true;
    }
    if (!hasOwnNumber && !hasInnerNumber) return false;
    Reflect.defineProperty(value, DIGITS, { value: tree, configurable: true });
    // Keep an existing `toJSON` member, which is the peer's data.
    if (hasOwnNumber && !('toJSON' in value)) {
      Reflect.defineProperty(value, 'toJSON', { value: withMarks, writable: true, configurable: true });
    }
    return true;
  }

  moved(from: string, to: string): DigitTree {
    const digits = this.members.get(from);
    return new DigitTree(new Map(digits ? [[to, digits]] : []), this.#hasTwins);
  }
}

function withMarks(this: Holder): object {
  if (!exactJson.isWriting) return this;
  exactJson.finish = withoutMarks;
  const copy = (Array.isArray(this) ? [...this] : { ...this }) as Holder;
  for (const [key, digits] of (digitsOf(this) as DigitTree).members) {
    // Restore the digits only if middleware has not changed the number.
    if (typeof digits === 'string' && copy[key] === Number(digits)) copy[key] = mark + digits;
  }
  return copy;
}

function withoutMarks(json: string): string {
  return json.replace(RegExp(`"${mark}([^"]+)"`, 'g'), '$1');
}
