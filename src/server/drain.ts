import type { RunningCall } from '../protocol/connection.js';
import { INTERNAL_ERROR } from '../protocol/constants.js';
import type { Exchange } from './exchange.js';

export interface CloseOptions {
  /** How long running calls may take to finish. What is left then is answered with an error. */
  drainMs?: number;
}

const POLL_MS = 10;

/** Ends listening streams, lets calls finish up to a deadline, and answers the rest with an error. */
export async function drain(
  running: () => Iterable<RunningCall>,
  drainMs: number,
  expectsMore?: () => boolean,
): Promise<void> {
  const calls = (): Exchange[] => [...running()] as Exchange[];
  const deadline = performance.now() + drainMs;
  do {
    for (const call of calls()) call.wrapUp?.();
    if (calls().length === 0 && !expectsMore?.()) return;
    await new Promise((resolve) => setTimeout(resolve, Math.min(POLL_MS, drainMs)));
  } while (performance.now() < deadline);
  for (const call of calls())
    call.sendError({ code: INTERNAL_ERROR, message: 'The server shut down during this call' });
}
