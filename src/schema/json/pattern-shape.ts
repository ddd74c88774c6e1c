/** The pattern with each escape and character class reduced to one letter, so that only its structure is left. */
function skeletonOf(pattern: string): string {
  return pattern.replace(/\\[pPu]\{\w*=?\w*\}|\\[^1-9k]|\[(?:\\.|[^\]\\])*\]/gs, 'x').replace(/\{\d+\}/g, '=');
}

/**
 * Whether matching surely takes time in proportion to the text: no repeated group or back-reference, few forks, and at
 * most one open-ended repeat, tried from one starting place.
 */
export function isLinear(pattern: string): boolean {
  const skeleton = skeletonOf(pattern).replaceAll('(?:', '(');
  const count = (tokens: RegExp): number => skeleton.match(tokens)?.length ?? 0;
  const isAnchored = skeleton.startsWith('^') && !skeleton.includes('|');
  return count(/\)[*+{=]|\\/g) === 0 && count(/[|?]/g) <= 4 && count(/[*+{]/g) <= (isAnchored ? 1 : 0);
}

/** The classic exponential form, `(a+)+` or `(\w+\s?)*`: a repeated group with a repeat in it and no fixed part. */
export function isExplosive(pattern: string): boolean {
  return /\((?:\?:)?(?:[^()][*?])*[^()][*+](?:[^()][*+?])*\)[*+{]/.test(skeletonOf(pattern));
}
