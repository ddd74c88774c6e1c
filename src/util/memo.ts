/** Wraps a function of one object, so that it runs once for each object. */
export function memoize<Key extends object, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const values = new WeakMap<Key, Value>();
  return (key) => {
    if (!values.has(key)) values.set(key, compute(key));
    return values.get(key) as Value;
  };
}

/** Wraps a function of a list, so that it runs again only if the list's members differ from those of the last call. */
export function memoizeLast<Part, Value>(compute: (parts: Part[]) => Value): (parts: Part[]) => Value {
  let last: { parts: Part[]; value: Value } | undefined;
  return (parts) => {
    if (last?.parts.length !== parts.length || last.parts.some((part, index) => part !== parts[index])) {
      last = { parts, value: compute(parts) };
    }
    return last.value;
  };
}
