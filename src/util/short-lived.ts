/**
 * A copy of an object literal, for one that lives as long as a request. If a full garbage collection finds most objects
 * of a literal in use, V8 allocates all later ones in its old generation, where each keeps its whole request alive until
 * the next full collection. V8 keeps no such record for a copy. The copy is fast for up to four shapes.
 */
export function shortLived<T extends object>(literal: T): T {
  return { ...literal };
}

const SOURCE = Symbol('source of a lazy property');

/**
 * Returns a function that adds a property to a short-lived object, computed from a source whenever it is read. V8
 * allocates a getter in an object literal in its old generation, so all objects share this one.
 */
export function lazyProperty<Key extends string, Source, Value>(
  key: Key,
  compute: (source: Source) => Value,
): <T extends object>(target: T, source: Source) => T & Record<Key, Value> {
  const descriptor = {
    enumerable: true,
    configurable: true,
    get(this: { [SOURCE]: Source }): Value {
      return compute(this[SOURCE]);
    },
  };
  return (target, source) =>
    Object.defineProperty(Object.defineProperty(target, SOURCE, { value: source }), key, descriptor) as never;
}
