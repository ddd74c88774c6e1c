import { INTERNAL_ERROR } from '../protocol/constants.js';
import { ProtocolError } from '../protocol/errors.js';

/** A request that is turned away before it is served. Over HTTP it has a status of its own. */
export class Refusal extends ProtocolError {
  readonly status: number;
  readonly headers: Record<string, string> | undefined;

  constructor(status: number, code: number, message: string, headers?: Record<string, string>, data?: unknown) {
    super(code, message, data);
    this.status = status;
    this.headers = headers;
  }
}

/** The request has not run, and may be sent again. */
export function unavailable(reason: string): Refusal {
  return new Refusal(503, INTERNAL_ERROR, reason, { 'retry-after': '1' });
}
