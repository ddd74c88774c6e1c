/** One step of a regular expression. It leads to each of `next`, after reading a character if it has a `test`. */
export interface Step {
  id: number;
  next: Step[];
  test?: RegExp;
  /** Whether this step is the `^` anchor. */
  onlyAtStart?: boolean;
}

/** Builds a part of a pattern in front of the step that follows it. */
type Part = (next: Step) => Step;

const TOKEN =
  /\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\[pPu]\{[^}]*\}|\\u\w{4}|\\x\w\w|\\c\w|\\.|\[(?:\\.|[^\]\\])*\]|\(\?(?:<[^=!][^>]*>|.)|(?:[*+?]|\{[\d,]+\})\??|./gsu;
const COUNTS: Record<string, string> = { '*': '0,', '+': '1,', '?': '0,1' };
const MOST_STEPS = 2000;
const MOST_COPIES = 16;

/**
 * The graph of a valid Unicode pattern. It has every path that a backtracking matcher can try, and may have more.
 * Throws for a back-reference, a lookbehind, a group with flags, or a graph that is too large.
 */
export function patternGraph(pattern: string): Step {
  const tokens: string[] = pattern.match(TOKEN) ?? [];
  let steps = 0;

  function step(next: Step[], rule?: Partial<Step>): Step {
    if (++steps > MOST_STEPS) throw new RangeError('The pattern is too large');
    return { id: steps, next, ...rule };
  }

  /** Reads alternatives up to the end of their group. */
  function group(): Part {
    let parts: Part[] = [];
    const branches = [parts];
    for (let token = tokens.shift(); token !== undefined && token !== ')'; token = tokens.shift()) {
      if (token === '|') {
        parts = [];
        branches.push(parts);
      } else parts.push(repeated(atom(token)));
    }
    return (next) => step(branches.map((branch) => branch.reduceRight((rest, part) => part(rest), next)));
  }

  function atom(token: string): Part {
    if (/^(\(|\(\?:|\(\?<.+>)$/.test(token)) return group();
    if (token === '(?=' || token === '(?!') {
      const lookahead = group();
      return (next) => step([lookahead(step([])), next]);
    }
    if (/^(\(|\\[1-9k])/.test(token)) throw new RangeError(`The cost of ${token} is unknown`);
    const rule = /^([$^]|\\[bB])$/.test(token) ? { onlyAtStart: token === '^' } : { test: new RegExp(token, 'u') };
    return (next) => step([next], rule);
  }

  function repeated(part: Part): Part {
    if (!/^[*+?{]/.test(tokens[0] ?? '')) return part;
    const token = tokens.shift() as string;
    const [least, most = least] = (COUNTS[token.charAt(0)] ?? token.replace(/[{}?]/g, '')).split(',');
    const required = Math.min(Number(least), MOST_COPIES);
    // Treat a high count as unbounded, which can only add paths.
    const isEndless = most === '' || Number(most) > MOST_COPIES;
    return (next) => {
      let first = step([next]);
      if (isEndless) first.next.push(part(first));
      else for (let count = required; count < Number(most); count++) first = step([part(first), next]);
      for (let count = 0; count < required; count++) first = part(first);
      return first;
    };
  }

  return group()(step([]));
}
