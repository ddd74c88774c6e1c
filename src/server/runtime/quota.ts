import { addTo } from '../../util/record.js';

/**
 * Shares a limited resource fairly among callers. A user never holds more than is left for the others, so the first gets
 * at most half, and the next half of the rest. `owner` is what `ownerOf` gives: empty if nothing identifies the caller.
 */
export class Quota {
  used = 0;
  readonly #byOwner = new Map<string, number>();
  #hasUsers = false;

  usedBy(owner: string): number {
    return this.#byOwner.get(owner) ?? 0;
  }

  /** Callers that nothing identifies may use all of `max`, or one share between them where there are users too. */
  allows(owner: string, max: number, amount = 1): boolean {
    return (owner || this.#hasUsers ? this.usedBy(owner) : 0) + amount <= max - this.used;
  }

  /** Counts an amount as held, until the returned function is first called. */
  take(owner: string, amount = 1): () => void {
    let held = amount;
    if (owner) this.#hasUsers = true;
    this.#add(owner, held);
    return () => {
      this.#add(owner, -held);
      held = 0;
    };
  }

  #add(owner: string, amount: number): void {
    this.used += amount;
    addTo(this.#byOwner, owner, amount);
  }
}
