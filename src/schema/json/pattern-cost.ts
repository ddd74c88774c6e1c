import { orUndefined } from '../../util/maybe-promise.js';
import { patternGraph, type Step } from './pattern-graph.js';

/** All paths that are alive after some text. A step is listed once for each path that has reached it. */
interface Paths {
  waiting: Step[];
  /** The steps that were taken since the last character. */
  cost: number;
  byCodePoint: Map<number, Paths>;
}

const MOST_STEPS_PER_CHARACTER = 500;
/** Bounds the memory of a pattern, counted in transitions and in the steps that they list. */
const MOST_CACHED = 2000;

/** An upper bound on the steps that matching takes. It stops counting once it is over `limit`. */
export type PatternCost = (text: string, limit: number) => number;

/** Estimates a regex's backtracking cost on a text. It follows all paths at once, so it takes linear time itself. */
export function patternCost(pattern: string): PatternCost {
  return orUndefined(() => costInGraph(patternGraph(pattern))) ?? (() => Infinity);
}

function costInGraph(graph: Step): PatternCost {
  const known = new Map<string, Paths>();
  let start: Paths | undefined;
  let cached = 0;

  function advance(pending: Step[], isAtStart: boolean): Paths {
    const waiting: Step[] = [];
    let cost = 0;
    for (let step = pending.pop(); step; step = pending.pop()) {
      if (++cost > MOST_STEPS_PER_CHARACTER) return { waiting: [], cost: Infinity, byCodePoint: new Map() };
      if (step.test) waiting.push(step);
      else if (isAtStart || !step.onlyAtStart) pending.push(...step.next);
    }
    const key = `${cost} ${waiting.map(({ id }) => id).sort()}`;
    const paths = known.get(key) ?? { waiting, cost, byCodePoint: new Map() };
    if (!known.has(key)) cached += waiting.length;
    known.set(key, paths);
    return paths;
  }

  function read(paths: Paths, codePoint: number): Paths {
    const character = String.fromCodePoint(codePoint);
    const passed = paths.waiting.flatMap(({ test, next }) => (test?.test(character) ? next : []));
    // A match may also begin after this character.
    const next = advance([...passed, graph], false);
    paths.byCodePoint.set(codePoint, next);
    cached++;
    return next;
  }

  return (text, limit) => {
    if (text.length > limit) return Infinity;
    start ??= advance([graph], true);
    let paths = start;
    let cost = paths.cost;
    for (let index = 0; index < text.length && cost <= limit; index++) {
      const codePoint = text.codePointAt(index) as number;
      if (codePoint > 0xffff) index++;
      paths = paths.byCodePoint.get(codePoint) ?? read(paths, codePoint);
      cost += paths.cost;
    }
    if (cached > MOST_CACHED) {
      known.clear();
      start = undefined;
      cached = 0;
    }
    return cost;
  };
}
