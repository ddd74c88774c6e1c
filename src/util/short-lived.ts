/**
 * Copies a per-request object literal, to keep it out of V8's old generation. V8 allocates a literal there once a full
 * collection finds most of its objects alive, and each then retains its whole request until the next one. V8 does not
 * track copies in this way. The copy is fast for up to four object shapes.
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
