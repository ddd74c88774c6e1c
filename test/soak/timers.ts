const PRUNE_EVERY = 10_000;

/** Gives a function that counts the timers that are still to fire. Node's own count leaves out those that are unref'd. */
export function watchTimers(): () => number {
  const timers = new Set<NodeJS.Timeout>();
  let started = 0;
  const count = (): number => {
    for (const timer of timers) if (Reflect.get(timer, '_destroyed')) timers.delete(timer);
    return timers.size;
  };
  for (const name of ['setTimeout', 'setInterval'] as const) {
    const start = globalThis[name];
    Reflect.set(globalThis, name, (...args: Parameters<typeof start>) => {
      if (++started % PRUNE_EVERY === 0) count();
      const timer = Reflect.apply(start, undefined, args);
      timers.add(timer);
      return timer;
    });
  }
  return count;
}
