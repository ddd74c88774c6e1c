/** A value's place in a list. */
export class Link<T> {
  readonly value: T;
  previous: Link<T> = this;
  next: Link<T> = this;
  readonly #list: { size: number };

  constructor(list: { size: number }, value: T) {
    this.#list = list;
    this.value = value;
  }

  /** False if it has been removed before. */
  remove(): boolean {
    if (this.next === this) return false;
    this.previous.next = this.next;
    this.next.previous = this.previous;
    this.previous = this.next = this;
    this.#list.size--;
    return true;
  }
}

/** A doubly linked list for short-lived values. In V8 a `Set` keeps removed values alive until a full collection. */
export class LinkedList<T> {
  size = 0;
  readonly #ends = new Link(this, undefined as T);

  add(value: T): Link<T> {
    const link = new Link(this, value);
    link.previous = this.#ends.previous;
    link.next = this.#ends;
    link.previous.next = link.next.previous = link;
    this.size++;
    return link;
  }

  /** Iterates over a copy, so the list may change meanwhile. */
  [Symbol.iterator](): Iterator<T> {
    const values: T[] = [];
    for (let link = this.#ends.next; link !== this.#ends; link = link.next) values.push(link.value);
    return values.values();
  }
}
