/** The first line of a warning. */
const START = /Failed to validate request/;
/** Its other lines name a request's field, or are indented. An indented line with a level starts another record. */
const CONTINUATION = /^(?:\w*Request\b[\w.`/ -]*\r?\n|\s(?!\s*(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)\b))/;
/** The first line of the report with which the oldest versions exit. */
const CRASH = /\+ Exception Group Traceback/;
const LONGEST_CRASH = 256 * 1024;

/**
 * Removes from a child's stderr what the 1.x Python SDK writes because of the probe: a warning of hundreds of lines, or
 * in versions before 1.9.4 a crash report, after which the child is started again. All other output passes unchanged.
 */
export class ProbeWarningFilter {
  /** Set from the probe until a revision is agreed. */
  isExpected = false;
  #isInside = false;
  #partialLine = '';
  /** A crash report is held back until its cause is known. */
  #crash = '';

  /** Returns the part of a chunk that should be shown. */
  filter(chunk: Buffer): Buffer {
    if (!this.isExpected && !this.#isInside) return chunk;
    // Latin-1 maps each byte to one character, so a character that two chunks share is not damaged.
    const lines = (this.#partialLine + chunk.toString('latin1')).split(/(?<=\n)/);
    this.#partialLine = '';
    const shown = lines.filter((line) => this.#shows(line)).join('');
    return Buffer.from(this.#crash.length > LONGEST_CRASH ? shown + this.#takeCrash() : shown, 'latin1');
  }

  /** Stops filtering, and returns the output that was held back. */
  stop(): Buffer {
    this.isExpected = false;
    return Buffer.from(this.#takeCrash(), 'latin1');
  }

  /** What was held back when the output ended. */
  rest(): Buffer {
    return Buffer.from(this.#partialLine + this.#takeCrash(), 'latin1');
  }

  #takeCrash(): string {
    const crash = this.#crash;
    this.#crash = '';
    return crash.includes("input_value='server/discover'") ? '' : crash;
  }

  #shows(line: string): boolean {
    if (this.#crash || (this.isExpected && CRASH.test(line))) {
      this.#crash += line;
      return false;
    }
    if (this.#isInside && !line.endsWith('\n') && line.length < 1000) this.#partialLine = line;
    else this.#isInside = (this.isExpected && START.test(line)) || (this.#isInside && CONTINUATION.test(line));
    return !this.#isInside;
  }
}
