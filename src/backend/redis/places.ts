/** A concurrency limit: first come, first served. */
export class Places {
  readonly #waiting: (() => void)[] = [];
  #free: number;

  constructor(count: number) {
    this.#free = count;
  }

  async take(): Promise<void> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
  }

  give(): void {
    const next = this.#waiting.shift();
    if (next) next();
    else this.#free++;
  }
}

/** One job's place, which others may use while the job waits. */
export class Place {
  readonly #places: Places;
  #isHeld = false;
  /** Things that the job waits for. One that has left waits for ever. */
  #waits = 0;

  constructor(places: Places) {
    this.#places = places;
  }

  async take(): Promise<void> {
    await this.#places.take();
    if (this.#isHeld || this.#waits > 0) this.#places.give();
    else this.#isHeld = true;
  }

  async lend<T>(waiting: Promise<T>): Promise<T> {
    this.leave();
    try {
      return await waiting;
    } finally {
      if (--this.#waits === 0) await this.take();
    }
  }

  leave(): void {
    this.#waits++;
    if (this.#isHeld) this.#places.give();
    this.#isHeld = false;
  }
}
