import { orUndefined } from '../../util/maybe-promise.js';

/** An escape, or a character class. */
const ESCAPE_OR_CLASS = /\\.|\[(?:\\.|[^\]\\])*\]/gs;
const NEEDLESS_ESCAPE = /^\\[^a-z\d^$\\.*+?()[\]{}|/]$/i;

/** Whether a regular expression has a flag that changes what it matches. JSON Schema has no flags. */
export function hasFlags(expression: unknown): boolean {
  return expression instanceof RegExp && /[imsv]/.test(expression.flags);
}

/** Whether a pattern is valid in Unicode mode. */
export function compiles(pattern: string): boolean {
  return orUndefined(() => new RegExp(pattern, 'u')) !== undefined;
}

/**
 * JSON Schema reads a pattern in Unicode mode, which refuses some of what plain JavaScript takes, such as `[\w-.]` and
 * `\@`. This spells those in the way that both read alike. Undefined if the pattern is still refused.
 */
export function toUnicodePattern(pattern: string): string | undefined {
  if (compiles(pattern)) return pattern;
  const respelt = pattern.replace(ESCAPE_OR_CLASS, (token) =>
    token.startsWith('[') ? respellClass(token) : withoutNeedlessEscape(token),
  );
  return compiles(respelt) ? respelt : undefined;
}

function withoutNeedlessEscape(token: string): string {
  return NEEDLESS_ESCAPE.test(token) ? token.slice(1) : token;
}

function respellClass(characterClass: string): string {
  const tokens = characterClass.match(/\\.|./gs) ?? [];
  const isSet = (token = ''): boolean => /^\\[dsw]$/i.test(token);
  const respelt = tokens.map((token, index) => {
    const isDash = token === '\\-' || (token === '-' && (isSet(tokens[index - 1]) || isSet(tokens[index + 1])));
    return isDash ? '\\-' : withoutNeedlessEscape(token);
  });
  return respelt.join('');
}

/** The pattern to publish. Undefined if Unicode mode refuses it, or no longer matches the emoji that it matches. */
export function toPublishedPattern(pattern: string): string | undefined {
  const respelt = toUnicodePattern(pattern);
  return respelt?.match(ESCAPE_OR_CLASS)?.some(matchesOnlyHalves) ? undefined : respelt;
}

/** Whether a character class takes surrogates but no whole emoji in Unicode mode, as `[\u0080-\uFFFF]` does. */
function matchesOnlyHalves(token: string): boolean {
  if (!/^\[[^^]/.test(token)) return false;
  const characterClass = new RegExp(token, 'u');
  // The high surrogate comes last, so that these form no pair.
  return characterClass.test('\udc00\ude00\udfff\ud83d') && !characterClass.test('\u{1f600}');
}

/** Whether a pattern has a lookaround, a back-reference or a Unicode property. OpenAI refuses a request with one. */
export function isAdvancedPattern(pattern: unknown): boolean {
  return typeof pattern === 'string' && /\(\?<?[=!]|\\[1-9kpP]/.test(pattern.replace(/\\[\\(]/g, ''));
}

/** Whether a pattern counts characters of any kind, as `.{8}` does. An emoji is one in Unicode mode, and otherwise two. */
export function countsAnyCharacter(pattern: string): boolean {
  const outline = pattern.replace(ESCAPE_OR_CLASS, (token) => (/^\[\^|\\[SWD]/.test(token) ? '.' : 'x'));
  return /\.(?![*+])/.test(outline);
}
