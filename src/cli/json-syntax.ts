import { type Node, type ParseError, type ParseOptions, parseTree, printParseErrorCode } from 'jsonc-parser';

export const NOT_UTF8 = 'it is not UTF-8 text. Save it again as UTF-8';

const HINTS: Partial<Record<ReturnType<typeof printParseErrorCode>, string>> = {
  InvalidEscapeCharacter: ' (write each \\ of a path as \\\\ or /)',
  InvalidUnicode: ' (write each \\ of a path as \\\\ or /)',
  InvalidSymbol: ' (text needs straight double quotes, and only spaces and tabs may indent)',
};

/** A JSON text as a tree that knows where each value stands, with the first mistake in it. */
export class JsonSource {
  readonly root: Node | undefined;
  readonly mistake: { offset: number; cause: string } | undefined;
  readonly #lineEnds: number[];

  constructor(text: string, options: ParseOptions) {
    const errors: ParseError[] = [];
    this.#lineEnds = Array.from(text.matchAll(/\r\n?|\n/g), ({ index }) => index);
    try {
      this.root = parseTree(text, errors, options);
    } catch {
      this.mistake = { offset: 0, cause: 'it is nested too deeply' };
    }
    if (!errors[0]) return;
    const code = printParseErrorCode(errors[0].error);
    const words = code.replace(/\B[A-Z]/g, ' $&').toLowerCase();
    this.mistake = { offset: Math.min(errors[0].offset, text.trimEnd().length), cause: words + (HINTS[code] ?? '') };
  }

  /** Counts from 1. */
  lineOf({ offset }: { offset: number }): number {
    let [low, high] = [0, this.#lineEnds.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (Number(this.#lineEnds[middle]) < offset) low = middle + 1;
      else high = middle;
    }
    return low + 1;
  }
}
