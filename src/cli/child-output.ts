import type { CommandEntry } from '../gateway/types.js';
import { writeStderr } from './terminal.js';

const LONGEST_CRASH = 65_536;

/** Shows a child's stderr. One that dies before it answers is started again, and the same crash is shown only once. */
export function showingOutput(entry: CommandEntry): CommandEntry {
  let previous = '';
  /** What a child that has yet to answer has written, and how much of that has been shown. */
  let starting: { text: string; shown: number } | undefined;
  const show = (): void => {
    if (!starting || starting.shown === starting.text.length) return;
    writeStderr(starting.text.slice(starting.shown));
    starting.shown = starting.text.length;
  };
  const settle = (): void => {
    show();
    starting = undefined;
    previous = '';
  };
  return {
    ...entry,
    ontraffic(direction, message) {
      entry.ontraffic?.(direction, message);
      const { method } = Object(message);
      if (direction === 'in') settle();
      else if (method === 'server/discover' || method === 'initialize') {
        previous = starting?.shown ? starting.text : previous;
        starting = { text: '', shown: 0 };
      }
    },
    onstderr(text) {
      if (!starting) return writeStderr(text);
      starting.text += text;
      if (starting.text.length > LONGEST_CRASH) settle();
      else if (!previous.startsWith(starting.text)) show();
    },
  };
}
