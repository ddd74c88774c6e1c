import { isTimeLimit } from '../../util/watchdog.js';

export class TooManyVisits extends Error {}

/** Tells the caller which bound ended a validation. Any other error is the author's and may hold secrets, so it is thrown. */
export function tooCostlyMessage(error: unknown): string {
  return `The schema is too costly to check this value: ${boundOf(error)}`;
}

function boundOf(error: unknown): string {
  if (isTimeLimit(error)) return 'it timed out';
  if (error instanceof TooManyVisits) return 'its references multiply the work';
  if (error instanceof RangeError && error.message.startsWith('Maximum call stack')) return 'it overflows the stack';
  throw error;
}
