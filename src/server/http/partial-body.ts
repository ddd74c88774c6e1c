import { fromUtf8 } from '../../protocol/bytes.js';
import { Backlog } from '../memory.js';
import { type Refusal, unavailable } from '../refusal.js';

const NO_BYTES = /* @__PURE__ */ new Uint8Array();

/** A body while it arrives. It is kept in one piece, since a list of tiny chunks would cost far more than their bytes. */
export class PartialBody {
  readonly #maxBytes: number;
  readonly #backlog: Backlog;
  #bytes: Uint8Array = NO_BYTES;
  #size = 0;
  #discarded = false;

  /** `ondrop` runs if the body has to make way for others. */
  constructor(maxBytes: number, ondrop: (refusal: Refusal) => void) {
    this.#maxBytes = maxBytes;
    this.#backlog = new Backlog(() => {
      this.discard();
      ondrop(unavailable('The request body came too slowly while the server was short of memory'));
    });
  }

  /** False once the body is too large, or has been discarded. */
  add(chunk: Uint8Array): boolean {
    const start = this.#size;
    this.#size += chunk.length;
    if (this.#size > this.#maxBytes || this.#discarded) {
      this.discard();
      return false;
    }
    if (start === 0) this.#bytes = chunk;
    else {
      if (this.#size > this.#bytes.length) this.#grow(Math.min(2 * this.#size, this.#maxBytes));
      this.#bytes.set(chunk, start);
    }
    this.#backlog.set(this.#size);
    return true;
  }

  takeText(): string {
    const bytes = this.#size < this.#bytes.length ? this.#bytes.subarray(0, this.#size) : this.#bytes;
    this.discard();
    return fromUtf8(bytes);
  }

  discard(): void {
    this.#bytes = NO_BYTES;
    this.#discarded = true;
    this.#backlog.set(0);
  }

  #grow(capacity: number): void {
    const grown = new Uint8Array(capacity);
    grown.set(this.#bytes);
    this.#bytes = grown;
  }
}
