import { addTo } from '../../util/record.js';
import { ShareRule } from '../../util/share.js';

/** Counts what each caller holds of a limited resource. `owner` is what `ownerOf` gives. */
export class Quota {
  used = 0;
  readonly #byOwner = new Map<string, number>();
  readonly #rule = new ShareRule();

  usedBy(owner: string): number {
    return this.#byOwner.get(owner) ?? 0;
  }

  allows(owner: string, max: number, amount = 1): boolean {
    return this.#rule.allows(owner, this.usedBy(owner), amount, max - this.used);
  }

  /** Counts an amount as held, until the returned function is first called. */
  take(owner: string, amount = 1): () => void {
    let held = amount;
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
