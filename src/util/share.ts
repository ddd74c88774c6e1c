/** A user may hold at most this many times the amount left free, which is three quarters of what others do not use. */
export const HELD_PER_FREE = 3;

/** Stops one user from taking all of a limited resource. `owner` is the user, or empty for anonymous callers. */
export class ShareRule {
  #hasUsers = false;

  /** Whether shares are enforced: only once a named user has been seen. Anonymous callers then count as one user. */
  appliesTo(owner: string): boolean {
    this.#hasUsers ||= owner !== '';
    return this.#hasUsers;
  }

  /** Whether a caller who holds `own` may take `amount` more, when `free` is unused. */
  allows(owner: string, own: number, amount: number, free: number): boolean {
    return amount <= free && (!this.appliesTo(owner) || own === 0 || own + amount <= HELD_PER_FREE * (free - amount));
  }
}
