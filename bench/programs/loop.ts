export const CALLERS = 32;

/** Keeps every caller calling for `ms`, and resolves to the number of calls. */
export async function keepBusy(callers: (() => unknown)[], ms: number): Promise<number> {
  const deadline = performance.now() + ms;
  let calls = 0;
  async function repeat(call: () => unknown): Promise<void> {
    do {
      await call();
      calls++;
    } while (performance.now() < deadline);
  }
  await Promise.all(callers.map(repeat));
  return calls;
}

/** Makes this process repeat `operation` whenever the benchmark asks. The operation throws on a wrong result. */
export function workOnRequest(operation: () => unknown, callers = CALLERS): void {
  process.on('message', async ({ work }: { work?: number }) => {
    if (work) process.send?.(await keepBusy(Array(callers).fill(operation), work));
  });
  process.send?.({ ready: true });
}
