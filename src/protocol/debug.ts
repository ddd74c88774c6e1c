// The message log that `MCPWIRE_DEBUG=1` prints to stderr, with credentials redacted and control characters escaped.
import { orUndefined } from '../util/maybe-promise.js';

/** Prints one message that passed in or out. `startedAt` is when its request began, by `performance.now()`. */
export type DebugLog = (direction: 'in' | 'out', message: unknown, startedAt?: number) => void;

/** Set to `1`, it makes a stdio server keep the text of unexpected exceptions from its caller. */
export const MASK_ERRORS_VARIABLE = 'MCPWIRE_MASK_ERRORS';

const SECRET_KEY = /token|secret|passw|passphrase|authorization|api.?key|private.?key|cookie|credential|requestState/i;
const HARMLESS_KEY = /^(?:progressToken|maxTokens)$/;
const SECRET_TEXT = /\b(?:Bearer|Basic|DPoP) [\w.~+/=-]{8,}|\beyJ[\w-]+\.[\w-]+\.[\w-]*|(?<=:\/\/)[^\s/@]{1,256}(?=@)/g;
const SECRET_IN_TEXT = /((?:token|secret|password|api.?key)\\?"?\s?[=:]\s?\\?"?)[^\s"&\\]+/gi;
const LONGEST_TEXT = 2000;

function redact(key: string, value: unknown): unknown {
  if (SECRET_KEY.test(key) && !HARMLESS_KEY.test(key)) return '[redacted]';
  if (typeof value !== 'string') return value;
  const shown = value.length > LONGEST_TEXT ? `${value.slice(0, LONGEST_TEXT)}… (${value.length} characters)` : value;
  return shown.replace(SECRET_TEXT, '[redacted]').replace(SECRET_IN_TEXT, '$1[redacted]');
}

const CONTROL = /[^\P{Cc}\n\t]|[\u2028-\u202e\u2066-\u2069]/gu;

/** Escapes control characters, so that a peer's text is safe to print on a terminal. */
export function escapeControls(text: string): string {
  return text.replace(CONTROL, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** One line for a message, with credentials redacted. */
export function formatTraffic(side: string, ...[direction, message, startedAt]: Parameters<DebugLog>): string {
  const duration = startedAt === undefined ? '' : ` (${(performance.now() - startedAt).toFixed(1)} ms)`;
  const prefix = `mcpwire ${side} ${direction === 'in' ? '<-' : '->'}${duration}`;
  const json = orUndefined(() => escapeControls(JSON.stringify(message, redact)));
  return `${prefix} ${json ?? '(a value that is not JSON)'}`;
}

/** Returns the logger if `MCPWIRE_DEBUG=1`, and otherwise undefined. */
export function debugLog(side: 'server' | 'client'): DebugLog | undefined {
  // Deno throws where it may not read the environment.
  if (orUndefined(() => globalThis.process?.env.MCPWIRE_DEBUG) !== '1') return undefined;
  return (...traffic) => console.error(formatTraffic(side, ...traffic));
}
