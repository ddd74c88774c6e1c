/** BM25+ parameters: term frequency saturation (k1), length normalization (b) and the floor of a match (delta). */
const SATURATION = 1.2;
const LENGTH_PENALTY = 0.5;
const FLOOR = 0.5;

/** A BM25 index that scores one term at a time. Building it only counts terms, so the first search is quick. */
export class Bm25 {
  /** For each term, the position of a text once for each occurrence, in ascending order. */
  readonly #postings = new Map<string, number[]>();
  readonly #lengths: number[];
  readonly #meanLength: number;

  constructor(texts: string[][]) {
    this.#lengths = texts.map(({ length }) => length);
    this.#meanLength = this.#lengths.reduce((sum, length) => sum + length, 0) / texts.length;
    texts.forEach((terms, id) => {
      for (const term of terms) this.#postings.get(term)?.push(id) ?? this.#postings.set(term, [id]);
    });
  }

  /** Calls `report` for each text that has the term. */
  score(term: string, report: (id: number, score: number) => void): void {
    const counts = new Map<number, number>();
    for (const id of this.#postings.get(term) ?? []) counts.set(id, (counts.get(id) ?? 0) + 1);
    const rarity = Math.log(1 + (this.#lengths.length - counts.size + 0.5) / (counts.size + 0.5));
    counts.forEach((count, id) => {
      const length = 1 - LENGTH_PENALTY + (LENGTH_PENALTY * Number(this.#lengths[id])) / this.#meanLength;
      report(id, rarity * (FLOOR + (count * (SATURATION + 1)) / (count + SATURATION * length)));
    });
  }
}
