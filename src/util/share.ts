/** A user may hold at most this many times the amount left free, which is three quarters of what others do not use. */
export const HELD_PER_FREE = 3;

let expectsUsers = false;

/** Enforces every share in this process from now on, so that anonymous callers cannot take all before a user comes. */
export function expectUsers(): void {
  expectsUsers = true;
}

/** Stops one user from taking all of a limited resource. `owner` is the user, or empty for anonymous callers. */
export class ShareRule {
  #hasUsers = false;

  /** Whether shares are enforced: once a user is expected or has been seen. Anonymous callers then count as one user. */
  appliesTo(owner: string): boolean {
    this.#hasUsers ||= owner !== '';
    return this.#hasUsers || expectsUsers;
  }

  /** Whether a caller who holds `own` may take `amount` more, when `free` is unused. */
  allows(owner: string, own: number, amount: number, free: number): boolean {
    return amount <= free && (!this.appliesTo(owner) || own === 0 || own + amount <= HELD_PER_FREE * (free - amount));
  }
}

/** Counts what each caller holds of a limited resource. `owner` is what `ownerOf` gives. */
export class Quota {
  used = 0;
  readonly #byOwner = new Map<string, number>();
  readonly #rule = new ShareRule();

  owners(): string[] {
    return [...this.#byOwner.keys()];
  }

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
    const sum = this.usedBy(owner) + amount;
    if (sum > 0) this.#byOwner.set(owner, sum);
    else this.#byOwner.delete(owner);
  }
}
