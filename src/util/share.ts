/** A user may hold at most this many times the amount that stays free: three quarters of what the others leave. */
export const HELD_PER_FREE = 3;

/** The rule by which callers share one limited resource. `owner` is empty for callers that nothing identifies. */
export class ShareRule {
  #hasUsers = false;

  /** Anonymous callers cannot be told apart. They may use everything, or one share between them once there are users. */
  appliesTo(owner: string): boolean {
    this.#hasUsers ||= owner !== '';
    return this.#hasUsers;
  }

  /** Whether a caller who holds `own` may take `amount` more, when `free` is unused. */
  allows(owner: string, own: number, amount: number, free: number): boolean {
    return amount <= free && (!this.appliesTo(owner) || own === 0 || own + amount <= HELD_PER_FREE * (free - amount));
  }
}
