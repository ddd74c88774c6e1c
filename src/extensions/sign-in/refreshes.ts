import type { Store } from '../../backend/backend.js';
import { sleep } from '../../util/timers.js';
import type { Keys } from './storage/keys.js';
import { Records } from './storage/records.js';

/** A refresh takes at least this long, so that requests which a host sends together overlap at the server too. */
const MIN_DURATION_MS = 200;
const POLL_MS = 50;
/** The lock's expiry, which frees the token if an instance dies. Longer than the provider and `allow` usually take. */
const LOCK_SECONDS = 60;
const ANSWER_SECONDS = 10;

/** A request either runs the refresh and then calls `finish`, or takes the answer of the one that ran it. */
export interface Turn {
  answer?: object;
  /** Takes the token response, or undefined if the refresh failed. */
  finish?(answer: object | undefined): Promise<void>;
}

/**
 * Merges concurrent refreshes of one token, on any instance, into one refresh with one answer, since a host with
 * parallel calls refreshes once for each. A request that comes after the answer counts as token reuse.
 */
export class Refreshes {
  readonly #records: Records<{ running: true; answer: object }>;

  constructor(store: Store, keys: Keys) {
    this.#records = new Records(store, keys, 'refresh');
  }

  /** Starts or awaits a token's refresh. Undefined if the token is reused. Authenticate the token's client first. */
  async join(token: string, isConsumed: boolean): Promise<Turn | undefined> {
    if (isConsumed) {
      const { running, answer } = await this.#records.read(token);
      if (!running || answer) return undefined;
    }
    for (; ; await sleep(POLL_MS)) {
      if (await this.#records.claim(token, 'running', LOCK_SECONDS)) return this.#lead(token);
      const { answer } = await this.#records.read(token);
      if (answer) return { answer };
    }
  }

  #lead(token: string): Turn {
    const gathered = sleep(MIN_DURATION_MS);
    return {
      finish: async (answer) => {
        if (!answer) return this.#records.remove(token);
        await gathered;
        await this.#records.write(token, { answer }, ANSWER_SECONDS);
      },
    };
  }
}
