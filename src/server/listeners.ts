import type { JSONRPCNotification } from '../protocol/types.js';
import { unavailable } from './refusal.js';

export interface Listener {
  deliver(notification: JSONRPCNotification): void;
}

/** Who listens to what. A change costs as much as it has listeners, however many others there are. */
export class Listeners {
  readonly #byTopic = new Map<string, Set<Listener>>();
  readonly #topicsOf = new Map<Listener, readonly string[]>();
  readonly #max: number;

  constructor(max: number) {
    this.#max = max;
  }

  /** Sets all that a listener hears. */
  set(listener: Listener, topics: readonly string[]): void {
    this.remove(listener);
    if (this.#topicsOf.size >= this.#max) throw unavailable(`The server has ${this.#max} listeners (maxSubscriptions)`);
    this.#topicsOf.set(listener, topics);
    for (const topic of topics) this.#byTopic.set(topic, (this.#byTopic.get(topic) ?? new Set()).add(listener));
  }

  has(listener: Listener): boolean {
    return this.#topicsOf.has(listener);
  }

  remove(listener: Listener): void {
    for (const topic of this.#topicsOf.get(listener) ?? []) {
      const listeners = this.#byTopic.get(topic);
      if (listeners?.delete(listener) && listeners.size === 0) this.#byTopic.delete(topic);
    }
    this.#topicsOf.delete(listener);
  }

  deliver(topic: string, notification: JSONRPCNotification): void {
    for (const listener of [...(this.#byTopic.get(topic) ?? [])]) listener.deliver(notification);
  }
}
