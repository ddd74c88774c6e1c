export type MaybePromise<T> = T | Promise<T>;

export function isPromise<T>(value: T | PromiseLike<T>): value is Promise<T> {
  return typeof (value as PromiseLike<T> | undefined)?.then === 'function';
}

/** Calls `next` with a value, at once or when its promise resolves. Synchronous work allocates no promise. */
export function andThen<T, U>(value: MaybePromise<T>, next: (value: T) => MaybePromise<U>): MaybePromise<U> {
  return isPromise(value) ? value.then(next) : next(value);
}

/** `try`/`catch` over work that may or may not be asynchronous. */
export function recover<T>(work: () => MaybePromise<T>, onError: (error: unknown) => MaybePromise<T>): MaybePromise<T> {
  try {
    const value = work();
    return isPromise(value) ? value.then(undefined, onError) : value;
  } catch (error) {
    return onError(error);
  }
}

type OrUndefined<T> = T extends Promise<infer Value> ? Promise<Value | undefined> : T | undefined;

/** The value of `work`, or undefined if it throws or rejects. */
export function orUndefined<T>(work: () => T): OrUndefined<T> {
  return recover<unknown>(work, () => undefined) as OrUndefined<T>;
}

/** `Promise.all` that stays synchronous when every value already is. */
export function all<T>(values: MaybePromise<T>[]): MaybePromise<T[]> {
  return values.some(isPromise) ? Promise.all(values) : (values as T[]);
}
