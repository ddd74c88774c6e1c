import type { Route } from '../rpc/connection.js';
import type { Result } from '../types.js';
import type { OperationInit, Traceable } from './operation.js';
import { traced } from './tracing.js';

/** Runs `request` in a span, and wraps its route so that the span records the request's id once it is assigned. */
export async function tracedRequest(
  init: Omit<OperationInit, 'role'>,
  { send, cancel }: Route,
  request: (message: Traceable, route: Route) => Promise<Result>,
): Promise<Result> {
  return traced({ ...init, role: 'send' }, (operation) =>
    request(operation.message, {
      cancel,
      send(message, options) {
        operation.setRequestId(message.id);
        return send(message, options);
      },
    }),
  );
}
