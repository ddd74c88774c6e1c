// JavaScript rounds 9007199254740993, but the peers on both sides of a gateway may not. Such a number is read as usual,
// so validators and middleware see a number, and its object or list remembers the digits for when it is written again.

import { endOfString } from '../protocol/messages/frames.js';
import { messageJson } from '../protocol/messages/json.js';
import { randomId } from '../util/bytes.js';

const MAY_HAVE_LONG_NUMBER = /[:,[]\s*-?\d(?:[\d.]{15}|[\d.]*e[+-]?\d{3})/i;
const digitsByHolder = /* @__PURE__ */ new WeakMap<object, Map<string, string>>();

/** Starts a string that stands for a number. It is random and never sent, so no peer can forge it. */
let mark = '';
/** Set while a message is written. For any other `JSON.stringify`, the numbers are ordinary ones. */
let writing: { hasMarks: boolean } | undefined;

/** From now on, numbers that this process passes from one message to another keep their digits. */
export function keepNumbersExact(): void {
  Object.assign(messageJson, { parse, stringify });
}

function parse(text: string): unknown {
  const value: unknown = JSON.parse(text);
  const marked = MAY_HAVE_LONG_NUMBER.test(text) && markRoundedNumbers(text);
  if (!marked) return value;
  try {
    return JSON.parse(marked, readMark);
  } catch {
    // It is nested too deeply for a reviver, and the limit on nesting will refuse it.
    return value;
  }
}

/** Valid JSON with a marked string in place of each number that would change. Undefined if none would. */
function markRoundedNumbers(text: string): string | undefined {
  // Made on first need, since Workers give no random values at start-up.
  mark ||= `number-${randomId()}:`;
  const tokens = /"|-?\d[\d.eE+-]*/g;
  let marked = '';
  let copied = 0;
  for (let match = tokens.exec(text); match; match = tokens.exec(text)) {
    const [token] = match;
    if (token === '"') tokens.lastIndex = endOfString(text, match.index) + 1;
    else if ((token.length > 15 || /e[+-]?\d{3}/i.test(token)) && String(Number(token)) !== token) {
      marked += `${text.slice(copied, match.index)}"${mark}${token}"`;
      copied = tokens.lastIndex;
    }
  }
  return copied > 0 ? marked + text.slice(copied) : undefined;
}

function readMark(this: object, key: string, value: unknown): unknown {
  if (typeof value !== 'string' || !value.startsWith(mark)) return value;
  const digits = value.slice(mark.length);
  // A member of that name is the peer's data, and must not be replaced.
  if (!('toJSON' in this)) {
    digitsByHolder.set(this, new Map());
    Object.defineProperty(this, 'toJSON', { value: withMarks, writable: true, configurable: true });
  }
  digitsByHolder.get(this)?.set(key, digits);
  return Number(digits);
}

function withMarks(this: Record<string, unknown>): object {
  if (!writing) return this;
  writing.hasMarks = true;
  const copy = (Array.isArray(this) ? [...this] : { ...this }) as Record<string, unknown>;
  for (const [key, digits] of digitsByHolder.get(this) ?? []) {
    // Middleware may have changed it.
    if (copy[key] === Number(digits)) copy[key] = mark + digits;
  }
  return copy;
}

function stringify(value: unknown, replacer?: (key: string, value: unknown) => unknown): string {
  const outer = writing;
  writing = { hasMarks: false };
  try {
    const text = JSON.stringify(value, replacer);
    return writing.hasMarks ? text.replace(RegExp(`"${mark}([^"]+)"`, 'g'), '$1') : text;
  } finally {
    writing = outer;
  }
}
